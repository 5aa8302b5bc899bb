"""Keras' layers and ops, as the comparison across frameworks needs them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tb_structview import _portable
from tb_structview._importers.keras import catalog
from tb_structview._layer_specs import activation_word
from tb_structview._names import name_set
from tb_structview._ops import OpKind
from tb_structview._portable import ACTIVATION_FORMULAS, OpFacts, PortableOp, Range, whole_numbers

_TENSOR = "<tensor>"
# "hard sigmoid" is missing, because Keras 3 changed its slope.
_NAMED = {word: f for word, f in ACTIVATION_FORMULAS.items() if word != "hard sigmoid"} | {
    "leaky relu": _portable.leaky_relu(0.2)
}
_ATTENTION_SETTINGS = name_set("""
    attention_axes attention_mask call causal dropout head_dim key_dim num_heads num_key_value_heads
    num_query_heads output_shape training use_bias value_dim""")
_KINDS = {
    "abs": OpKind.ABS,
    "absolute": OpKind.ABS,
    "exp": OpKind.EXP,
    "square": OpKind.SQUARE,
    "sqrt": OpKind.SQRT,
    "negative": OpKind.NEG,
    "softmax": OpKind.SOFTMAX,
    "max": OpKind.REDUCE,
}


def portable(facts: OpFacts) -> PortableOp:
    name = facts.spec.identity
    settings = {key.removeprefix("call."): value for key, value in facts.settings.items()}
    if name in ("TimeDistributed", "Bidirectional"):
        return _wrapped(facts._replace(settings=settings))
    word = name.rpartition(".")[2].lower().removeprefix("reduce_")
    kind = _KINDS.get(word, facts.spec.kind)
    facts = facts._replace(spec=replace(facts.spec, kind=kind, word=word), settings=settings)
    first = settings.get("data_format") == "channels_first"
    op = replace(_portable.plain_op(facts), kind=kind, channel_axis=1 if first else -1)
    if formula := _formula(name, word, settings, op):
        jumps = (settings.get("threshold", 0),) if name == "ReLU" else ()
        return PortableOp(formula=formula, thresholds=jumps)
    if kind is OpKind.ACTIVATION:
        return (
            _activated(PortableOp(OpKind.COPY), settings) if name == "Activation" else PortableOp()
        )
    if kind in (OpKind.SOFTMAX, OpKind.LOG_SOFTMAX):
        return replace(op, axes=op.axes or (-1,))
    if kind in (OpKind.MATMUL, OpKind.CONV):
        return _activated(op, settings) if name != "Dot" else PortableOp(OpKind.OPAQUE)
    if kind is OpKind.TRANSPOSE:
        order = (
            (0, *settings["dims"])
            if name == "Permute"
            else settings.get("axes") or settings["perm"]
        )
        return PortableOp(permutation=whole_numbers(order))
    if word == "getitem":
        return PortableOp(ranges=_ranges(settings.get("slice_spec") or settings["call"][1]))
    if name in catalog.CROPPINGS:
        pairs = enumerate(_pairs(settings["cropping"]), start=1 + first)
        return PortableOp(
            OpKind.SLICE, ranges=tuple((a, lo, -hi or None, 1) for a, (lo, hi) in pairs)
        )
    if name in catalog.PADDINGS:
        pads = (*[(0, 0)] * (1 + first), *_pairs(settings["padding"]), *[(0, 0)] * (not first))
        return PortableOp(pads=pads, settings={"mode": "constant", "value": 0})
    if kind is OpKind.POOL:
        op = replace(op, word="max" if "Max" in name else "mean")
        if name in catalog.GLOBAL_POOLS:
            return replace(
                op, kind=OpKind.REDUCE, axes=tuple(range(1 + first, int(name[-2]) + 1 + first))
            )
        return op if op.word == "max" else replace(op, settings={"counting padding": False})
    if name in catalog.UPSAMPLINGS:
        method = settings.get("interpolation", "nearest").removeprefix("bi")
        return _portable.resize(method, "centres")
    if name == "GroupNormalization" and op.axes == (-1,):
        groups = settings["groups"] if settings["groups"] > 0 else (facts.shapes[0] or ())[-1]
        return replace(op, axes=tuple(range(1, facts.rank)), settings={"groups": groups})
    if name in ("LayerNormalization", "RMSNormalization") and not settings.get("rms_scaling"):
        return replace(op, settings={"centring": name == "LayerNormalization"})
    if kind is OpKind.BATCH_NORM:
        return replace(op, channel_axis=(op.axes or (-1,))[0])
    if name == "Embedding":
        return PortableOp(settings={"masking zero": bool(settings.get("mask_zero"))})
    if name in catalog.GATE_COUNTS:
        return _cell(name, settings)
    if name in catalog.ATTENTIONS:
        return _attention(facts)
    is_known = kind not in (OpKind.NORM, OpKind.CELL, OpKind.ATTENTION, OpKind.GATHER)
    return replace(op, formula=None) if is_known else PortableOp(OpKind.OPAQUE)


def _formula(
    name: str, word: str, settings: Mapping[str, Any], op: PortableOp
) -> _portable.Formula | None:
    if name == "ReLU":
        top, slope = settings.get("max_value"), settings.get("negative_slope", 0)
        start = settings.get("threshold", 0)
        return lambda x: min(x, x if top is None else top) if x > start else slope * (x - start)
    if word in ("leakyrelu", "leaky_relu"):
        return _portable.leaky_relu(settings.get("negative_slope", settings.get("alpha")))
    if word == "elu":
        return _portable.elu(settings.get("alpha", 1))
    if word == "gelu":
        return ACTIVATION_FORMULAS["gelu (tanh)" if settings.get("approximate") else "gelu"]
    if name == "Rescaling":
        scale, offset = float(settings["scale"]), float(settings["offset"])
        return lambda x: x * scale + offset
    if name == "Average":
        return lambda *operands: sum(operands) / len(operands)
    formula = op.formula or _NAMED.get(activation_word(word))
    if formula is None or not {"call", "y"} & settings.keys():
        return formula
    arguments = [*settings.get("call", [_TENSOR]), *([settings["y"]] if "y" in settings else [])]
    if any(isinstance(argument, tuple) for argument in arguments):  # A merge layer's list.
        return formula if all(set(a) == {_TENSOR} for a in arguments) else None
    return _portable.with_scalars(formula, [None if a == _TENSOR else a for a in arguments])


def _activated(op: PortableOp, settings: Mapping[str, Any]) -> PortableOp:
    word = activation_word(settings.get("activation") or "")
    if word in ("softmax", "log softmax"):
        return replace(op, word=word)
    return replace(op, then=_NAMED[word]) if word else op


def _wrapped(facts: OpFacts) -> PortableOp:
    name, *items = facts.settings["layer"]
    if facts.spec.identity == "TimeDistributed":
        return (
            _activated(PortableOp(OpKind.MATMUL), dict(items)) if name == "Dense" else PortableOp()
        )
    is_plain = (
        facts.settings.get("merge_mode") == "concat" and "backward_layer" not in facts.settings
    )
    cell = _cell(name, dict(items)) if is_plain and name in catalog.GATE_COUNTS else PortableOp()
    return replace(cell, results=cell.results[:1])


def _cell(name: str, settings: Mapping[str, Any]) -> PortableOp:
    own = {"cell activation": activation_word(settings["activation"])}
    if name != "SimpleRNN":
        own["gate activation"] = activation_word(settings["recurrent_activation"])
    flags = {"resetting after the product": bool(settings["reset_after"])} if name == "GRU" else {}
    if settings.get("stateful"):
        return PortableOp()
    return PortableOp(
        word="reverse" if settings.get("go_backwards") else "",
        axes=(0 if settings.get("time_major") else 1,),
        results=("sequence" if settings["return_sequences"] else "state", "state", "memory"),
        settings=own | flags,
    )


def _attention(facts: OpFacts) -> PortableOp:
    """A call gives the query, the value, and the key if it is another. Its weights come last."""
    settings = facts.settings
    count = len(facts.shapes) - (8 if settings.get("use_bias", True) else 4)
    given = [key for key, value in settings.items() if value == _TENSOR]
    others = {key for key, value in settings.items() if value} - _ATTENTION_SETTINGS
    if others or settings.get("attention_axes", (1,)) != (1,):
        return PortableOp()
    size = int(settings.get("key_dim") or settings["head_dim"])
    key = 2 if count - len(given) > 2 else 1
    own = {
        "causal": bool(settings.get("causal")),
        "head size": size,
        "value size": int(settings.get("value_dim") or size),
    }
    return PortableOp(operands=(0, key, 1, *([count - 1] if given else [])), settings=own)


def _pairs(value: Any) -> tuple[tuple[int, int], ...]:
    pairs = value if isinstance(value[0], tuple) else (value,)
    return tuple((int(before), int(after)) for before, after in pairs)


def _ranges(index: Any) -> tuple[Range, ...]:
    items = index if isinstance(index, tuple) and not _is_slice(index) else (index,)
    ranges: list[Range] = []
    axis = 0
    for place, item in enumerate(items):
        if isinstance(item, int):
            ranges.append((axis, item, item + 1 or None, 1))
        elif item is not None and dict(item).get("class_name") == "__ellipsis__":
            axis = -1 - sum(later is not None for later in items[place + 1 :])
        elif item is not None:
            bounds = dict(dict(item).get("config", item))
            ranges.append((axis, bounds["start"], bounds["stop"], bounds["step"]))
        axis += item is not None
    return tuple(ranges)


def _is_slice(value: tuple[Any, ...]) -> bool:
    return isinstance(value[0], tuple) and isinstance(value[0][0], str)
