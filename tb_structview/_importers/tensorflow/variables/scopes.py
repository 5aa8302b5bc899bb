"""Recovers the scope that an author gave a layer from the name of an op that reads its weight."""

import re

from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._importers.tensorflow.op_table import op_signature
from tb_structview._names import last_part, without_suffix

# Scopes that TensorFlow's own functions open, each with an op that is always made in it.
_HELPER_SCOPES = {
    "AssignMovingAvg": "sub",
    "Read": "ReadVariableOp",
    "Tensordot": "MatMul",
    "batchnorm": "Rsqrt",
    "einsum": "Einsum",
    "embedding_lookup_sparse": "embedding_lookup",
}
# Scopes that they open around a loop or cond.
_CONTROL_FLOW_SCOPES = frozenset({"case", "foldl", "foldr", "map", "scan", "switch_case"})
# Freezing inlines a body as "rnn/while/body/_1/rnn/while/...", a branch as "cond/then/_0/cond/...".
_LOWERED_BODY = re.compile(r"/(?:body|cond|then|else|branch\d+)/_\d+/")
_LOWERED_CALL = re.compile(r"(?:^|(?<=/))(?:Stateful)?PartitionedCall(?:_\d+)?/")


def layer_scope(draft: Draft, reader: int) -> str:
    """The reader's name scope, less calls, loops, conds and the scopes of single operations."""
    parts = draft.graph.names[reader].split("/")[:-1]
    # tf.cast leaves its scope behind even where it makes no op.
    if parts and last_part(draft.graph.names[reader]).startswith("ReadVariableOp"):
        is_of_one_op = op_signature(without_suffix(parts[-1])) is not None
        parts = parts[:-1] if is_of_one_op else parts
        # Mixed precision casts inside such a scope: "dense/Cast/Cast/ReadVariableOp".
        parts = parts[:-1] if parts and without_suffix(parts[-1]) == "Cast" else parts
    while parts and "/".join(parts) in draft.body.index:
        parts.pop()
    if parts and without_suffix(parts[-1]) in _HELPER_SCOPES and _is_helper(draft, parts):
        parts.pop()
    dropped = _caller_positions(draft, reader)
    scope = "".join(f"{part}/" for position, part in enumerate(parts) if position not in dropped)
    return _LOWERED_CALL.sub("", _without_lowered_bodies(scope)).removesuffix("/")


def _without_lowered_bodies(scope: str) -> str:
    *callers, innermost = _LOWERED_BODY.split(scope)
    kept, outer = [], ""
    for caller in callers:
        kept += _caller_scopes(_without_repeat(caller, outer).split("/"))
        outer = caller
    return "/".join([*kept, _without_repeat(innermost, outer)])


def _without_repeat(name: str, caller: str) -> str:
    """A body repeats as much of its caller's name as lay inside one function."""
    parts = caller.split("/")
    repeats = ("/".join([*parts[start:], ""]) for start in range(len(parts)))
    return name.removeprefix(next(filter(name.startswith, repeats), ""))


def _caller_scopes(parts: list[str]) -> list[str]:
    """The scopes that the author put around a call, loop or cond of this name."""
    has_own_scope = len(parts) > 1 and without_suffix(parts[-2]) in _CONTROL_FLOW_SCOPES
    return parts[:-2] if has_own_scope else parts[:-1]


def _is_helper(draft: Draft, parts: list[str]) -> bool:
    """An author may name a layer "batchnorm" too, but it then lacks the helper's own op."""
    own_op = _HELPER_SCOPES[without_suffix(parts[-1])]
    return "/".join([*parts, own_op]) in draft.body.index


def _caller_positions(draft: Draft, op: int) -> set[int]:
    positions: set[int] = set()
    while op in draft.callers:
        op = draft.callers[op]
        parts = draft.graph.names[op].split("/")
        positions.update(range(len(_caller_scopes(parts)), len(parts)))
    return positions
