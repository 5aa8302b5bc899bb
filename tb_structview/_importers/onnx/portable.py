"""ONNX's ops, as the comparison across frameworks needs them."""

from dataclasses import replace
from typing import Any

from tb_structview import _portable
from tb_structview._ops import OpKind
from tb_structview._portable import ACTIVATION_FORMULAS, OpFacts, PortableOp, whole_numbers

_FORMULAS: dict[str, Any] = {
    "Not": lambda _: lambda x: not x,
    "LeakyRelu": lambda s: _portable.leaky_relu(s["alpha"]),
    "Elu": lambda s: _portable.elu(s["alpha"]),
    "Clip": lambda s: _portable.clip(s.get("min"), s.get("max")),
    "HardSigmoid": lambda s: lambda x: min(max(s["alpha"] * x + s["beta"], 0), 1),
    "Gelu": lambda s: ACTIVATION_FORMULAS["gelu (tanh)" if s["approximate"] == "tanh" else "gelu"],
    "Softplus": lambda _: ACTIVATION_FORMULAS["softplus"],
    "Selu": lambda s: None if s else ACTIVATION_FORMULAS["selu"],
}
_ALIGNMENTS = {
    **dict.fromkeys(("half_pixel", "pytorch_half_pixel"), "centres"),
    "align_corners": "corners",
    "asymmetric": "starts",
}
_NORMS = ("LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization")


def portable(facts: OpFacts) -> PortableOp:
    name, kind, settings = facts.spec.identity, facts.spec.kind, facts.settings
    op = _portable.plain_op(facts)
    if name in _FORMULAS:
        return PortableOp(formula=_FORMULAS[name](settings))
    if "::" in name and (kind not in (OpKind.CAST, OpKind.MATMUL) or "activation" in settings):
        return PortableOp(OpKind.OPAQUE)
    if kind is OpKind.MATMUL:
        is_plain = (
            not settings.get("transA") and settings.get("alpha", 1) == settings.get("beta", 1) == 1
        )
        equation = "ab,cb->ac" if settings.get("transposed_kernel") else op.equation
        return PortableOp(equation=equation) if is_plain else PortableOp(OpKind.OPAQUE)
    if kind is OpKind.TRANSPOSE:
        return PortableOp(permutation=settings.get("perm") or tuple(range(facts.rank))[::-1])
    if kind is OpKind.SLICE:
        return _slice(facts)
    if kind is OpKind.PAD and op.axes is None:
        pads = whole_numbers(settings.get("pads") or facts.constants[1])
        pairs = tuple(zip(pads, pads[len(pads) // 2 :], strict=False))
        value = facts.constants[-1][0] if len(facts.constants) > 2 else settings["value"]  # type: ignore[index]
        return PortableOp(pads=pairs, settings={"mode": settings["mode"], "value": value})
    if kind is OpKind.POOL and "Lp" not in name:
        word = "max" if "Max" in name else "mean"
        if name.startswith("Global"):
            return PortableOp(OpKind.REDUCE, word, axes=tuple(range(2, facts.rank)))
        counts = {"counting padding": bool(settings["count_include_pad"])} if word == "mean" else {}
        return PortableOp(word=word, settings=counts)
    if kind is OpKind.RESIZE:
        return _portable.resize(
            settings["mode"], _ALIGNMENTS.get(settings["coordinate_transformation_mode"])
        )
    if name in _NORMS:
        return PortableOp(axes=tuple(range(settings["axis"], facts.rank * (settings["axis"] >= 0))))
    if name in ("InstanceNormalization", "GroupNormalization"):
        groups = {"groups": settings["num_groups"]} if "num_groups" in settings else {}
        return PortableOp(axes=tuple(range(1 if groups else 2, facts.rank)), settings=groups)
    if kind is OpKind.CELL:
        return _cell(facts)
    if (
        kind is OpKind.ATTENTION
        and facts.rank == 4
        and len(facts.shapes) <= 4
        and not settings.get("softcap")
    ):
        own = {"causal": bool(settings.get("causal")), "scale": settings.get("scale")}
        return PortableOp(operands=(0, 1, 2, 3), settings=own)
    if name == "Split":
        return replace(op, axes=op.axes or (0,))
    if name.startswith("Reduce") and len(facts.shapes) > 1:
        return replace(op, axes=whole_numbers(facts.constants[1]))
    if settings.get("through_last_axis"):
        return PortableOp(OpKind.OPAQUE)
    return op


def _slice(facts: OpFacts) -> PortableOp:
    settings = facts.settings
    if "index" in settings:
        index = settings["index"]
        return PortableOp(ranges=((settings["axis"], index, index + 1 or None, 1),))
    # Those that are no attributes are the operands after the first, in this order.
    rest: Any = iter(facts.constants[1:])
    starts, ends, axes, steps = (
        settings[key] if key in settings else next(rest, ())
        for key in ("starts", "ends", "axis", "steps")
    )
    if axes is None or steps is None:
        return PortableOp()
    count = len(starts)
    columns = (axes or range(count), starts, ends, steps or (1,) * count)
    return PortableOp(ranges=tuple(zip(*map(whole_numbers, map(tuple, columns)), strict=True)))


def _cell(facts: OpFacts) -> PortableOp:
    settings = facts.settings
    has_peepholes = len(facts.shapes) + len(settings.get("omitted_inputs", ())) > 7
    if (
        settings["layout"]
        or settings["direction"] == "reverse"
        or "clip" in settings
        or has_peepholes
    ):
        return PortableOp()
    activations = [name.lower() for name in settings.get("activations", ())]
    is_gated = facts.spec.identity != "RNN"
    own: dict[str, Any] = {"cell activation": (activations[is_gated:] or ["tanh"])[0]}
    if is_gated:
        own["gate activation"] = (activations or ["sigmoid"])[0]
    if facts.spec.identity == "GRU":
        own["resetting after the product"] = bool(settings["linear_before_reset"])
    return PortableOp(axes=(0,), results=("sequence", "state", "memory"), settings=own)
