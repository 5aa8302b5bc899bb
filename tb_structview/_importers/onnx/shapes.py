"""Works out the shapes that a file leaves out. Most exporters state only inputs and outputs.

Finding the layers needs them, so the array rules are applied here, before there is an op graph.
ONNX's own inference is not used, so that no result depends on what is installed. A model with open
lengths is followed twice with different ones, and a length that differs between the two is open.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tb_structview._arrays import arithmetic
from tb_structview._arrays.array import UNKNOWABLE, UNKNOWN, Array, MismatchError, is_sound
from tb_structview._graph import Shape, completed_shape
from tb_structview._importers.onnx import dialect
from tb_structview._importers.onnx.array_rules import rule_for
from tb_structview._importers.onnx.flat_model import FlatModel, Node
from tb_structview._ops import OpKind, OpSpec

# Stand for the batch, a number of tokens (below any table of positions), and pixels or samples
# (above any total stride).
_TRIALS = ((2, 24, 4096), (3, 40, 6144))
_MAX_NUMBERS = 64  # The padding of both ends of 32 axes, which is NumPy's highest rank.
_MEASURING = (OpKind.SHAPE, OpKind.SIZE)
_TO_THE_END = 2**63 - 1  # Ends an open slice. A float rounds it up.


class _Known(NamedTuple):
    shape: tuple[int, ...]
    numbers: tuple[Any, ...] | None = None  # Flat, for the few that shapes are made from.

    def array(self) -> Array:
        shape, numbers = self
        return Array(shape, None if numbers is None else lambda: np.reshape(numbers, shape))


_KnownValues: TypeAlias = dict[Any, _Known]  # Asked for None, an omitted operand, too.


@dataclass
class _Call:
    spec: OpSpec
    operands: Sequence[Array]
    attributes: Mapping[str, Any]
    name: str
    dtype: str

    def stated(self, port: int = 0) -> Shape | None:
        return None

    def source(self, slot: int) -> "_Call":
        raise LookupError("no rule that is applied here looks past its operands")


def infer_shapes(flat: FlatModel) -> None:
    """Completes `flat.shapes`. What the file states comes first."""
    is_open = any(None in flat.shapes.get(value, ()) for value in flat.inputs)
    with np.errstate(all="ignore"):
        first, *others = (_follow(flat, trial) for trial in _TRIALS[: 1 + is_open])
    for value, known in first.items():
        other = others[0].get(value) if others else known
        if other is None or len(other.shape) != len(known.shape):
            continue
        fixed = tuple(a if a == b else None for a, b in zip(known.shape, other.shape, strict=True))
        flat.shapes[value] = completed_shape(fixed, flat.shapes.get(value)) or ()
        if known.numbers and known == other:
            flat.numbers[value] = known.numbers


def _follow(flat: FlatModel, trial: tuple[int, int, int]) -> _KnownValues:
    known: _KnownValues = {}
    for value, stored in flat.stored.items():
        if stored.shape is not None:
            values = stored.constant.values
            is_whole = values is not None and len(values) == math.prod(stored.constant.shape)
            known[value] = _Known(stored.constant.shape, values if is_whole else None)
    for value in flat.inputs:
        if (shape := flat.shapes.get(value)) is not None:
            other = trial[2 if "float" in flat.dtypes.get(value, "") else 1]
            lengths = ((other if i else trial[0]) if n is None else n for i, n in enumerate(shape))
            known[value] = _Known(tuple(lengths))
    # Lists that a loop appends to, whose first shape says nothing.
    growing = {node.input(0) for node in flat.nodes if node.type == dialect.SCAN_WRITE}
    for node in flat.nodes:
        try:
            is_list = node.type == "Exit" and node.input(0) in growing
            results = [] if is_list else _results(node, known)
        except (*UNKNOWABLE, AttributeError):  # An attribute may be of any type.
            results = []
        for value, result in zip_longest(node.outputs, results[: len(node.outputs)]):
            stated: Any = flat.shapes.get(value)
            if result is not None:
                known[value] = result
            elif stated is not None and None not in stated:
                known[value] = _Known(stated)
    return known


def _results(node: Node, known: _KnownValues) -> list[_Known | None]:
    if node.type == "Identity":
        return [known[node.inputs[0]]]
    if node.type in ("LoopVariable", "Exit", "Choice"):
        sources = node.inputs[1:] if node.type == "Choice" else node.inputs[:1]
        (shape,) = {known[value].shape for value in sources}
        return [_Known(shape)]
    spec = dialect.ONNX.spec(node.type)
    attributes, inputs = _settings_and_operands(node, known)
    given = [known.get(value) for value in inputs]
    operands = [x.array() if x else UNKNOWN for x in given]
    call = _Call(spec, operands, attributes, node.name, _dtype(spec.kind, attributes, given))
    rule = rule_for(node.type, spec.kind) or arithmetic.RULES_BY_KIND[spec.kind]
    try:
        results = rule(call)
    except MismatchError:  # The input allows any batch, but this op only one, which it states.
        results = rule(replace(call, operands=[UNKNOWN, *operands[1:]]))
    has_numbers = spec.kind in _MEASURING or all(x and x.numbers is not None for x in given)
    arrays = [results] if isinstance(results, Array) else results
    return [_worked_out(x, call.dtype if has_numbers else None) for x in arrays]


def _settings_and_operands(node: Node, known: _KnownValues) -> tuple[dict[str, Any], list[int]]:
    """`respell` made attributes of the settings that are stored. Here the computed ones follow."""
    attributes, inputs = dict(node.attributes), list(node.inputs)
    if node.type == "Split":
        attributes["num_outputs"] = len(node.outputs)
    for slot, name in enumerate(dialect.SETTING_OPERANDS.get(node.type, ()), start=1):
        if (setting := known.get(node.input(slot))) and setting.numbers is not None:
            attributes[name], inputs[slot] = setting.numbers, None
    return attributes, [value for value in inputs if value is not None]


def _dtype(kind: OpKind, attributes: dict[str, Any], operands: list[_Known | None]) -> str:
    """Files state few dtypes. It matters only whether the numbers are whole."""
    numbers = [number for x in operands if x for number in x.numbers or ()]
    if kind is OpKind.FILL and "value" in attributes:
        numbers = attributes["value"].values
    is_float = kind not in _MEASURING and float in map(type, numbers)
    return str(attributes.get("to", "float" if is_float else "int"))


def _worked_out(result: Array, dtype: str | None) -> _Known | None:
    """At once, since a chain of results that wait to be asked for could be a million long."""
    shape: Any = result.shape
    if shape is None or None in shape or not is_sound(shape):
        return None
    if not dtype or math.prod(shape) > _MAX_NUMBERS:
        return _Known(shape)
    # An empty result is not computed, since a step towards it may be of any size.
    numbers = result.values.ravel().tolist() if all(shape) else []
    if not all(map(math.isfinite, numbers)):
        return _Known(shape)
    if "float" not in dtype:
        numbers = [min(int(number), _TO_THE_END) for number in numbers]
    return _Known(shape, tuple(numbers))
