"""The calls of a layer, from its `inbound_nodes` in either version's spelling."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tb_structview._graph import Shape
from tb_structview._importers.keras.layers import Json, Layer, MalformedError, plain, read_shape

# tf-keras names this layer where a call's first argument holds a literal.
_LITERAL = "_CONSTANT_VALUE"
# Arguments that callers pass by position or by name, as they please.
_ATTENTION_ARGUMENTS = ("query", "value", "key")
_POSITIONAL_NAMES = {
    "MultiHeadAttention": _ATTENTION_ARGUMENTS,
    "GroupedQueryAttention": _ATTENTION_ARGUMENTS,
}


@dataclass(frozen=True)
class Reference:
    """One output of one call of a layer."""

    layer: str
    call: int
    port: int
    shape: Shape | None = None
    dtype: str | None = None


@dataclass(frozen=True)
class Call:
    """Arguments are JSON values, with a Reference in place of each tensor."""

    arguments: list[Any]
    keywords: Json = field(default_factory=dict)

    def references(self) -> list[Reference]:
        return list(references_in([self.arguments, self.keywords]))


def references_in(value: Any) -> Iterator[Reference]:
    """In the order in which Keras flattens a structure: dictionaries by sorted key."""
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, Reference):
            yield item
        elif isinstance(item, list):
            pending.extend(reversed(item))
        elif isinstance(item, dict):
            pending.extend(item[key] for key in sorted(item, reverse=True))


def read_calls(layer: Layer, nodes: Any) -> list[Call]:
    if not isinstance(nodes, list):
        raise MalformedError(f"the inbound_nodes of {layer.name!r} are not a list")
    return [_by_position(layer, _read_call(layer, node)) for node in nodes]


def read_endpoints(value: Any) -> Any:
    """A model's `input_layers` or `output_layers`, as a structure of References."""
    return _with_listed_tensors(value, {})


def _read_call(layer: Layer, node: Any) -> Call:
    if isinstance(node, dict) and "args" in node:
        arguments, keywords = _with_tensors(node["args"]), _with_tensors(node.get("kwargs", {}))
        if not isinstance(arguments, list) or not isinstance(keywords, dict):
            raise MalformedError(f"a call of {layer.name!r} has unreadable arguments")
        return Call(arguments, keywords)
    written: Json = {}
    first = _with_listed_tensors(node, written)
    if isinstance(first, list) and len(first) == 1:  # tf-keras wraps a lone tensor in a list.
        first = first[0]
    return Call([first], {key: _with_listed_tensors(value, {}) for key, value in written.items()})


def _with_tensors(value: Any) -> Any:
    """Keras 3 writes a tensor as an object."""
    value = plain(value)
    if isinstance(value, list):
        return [_with_tensors(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("class_name") != "__keras_tensor__":
        return {key: _with_tensors(item) for key, item in value.items()}
    config = value.get("config")
    if not isinstance(config, dict) or not _is_history(config.get("keras_history")):
        raise MalformedError("a tensor does not say which layer made it")
    name, call, port = config["keras_history"][:3]
    dtype = config.get("dtype")
    shape = read_shape(config.get("shape"))
    return Reference(name, call, port, shape, dtype if isinstance(dtype, str) else None)


def _with_listed_tensors(value: Any, keywords: Json) -> Any:
    """tf-keras writes a tensor as [layer, call, port], and then the call's keywords."""
    value = plain(value)
    if isinstance(value, dict):
        return {key: _with_listed_tensors(item, keywords) for key, item in value.items()}
    if not isinstance(value, list):
        return value
    is_literal = len(value) >= 3 and value[0] == _LITERAL
    if not is_literal and not _is_history(value):
        return [_with_listed_tensors(item, keywords) for item in value]
    if isinstance(value[-1], dict) and len(value) == 4:
        keywords.update(value[-1])
    return value[2] if is_literal else Reference(*value[:3])


def _is_history(value: Any) -> bool:
    return (
        isinstance(value, list)
        and len(value) in (3, 4)
        and isinstance(value[0], str)
        and all(type(index) is int and index >= 0 for index in value[1:3])
    )


def _by_position(layer: Layer, call: Call) -> Call:
    arguments, keywords = list(call.arguments), dict(call.keywords)
    for name in _POSITIONAL_NAMES.get(layer.kind or "", ("inputs",))[len(arguments) :]:
        if keywords.get(name) is None:
            break
        arguments.append(keywords.pop(name))
    return Call(arguments, keywords)
