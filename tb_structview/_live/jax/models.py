"""Gives each library's model one form: a pure function of its variables and inputs."""

import inspect
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax

from tb_structview._graph import VariableRole

# The keywords by which authors choose a mode, with the value of each in training.
MODE_KEYWORDS = {"train": True, "training": True, "is_training": True, "deterministic": False}
_PARAMS = "params"
_LINEN_COLLECTIONS = frozenset({_PARAMS, "batch_stats", "cache"})


class Leaf(NamedTuple):
    name: str
    shape: Any  # A `jax.ShapeDtypeStruct`.
    role: VariableRole | None  # None for a random key or its counter.


@dataclass
class PureModel:
    leaves: list[Leaf]
    # Takes a value for each leaf, args and kwargs. Gives the output, and new values by leaf name.
    call: Callable[[list[Any], Any, Any], tuple[Any, dict[str, Any]]]
    modules: dict[str, type] = field(default_factory=dict)  # By path, where known before a call.


def library_of(model: Any) -> str:
    """Empty for a function."""
    for name in ("flax.linen", "flax.nnx", "equinox"):
        if name in sys.modules and isinstance(model, sys.modules[name].Module):
            return name
    return ""


class Target(NamedTuple):
    holder: Any  # A module, or a tree of parameters.
    apply: Callable[..., Any]  # Takes the holder, and then the inputs.
    inputs: Sequence[Any]


def target_of(model: Any, args: Sequence[Any]) -> Target:
    """`model` is a module, one of its methods, or a function whose first argument is the holder."""
    if library_of(model):
        return Target(model, lambda module, /, *args, **kwargs: module(*args, **kwargs), args)
    owner = getattr(model, "__self__", None)
    if library_of(owner) and not _is_linen_apply(model):
        return Target(owner, model.__func__, args)
    return Target(args[0] if args else None, model, args[1:])


def _is_linen_apply(model: Any) -> bool:
    return (
        library_of(getattr(model, "__self__", None)) == "flax.linen" and model.__name__ == "apply"
    )


def is_array(value: Any) -> bool:
    return hasattr(value, "shape") and hasattr(value, "dtype") and not isinstance(value, type)


def is_key(value: Any) -> bool:
    return bool(jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key))


def abstract(value: Any) -> Any:
    return jax.ShapeDtypeStruct(value.shape, value.dtype)


def path_of(keys: Any) -> str:
    parts = (jax.tree_util.keystr((key,), simple=True) for key in keys)
    return "/".join(part.replace("/", "_") for part in parts)


class Arrays:
    """The arrays of a tree. Its other leaves, such as functions and flags, stay as they are."""

    def __init__(self, tree: Any) -> None:
        self._all, self._structure = jax.tree_util.tree_flatten_with_path(tree)
        self.found = [(keys, leaf) for keys, leaf in self._all if is_array(leaf)]

    def replaced(self, values: list[Any]) -> Any:
        rest = iter(values)
        return self._structure.unflatten(next(rest) if is_array(v) else v for _, v in self._all)


def parameter_names(model: Any, positional: int) -> tuple[list[str], list[str]]:
    """Those that the first `positional` inputs fill, and the others."""
    model = model.__self__ if _is_linen_apply(model) else model
    is_module = library_of(getattr(model, "__self__", model))
    with suppress(AttributeError, TypeError, ValueError):
        signature = inspect.signature(model.__call__ if library_of(model) else model)
        listed = list(signature.parameters.values())[0 if is_module else 1 :]
        filled = [p.name for p in listed[:positional] if p.kind < p.VAR_POSITIONAL]
        return filled, [p.name for p in listed[len(filled) :]]
    return [], []


def _leaf(name: str, value: Any, is_weight: bool) -> Leaf:
    role = VariableRole.TRAINABLE if is_weight else VariableRole.STATE
    return Leaf(name, abstract(value), None if is_key(value) else role)


def _is_real(value: Any) -> bool:
    return bool(jax.dtypes.issubdtype(value.dtype, jax.numpy.inexact))


def _collected(variables: Any) -> Iterator[tuple[str, Any, bool]]:
    """Linen's variables without their collection's name, and whether each is a weight."""
    taken = set()
    for collection in variables:
        for keys, value in Arrays(variables[collection]).found:
            name = path_of(keys).removesuffix("/value" if _is_boxed(keys) else "")
            name = f"{name}_{collection}" if name in taken else name
            taken.add(name)
            yield name, value, collection == _PARAMS


def _is_boxed(keys: Any) -> bool:
    """`nn.with_partitioning` keeps an array in the attribute `value`."""
    return bool(keys) and isinstance(keys[-1], jax.tree_util.GetAttrKey)


def _sorted(variables: Mapping[str, Any]) -> dict[str, Any]:
    return {collection: variables[collection] for collection in sorted(variables)}


def of_function(target: Target) -> PureModel:
    parameters, function, _ = target
    arrays = Arrays(parameters)
    is_linen = isinstance(parameters, Mapping) and _PARAMS in parameters
    if is_linen and _LINEN_COLLECTIONS.issuperset(parameters):  # As `module.apply` takes them.
        arrays = Arrays(_sorted(parameters))
        leaves = [_leaf(*found) for found in _collected(_sorted(parameters))]
    else:
        leaves = [_leaf(path_of(k) or _PARAMS, value, _is_real(value)) for k, value in arrays.found]
    return PureModel(leaves, lambda v, args, kw: (function(arrays.replaced(v), *args, **kw), {}))


def of_linen(target: Target, inputs: Arrays) -> PureModel:
    from flax.core import DenyList

    def initialize(values: list[Any]) -> Any:
        args, kwargs = inputs.replaced(values)
        return module.init(jax.random.key(0), *args, method=target.apply, **kwargs)

    module = target.holder if target.holder.scope is None else target.holder.unbind()[0]
    variables = _sorted(jax.eval_shape(initialize, [abstract(v) for _, v in inputs.found]))
    arrays = Arrays(variables)

    def call(values: list[Any], args: Any, kwargs: Any) -> Any:
        # Flax falls back on the stream "params" for any other, such as "dropout".
        options = {"rngs": {_PARAMS: jax.random.key(0)}, "mutable": DenyList(_PARAMS)}
        output, new = module.apply(
            arrays.replaced(values), *args, method=target.apply, **kwargs, **options
        )
        return output, {name: value for name, value, _ in _collected(_sorted(new))}

    return PureModel([_leaf(*found) for found in _collected(variables)], call)


def of_nnx(target: Target, training: bool) -> PureModel:
    from flax import nnx

    def listed(state: Any) -> Iterator[tuple[str, Any, Any]]:
        for path, variable in nnx.to_flat_state(state):
            for keys, value in Arrays(variable).found:
                yield "/".join(filter(None, (*map(str, path), path_of(keys[1:])))), value, variable

    definition, state = nnx.split(target.holder)
    arrays = Arrays(state)

    def call(values: list[Any], args: Any, kwargs: Any) -> Any:
        copy = nnx.merge(definition, arrays.replaced(values))
        (copy.train if training else copy.eval)()
        output = target.apply(copy, *args, **kwargs)
        return output, {name: value for name, value, _ in listed(nnx.state(copy))}

    leaves = [
        Leaf(name, abstract(value), None)
        if isinstance(variable, nnx.RngState)
        else _leaf(name, value, isinstance(variable, nnx.Param))
        for name, value, variable in listed(state)
    ]
    nodes = nnx.iter_graph(target.holder)
    modules = {"/".join(map(str, p)): type(node) for p, node in nodes if library_of(node)}
    return PureModel(leaves, call, modules)


def of_equinox(target: Target, training: bool, needs_key: bool) -> PureModel:
    import equinox

    def below(node: Any, keys: tuple[Any, ...]) -> Iterator[tuple[str, type]]:
        yield path_of(keys), type(node)
        for more, child in jax.tree_util.tree_leaves_with_path(
            node, lambda child: child is not node and isinstance(child, equinox.Module)
        ):
            if isinstance(child, equinox.Module):
                yield from below(child, (*keys, *more))

    arrays = Arrays(equinox.nn.inference_mode(target.holder, not training))
    leaves = [_leaf(path_of(keys), value, _is_real(value)) for keys, value in arrays.found]

    def call(values: list[Any], args: Any, kwargs: Any) -> Any:
        key = {"key": jax.random.key(0)} if needs_key else {}
        return target.apply(arrays.replaced(values), *args, **key | kwargs), {}

    return PureModel(leaves, call, dict(below(target.holder, ())))
