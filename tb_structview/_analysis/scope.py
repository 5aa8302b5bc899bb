"""Narrows the search for a model to the ops under one name scope."""

from tb_structview._analysis.results import Analysis, Model, Variable
from tb_structview._errors import GraphError
from tb_structview._graph import OpGraph
from tb_structview._names import last_part
from tb_structview._wording import listed

ROOT_SCOPE = "/"
_SCOPES_SUGGESTED = 8


def ops_under(graph: OpGraph, scope: str) -> set[int]:
    """The scope may be written with or without the names of the calls on the way to it."""
    calls = {last_part(graph.names[op]) for op in graph.calls}
    names = graph.names
    for spelling in (scope, scope.replace(graph.dialect.scope_separator, "/")):
        prefix = spelling.strip("/") + "/"
        inside = {op for op, name in enumerate(names) if f"{name}/".startswith(prefix)}
        inside.update(
            op
            for op, name in enumerate(names if calls else ())
            if "/".join(p for p in name.split("/") if p not in calls).startswith(prefix)
        )
        if inside:
            return inside
    tops = list(dict.fromkeys(name.partition("/")[0] for name in names if "/" in name))
    hint = f"its scopes are {listed(tops, _SCOPES_SUGGESTED)}" if tops else "it has no scopes"
    raise GraphError(f"{graph.origin}: no ops lie under the scope {scope!r}; {hint}")


def variables_used(variables: tuple[Variable, ...], model: Model) -> tuple[Variable, ...]:
    """Those that the model reads, with their slots."""
    ops = set(model.ops)
    read = {variable.name for variable in variables if not ops.isdisjoint(variable.ops)}
    return tuple(v for v in variables if v.name in read or v.slot_of in read)


def ops_beside_copies(whole: Analysis) -> set[int] | None:
    """For the scope "/": all but the ops under the further copies' scopes. None if that is all."""
    prefixes = tuple(f"{copy.scope}/" for copy in whole.copies[1:] if copy.scope)
    if not prefixes:
        return None
    others = {op for copy in whole.copies[1:] if copy.scope for op in copy.ops}
    names = whole.graph.names
    return {op for op, name in enumerate(names) if not name.startswith(prefixes)} - others
