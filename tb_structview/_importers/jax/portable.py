"""JAX's ops, as the comparison across frameworks needs them."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tb_structview import _portable
from tb_structview._ops import OpKind
from tb_structview._portable import ACTIVATION_FORMULAS, OpFacts, PortableOp

_FORMULAS: dict[str, Any] = {
    "gelu": lambda _: ACTIVATION_FORMULAS["gelu"],
    "softplus": lambda _: ACTIVATION_FORMULAS["softplus"],
    "gelu_tanh": lambda _: ACTIVATION_FORMULAS["gelu (tanh)"],
    "leaky_relu": lambda s: _portable.leaky_relu(s["slope"]),
    "elu": lambda s: _portable.elu(s["alpha"]),
    "clamp": lambda _: lambda low, x, high: min(max(x, low), high),
    "not": lambda _: lambda x: not x,
}
_POOLS = {"reduce_window_max": "max", "reduce_window_mean": "mean"}
_UNKNOWN = PortableOp(OpKind.OPAQUE)


def pool_channel_axis(given: Mapping[str, Any]) -> int | None:
    """JAX slides over every axis. The batch and the channels are those on which it stands still."""
    rows = zip(given["window_dimensions"], given["window_strides"], given["padding"], strict=False)
    is_still = [row == (1, 1, (0, 0)) for row in rows]
    if len(is_still) < 3 or not is_still[0] or set(given["base_dilation"]) != {1}:
        return None
    return -1 if is_still[-1] else 1 if is_still[1] else None


def portable(facts: OpFacts) -> PortableOp:
    name, kind, settings = facts.spec.identity, facts.spec.kind, facts.settings
    op = _portable.plain_op(facts)
    if name in _FORMULAS:
        return PortableOp(formula=_FORMULAS[name](settings))
    if kind is OpKind.TRANSPOSE:
        return PortableOp(permutation=settings["permutation"])
    if kind is OpKind.SLICE:
        return PortableOp(ranges=settings["ranges"])
    if kind is OpKind.CONV:
        return _convolution(facts)
    if kind is OpKind.POOL:
        own = {"counting padding": True} if _POOLS[name] == "mean" else {}
        return PortableOp(word=_POOLS[name], channel_axis=settings["channel_axis"], settings=own)
    if kind is OpKind.PAD:
        rows, (value,) = settings["padding_config"], facts.constants[1] or ()
        pads, fill = tuple(row[:2] for row in rows), {"mode": "constant", "value": value}
        return _UNKNOWN if any(row[2] for row in rows) else PortableOp(pads=pads, settings=fill)
    if kind is OpKind.BATCH_NORM:
        (channel,) = settings["features"]
        return PortableOp(channel_axis=channel)
    if name == "group_norm":
        groups = {"groups": settings["groups"]}
        return PortableOp(axes=tuple(range(1, facts.rank)), channel_axis=-1, settings=groups)
    if kind is OpKind.NORM:
        is_plain = settings.get("features", op.axes) == op.axes or len(settings["features"]) == 1
        return replace(op, settings={"centring": name == "layer_norm"}) if is_plain else _UNKNOWN
    if name == "take":
        return PortableOp(settings={"masking zero": False})
    if name == "rev":
        return replace(op, word="reverse")
    # A reshape with axes transposes first.
    return _UNKNOWN if name == "gather" or (name == "reshape" and op.axes) else op


def _convolution(facts: OpFacts) -> PortableOp:
    given, _, made = facts.settings["dimension_numbers"]
    batch, channel, *space = given
    is_plain = given == made and batch == 0 and space == sorted(space)
    is_both = max(facts.settings["lhs_dilation"]) > 1 and max(facts.settings["stride"]) > 1
    if not is_plain or is_both or facts.settings["batch_group_count"] != 1:
        return _UNKNOWN
    return PortableOp(channel_axis=channel)
