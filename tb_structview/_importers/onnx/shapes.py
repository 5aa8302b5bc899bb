"""Works out the shapes that a file leaves out. Most exporters state only inputs and outputs.

ONNX's own inference is not used, so that no result depends on what is installed. The rules know
only whole numbers. A model with open lengths is followed twice with different ones, and a length
that differs between the two is open.
"""

import math
import operator
from collections.abc import Callable, Iterable
from itertools import product, zip_longest
from typing import Any, NamedTuple, TypeAlias

from tb_structview._graph import completed_shape
from tb_structview._importers.onnx import dialect
from tb_structview._importers.onnx.flattening import FlatModel, Node
from tb_structview._ops import OpKind
from tb_structview._portable import clip

Lengths: TypeAlias = tuple[int, ...]

# Stand for the batch, a number of tokens (below any table of positions), and pixels or samples
# (above any total stride).
_TRIALS = ((2, 24, 4096), (3, 40, 6144))
_MAX_RANK = 32
_MAX_LENGTH = 2**63
_FAILURES = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": operator.add,
    "Sub": operator.sub,
    "Mul": operator.mul,
    "Div": lambda a, b: int(a / b) if type(a) is type(b) is int else a / b,
    "Mod": operator.mod,
    "Max": max,
    "Min": min,
    "Neg": operator.neg,
    "Floor": lambda a: float(math.floor(a)),
    "Ceil": lambda a: float(math.ceil(a)),
    "Equal": operator.eq,
    "Where": lambda test, a, b: a if test else b,
}
_BROADCASTING = {*_ARITHMETIC, "Pow", "Sum", "Mean", "Less", "Greater", "LessOrEqual", "And", "Or"}
_BROADCASTING |= {"GreaterOrEqual", "Xor", "Choice"}
_KEEPING_KINDS = {
    *(OpKind.RELU, OpKind.SIGMOID, OpKind.TANH, OpKind.SOFTMAX, OpKind.LOG_SOFTMAX),
    *(OpKind.ACTIVATION, OpKind.ELEMENTWISE, OpKind.BATCH_NORM, OpKind.NORM, OpKind.DROPOUT),
    *(OpKind.ABS, OpKind.SQRT, OpKind.EXP, OpKind.LOG, OpKind.ERF, OpKind.SINUSOID, OpKind.CLIP),
    *(OpKind.ROUND, OpKind.CAST, OpKind.NOISE_LIKE),
}
_KEEPING_TYPES = {"Trilu", "CumSum", "ScatterND", "ScatterElements", "LoopVariable", "Exit"}


class _Known(NamedTuple):
    shape: Lengths
    values: Any = None  # A flat tuple, for the few numbers that shapes are made from.


def infer_shapes(flat: FlatModel) -> None:
    """Completes `flat.shapes`. What the file states comes first."""
    is_open = any(None in flat.shapes.get(value, ()) for value in flat.inputs)
    first, *others = (_follow(flat, trial) for trial in _TRIALS[: 1 + is_open])
    for value, known in first.items():
        other = others[0].get(value) if others else known
        if other is None or len(other.shape) != len(known.shape):
            continue
        fixed = tuple(a if a == b else None for a, b in zip(known.shape, other.shape, strict=True))
        flat.shapes[value] = completed_shape(fixed, flat.shapes.get(value)) or ()
        if known.values and known == other:
            flat.numbers[value] = known.values


def _follow(flat: FlatModel, trial: tuple[int, int, int]) -> dict[int, _Known]:
    known = {}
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
    in_loop: set[int] = set()  # Lists that a loop appends to, whose first shape says nothing.
    for node in flat.nodes:
        if node.type == dialect.SCAN_WRITE and node.inputs[0] is not None:
            in_loop.add(node.inputs[0])
        try:
            is_list = node.type == "Exit" and node.inputs[0] in in_loop
            results = (
                []
                if is_list
                else _apply(
                    node, [known.get(v or 0) if v is not None else None for v in node.inputs]
                )
            )
        except _FAILURES:
            results = []
        for value, result in zip_longest(node.outputs, results[: len(node.outputs)]):
            stated: Any = flat.shapes.get(value)
            if result is not None and _is_sound(result.shape):
                known[value] = result
            elif stated is not None and None not in stated:
                known[value] = _Known(stated)
    return known


def _is_sound(shape: Lengths) -> bool:
    return len(shape) <= _MAX_RANK and all(type(n) is int and 0 <= n < _MAX_LENGTH for n in shape)


def _apply(node: Node, operands: list[Any]) -> list[_Known]:
    """An operand that is not known is None, and fails the rule that needs it."""
    spec = dialect.ONNX.spec(node.type)
    settings: dict[str, Any] = dialect.DEFAULTS.get(node.type, {}) | node.attributes
    names = dialect.SETTING_OPERANDS.get(node.type, ())
    for name, value, operand in zip(names, node.inputs[1:], operands[1:], strict=False):
        if value is not None and spec.kind not in _KEEPING_KINDS and node.type != "Trilu":
            settings[name] = tuple(operand.values)
    if node.type in ("Identity", "Cast"):
        values = operands[0].values
        if values and node.type == "Cast":
            values = tuple(map(float if "float" in settings["to"] else int, values))
        return [_Known(operands[0].shape, values)]
    if node.type == "Clip" and len(operands) == 1 and operands[0].values:
        limit = clip(settings.get("min"), settings.get("max"))
        return [_Known(operands[0].shape, tuple(map(limit, operands[0].values)))]
    if node.type in _BROADCASTING:
        return [_broadcast(node.type, operands)]
    if spec.kind in _KEEPING_KINDS or node.type in _KEEPING_TYPES:
        scalars = [_Known(())] * 2 if node.type == "DynamicQuantizeLinear" else []
        return [_Known(operands[0].shape), *scalars]
    if spec.kind is OpKind.CONV:
        return [
            _Known(_convolution(node, operands[0].shape, operands[spec.kernel_slot or 1].shape))
        ]
    if spec.kind is OpKind.MATMUL and node.type != "Einsum":
        return [
            _Known(_product(operands[0].shape, operands[spec.kernel_slot or 1].shape, settings))
        ]
    if node.type.startswith(("Reduce", "Arg")):
        return [_Known(_reduced(operands[0].shape, settings))]
    if spec.kind is OpKind.POOL:
        shape = operands[0].shape
        window = shape[2:] if node.type.startswith("Global") else settings["kernel_shape"]
        return [_Known((*shape[:2], *_slid(shape[2:], window, settings)))]
    if spec.kind is OpKind.CELL and not settings["layout"]:
        (steps, batch, _), (directions, _, units) = operands[0].shape, operands[2].shape
        state = _Known((directions, batch, units))
        return [_Known((steps, directions, batch, units)), state, state]
    result = _RULES[node.type](settings | {"outputs": len(node.outputs)}, *operands)
    return result if isinstance(result, list) else [result]


def _joined(*shapes: Lengths) -> Lengths:
    columns = list(zip_longest(*map(reversed, shapes), fillvalue=1))
    lengths = [set(column) - {1} or {1} for column in reversed(columns)]
    return tuple(length for (length,) in lengths)


def _broadcast(op_type: str, operands: list[_Known]) -> _Known:
    if op_type == "Choice":
        (shape,) = {operand.shape for operand in operands[1:]}
        return _Known(shape)
    shape = _joined(*(operand.shape for operand in operands))
    if op_type not in _ARITHMETIC or len(shape) > 1 or not all(o.values for o in operands):
        return _Known(shape)
    columns = (o.values * math.prod(shape) if len(o.values) == 1 else o.values for o in operands)
    values = tuple(map(_ARITHMETIC[op_type], *columns))
    return _Known(shape, values if all(abs(value) <= _MAX_LENGTH for value in values) else None)


def _product(left: Lengths, right: Lengths, settings: dict[str, Any]) -> Lengths:
    if "N" in settings:  # The kernel is packed.
        return (*left[:-1], settings["N"])
    rows = left[-1:] if settings.get("transA") else left[-2:-1]
    columns = right[-2:-1] if settings.get("transB") else right[1:][-1:]
    return (*_joined(left[:-2], right[:-2]), *rows, *columns)


def _slid(lengths: Lengths, window: Lengths, settings: dict[str, Any], up: bool = False) -> Lengths:
    count = len(window)
    strides, dilations = (settings.get(key, (1,) * count) for key in ("strides", "dilations"))
    pads, extra = settings.get("pads", (0,) * 2 * count), settings.get("output_padding")
    result = []
    for axis, (length, stride) in enumerate(zip(lengths, strides, strict=True)):
        reach = (window[axis] - 1) * dilations[axis] + 1 - pads[axis] - pads[axis + count]
        if settings.get("auto_pad", "").startswith("SAME"):
            result.append(length * stride if up else -(-length // stride))
        elif up:
            result.append((length - 1) * stride + reach + (extra[axis] if extra else 0))
        else:
            steps = (length - reach + (stride - 1) * settings.get("ceil_mode", 0)) // stride
            result.append(steps + (steps * stride < length + pads[axis]))
    return tuple(result)


def _convolution(node: Node, shape: Lengths, kernel: Lengths) -> Lengths:
    settings = node.attributes
    if node.type != "ConvTranspose":
        return (shape[0], kernel[0], *_slid(shape[2:], kernel[2:], settings))
    space = settings.get("output_shape") or _slid(shape[2:], kernel[2:], settings, up=True)
    return (shape[0], kernel[1] * settings.get("group", 1), *space[2 - len(shape) :])


def _reduced(shape: Lengths, settings: dict[str, Any]) -> Lengths:
    every = () if settings.get("noop_with_empty_axes") else range(len(shape))
    given = (settings["axis"],) if "axis" in settings else settings.get("axes", every)
    axes = {axis % len(shape) for axis in given}
    if settings["keepdims"]:
        return tuple(1 if axis in axes else length for axis, length in enumerate(shape))
    return tuple(length for axis, length in enumerate(shape) if axis not in axes)


def _replaced(shape: Lengths, axis: int, *lengths: int) -> Lengths:
    axis %= len(shape)
    return (*shape[:axis], *lengths, *shape[axis + 1 :])


def _shape(settings: dict[str, Any], x: _Known) -> _Known:
    lengths = x.shape[settings["start"] : settings.get("end")]
    return _Known((len(lengths),), lengths)


def _reshape(settings: dict[str, Any], x: _Known, target: _Known) -> _Known:
    keeps = not settings["allowzero"]
    lengths = [x.shape[i] if n == 0 and keeps else n for i, n in enumerate(target.values)]
    if -1 in lengths:
        lengths[lengths.index(-1)] = math.prod(x.shape) // -math.prod(lengths)
    return _Known(tuple(lengths), x.values)


def _squeeze(settings: dict[str, Any], x: _Known, *_: object) -> _Known:
    axes = settings.get("axes") or [axis for axis, length in enumerate(x.shape) if length == 1]
    return _Known(_reduced(x.shape, {"axes": axes, "keepdims": 0}), x.values)


def _unsqueeze(settings: dict[str, Any], x: _Known, *_: object) -> _Known:
    lengths = list(x.shape)
    for axis in sorted(a % (len(x.shape) + len(settings["axes"])) for a in settings["axes"]):
        lengths.insert(axis, 1)
    return _Known(tuple(lengths), x.values)


def _slice(settings: dict[str, Any], x: _Known, *_: object) -> _Known:
    starts, picked = settings["starts"], list(map(range, x.shape))
    axes, steps = settings.get("axes", range(len(starts))), settings.get("steps", [1] * len(starts))
    for axis, *bounds in zip(axes, starts, settings["ends"], steps, strict=True):
        picked[axis] = picked[axis][slice(*bounds)]
    return _rearranged(x, picked, range(len(picked)))


def _transpose(settings: dict[str, Any], x: _Known) -> _Known:
    order = settings.get("perm") or range(len(x.shape))[::-1]
    return _rearranged(x, [range(x.shape[axis]) for axis in order], order)


def _rearranged(x: _Known, picked: list[range], axes: Iterable[int]) -> _Known:
    """Takes these indices along these axes. PyTorch reorders a padding's lengths as a matrix."""
    strides = [math.prod(x.shape[axis + 1 :]) for axis in axes]
    if not x.values:
        return _Known(tuple(map(len, picked)))
    places = (sum(map(operator.mul, at, strides)) for at in product(*picked))
    return _Known(tuple(map(len, picked)), tuple(x.values[place] for place in places))


def _split(settings: dict[str, Any], x: _Known, *_: object) -> list[_Known]:
    total, count = x.shape[settings["axis"]], settings["outputs"]
    each = -(-total // count)
    parts = settings.get("split") or [min(each, total - each * i) for i in range(count)]
    return [_Known(_replaced(x.shape, settings["axis"], part)) for part in parts]


def _concat(settings: dict[str, Any], *parts: _Known) -> _Known:
    axis = settings["axis"]
    shape = _replaced(parts[0].shape, axis, sum(part.shape[axis] for part in parts))
    if len(shape) > 1 or shape[0] > _MAX_RANK or any(part.values is None for part in parts):
        return _Known(shape)
    return _Known(shape, tuple(value for part in parts for value in part.values))


def _gather(settings: dict[str, Any], x: _Known, indices: _Known | None = None) -> _Known:
    indices = _Known((), (settings["index"],)) if indices is None else indices
    is_listed = len(x.shape) == 1 and x.values and indices.values
    values = tuple(x.values[index] for index in indices.values) if is_listed else None
    return _Known(_replaced(x.shape, settings["axis"], *indices.shape), values)


def _fill(settings: dict[str, Any], target: _Known) -> _Known:
    shape = tuple(target.values)
    is_listed = "value" in settings and len(shape) == 1 and 0 <= shape[0] <= _MAX_RANK
    return _Known(shape, settings["value"].values * shape[0] if is_listed else None)


def _pad(settings: dict[str, Any], x: _Known, *_: object) -> _Known:
    shape, pads, axes = x.shape, settings["pads"], settings.get("axes", range(len(x.shape)))
    for index, axis in enumerate(axes):
        shape = _replaced(shape, axis, shape[axis] + pads[index] + pads[index + len(axes)])
    return _Known(shape)


def _resize(settings: dict[str, Any], x: _Known, *_: object) -> _Known:
    lengths = settings.get("sizes") or map(operator.mul, x.shape, settings["scales"])
    return _Known(tuple(int(length) for length, _ in zip(lengths, x.shape, strict=True)))


def _einsum(settings: dict[str, Any], *operands: _Known) -> _Known:
    terms, result = settings["equation"].replace(" ", "").split("->")
    pairs = zip(terms.split(","), operands, strict=True)
    lengths = sorted(pair for term, x in pairs for pair in zip(term, x.shape, strict=True))
    return _Known(tuple(map(dict(lengths).__getitem__, result)))


_RULES: dict[str, Callable[..., Any]] = {
    "Shape": _shape,
    "Reshape": _reshape,
    "Squeeze": _squeeze,
    "Unsqueeze": _unsqueeze,
    "Slice": _slice,
    "Split": _split,
    "Concat": _concat,
    "Gather": _gather,
    dialect.SELECT: _gather,
    "ConstantOfShape": _fill,
    "Pad": _pad,
    "Resize": _resize,
    "Upsample": _resize,
    "Einsum": _einsum,
    "GatherElements": lambda _, x, indices: _Known(indices.shape),
    "Expand": lambda _, x, target: _Known(_joined(x.shape, target.values)),
    "Tile": lambda _, x, times: _Known(tuple(map(operator.mul, x.shape, times.values))),
    "Range": lambda _, *bounds: _Known((len(range(*(b.values[0] for b in bounds))),)),
    "Flatten": lambda s, x: _Known(
        (math.prod(x.shape[: s["axis"]]), math.prod(x.shape[s["axis"] :]))
    ),
    "Transpose": _transpose,
    dialect.SCAN_READ: lambda s, x, _: _Known(_replaced(x.shape, s["axis"])),
}
