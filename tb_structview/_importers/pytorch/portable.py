"""PyTorch's ops, as the comparison across frameworks needs them."""

import math
import operator
import re
from dataclasses import replace
from typing import Any

from tb_structview import _portable
from tb_structview._ops import OpKind
from tb_structview._portable import ACTIVATION_FORMULAS, OpFacts, PortableOp, whole_numbers

_POOL = re.compile(r"(adaptive_)?(max|avg)_pool\dd")
_RESIZE = re.compile(r"upsample_(?:bi|tri)?(nearest|linear|cubic)\dd")
_AXIS_MOVES = frozenset({"movedim", "moveaxis", "swapaxes", "swapdims", "mT"})
# Each gives the formula for an op's settings.
_FORMULAS: dict[str, Any] = {
    "add": lambda s: lambda a, b: a + s.get("alpha", 1) * b,
    "sub": lambda s: lambda a, b: a - s.get("alpha", 1) * b,
    "rsub": lambda s: lambda a, b: b - s.get("alpha", 1) * a,
    "mul": lambda _: operator.mul,
    "div": lambda s: None if s.get("rounding_mode") else operator.truediv,
    "pow": lambda _: math.pow,
    "masked_fill": lambda _: lambda x, mask, value: value if mask else x,
    "clamp": lambda s: _portable.clip(s["min"], s["max"]),
    "clamp_min": lambda s: _portable.clip(s["min"], None),
    "clamp_max": lambda s: _portable.clip(None, s["max"]),
    "hardtanh": lambda s: _portable.clip(s["min_val"], s["max_val"]),
    "leaky_relu": lambda s: _portable.leaky_relu(s["negative_slope"]),
    "elu": lambda s: _portable.elu(s["alpha"]),
    "gelu": lambda s: ACTIVATION_FORMULAS[
        "gelu (tanh)" if s.get("approximate") == "tanh" else "gelu"
    ],
    "hardsigmoid": lambda _: ACTIVATION_FORMULAS["hard sigmoid"],
    "softplus": lambda s: ACTIVATION_FORMULAS["softplus"] if s.get("beta", 1) == 1 else None,
}


def portable(facts: OpFacts) -> PortableOp:
    name, kind = facts.spec.identity.removeprefix("aten::"), facts.spec.kind
    settings, op = facts.settings, _portable.plain_op(facts)
    if name in _FORMULAS:
        formula = _FORMULAS[name](settings)
        # A last operand that is a number is an attribute.
        scalars = [settings[key] for key in ("constant", "exponent", "value") if key in settings]
        if formula and scalars:
            formula = _portable.with_scalars(formula, [*[None] * len(facts.shapes), *scalars])
        return PortableOp(formula=formula)
    if name == "amax" or (name == "max" and op.axes):
        return PortableOp(OpKind.REDUCE, "max", axes=op.axes)
    if name == "flip":
        return PortableOp(word="reverse", axes=whole_numbers(settings["dims"]))
    if name == "addmm" and (settings.get("alpha", 1), settings.get("beta", 1)) != (1, 1):
        return PortableOp(OpKind.OPAQUE)
    if kind is OpKind.TRANSPOSE or name in _AXIS_MOVES:
        return PortableOp(OpKind.TRANSPOSE, permutation=_permutation(name, facts))
    if name == "narrow":
        start = int(settings["start"])
        return PortableOp(
            ranges=((settings["axis"], start, start + settings["length"] or None, 1),)
        )
    if name == "select":
        index = int(settings["index"])
        return PortableOp(ranges=((settings["axis"], index, index + 1 or None, 1),))
    if name == "slice":
        start, end, step = (settings[key] for key in ("start", "end", "step"))
        return PortableOp(
            ranges=((settings["axis"], start and int(start), end and int(end), step),)
        )
    if kind is OpKind.PAD:
        pads = whole_numbers(settings["pad"])  # From the last axis backwards.
        pairs = [*zip(pads[::2], pads[1::2], strict=True), *[(0, 0)] * facts.rank][: facts.rank]
        mode = settings.get("mode", "constant").replace("replicate", "edge")
        own = {"mode": mode, "value": settings.get("value") or 0}
        return PortableOp(pads=tuple(pairs[::-1]), settings=own)
    if match := _POOL.fullmatch(name):
        word = "max" if match[2] == "max" else "mean"
        counts = bool(settings.get("count_include_pad"))
        if settings.get("divisor_override"):
            return PortableOp()
        return PortableOp(
            word=word, settings={"counting padding": counts} if word == "mean" else {}
        )
    if match := _RESIZE.fullmatch(name):
        resize = _portable.resize(
            match[1], "corners" if settings.get("align_corners") else "centres"
        )
        return replace(resize, kind=OpKind.RESIZE)
    if kind is OpKind.NORM:
        return _norm(name, facts)
    if kind is OpKind.CELL and not name.endswith("_cell"):
        own = {"cell activation": "relu" if name == "rnn_relu" else "tanh"}
        own |= {"gate activation": "sigmoid"} if name in ("lstm", "gru") else {}
        own |= {"resetting after the product": True} if name == "gru" else {}
        time = (int(settings["batch_first"]),)
        return PortableOp(axes=time, results=("sequence", "state", "memory"), settings=own)
    if name == "scaled_dot_product_attention":
        own = {"causal": bool(settings["causal"]), "scale": settings.get("scale")}
        return PortableOp(operands=(0, 1, 2, 3), settings=own)
    if name == "embedding" and "max_norm" not in settings:  # That rescales the rows it looks up.
        return PortableOp(settings={"masking zero": False})
    return replace(op, kind=OpKind.OPAQUE) if name in ("embedding", "embedding_bag") else op


def _permutation(name: str, facts: OpFacts) -> tuple[int, ...]:
    settings, order = facts.settings, list(range(facts.rank))
    if "dims" in settings:
        return whole_numbers(settings["dims"])
    if "source" in settings:
        places = (whole_numbers(settings[key]) for key in ("destination", "source"))
        moved = {order[to]: order[source] for to, source in zip(*places, strict=True)}
        rest = (axis for axis in order if axis not in moved.values())
        return tuple([moved[axis] if axis in moved else next(rest) for axis in order])
    first = settings.get("dim0", settings.get("axis0", -2 if name == "mT" else 0))
    second = settings.get("dim1", settings.get("axis1", -1))
    order[first], order[second] = order[second], order[first]
    return tuple(order)


def _norm(name: str, facts: OpFacts) -> PortableOp:
    if name == "group_norm":
        groups = {"groups": facts.settings["num_groups"]}
        return PortableOp(axes=tuple(range(1, facts.rank)), settings=groups)
    if name == "instance_norm":
        is_own = facts.settings.get("use_input_stats", True)
        return PortableOp(axes=tuple(range(2, facts.rank)) if is_own else None)
    axes = tuple(range(-len(facts.settings["normalized_shape"]), 0))
    return PortableOp(axes=axes, settings={"centring": name != "rms_norm"})
