"""A model's FLOPs and activation memory, in words."""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tb_structview._analysis.results import Analysis
from tb_structview._arrays.counts import Count
from tb_structview._compare.results import Flops
from tb_structview._graph import Shape
from tb_structview._wording import counted, listed, shape_text

if TYPE_CHECKING:
    from tb_structview._analysis.cost import Shortfall

_MAX_LISTED_SHORTFALLS = 3
_LONGEST_INPUTS = 50  # Characters, so that the line fits a terminal.


def flops_of(analysis: Analysis) -> Flops:
    """With the inputs in the order of their names, as a description stores them."""
    total = analysis.cost.flops.total
    shapes = tuple(shape for _, shape in named_inputs(analysis))
    return Flops(total.at_least, total.is_exact, shapes, analysis.cost.batch)


def named_inputs(analysis: Analysis) -> list[tuple[str, Shape | None]]:
    names = (entry.name for entry in analysis.model.inputs)
    return sorted(zip(names, analysis.cost.input_shapes, strict=False), key=lambda pair: pair[0])


def _scaled(amount: int, step: int, units: Sequence[str]) -> str:
    """To three digits: "1.44 M"."""
    power = sum(amount >= 999.5 * step**lower for lower in range(len(units) - 1))
    value = amount / step**power
    return f"{value:.{(value < 99.95) + (value < 9.995) if power else 0}f} {units[power]}".strip()


def short_flops(amount: int) -> str:
    return _scaled(amount, 1000, ("", "k", "M", "G", "T", "P"))


def short_bytes(amount: int) -> str:
    return _scaled(amount, 1024, ("B", "KiB", "MiB", "GiB", "TiB"))


def figure_text(count: Count | Flops, short: Callable[[int], str]) -> str:
    if count.is_exact:
        return short(count.at_least)
    return f"at least {short(count.at_least)}" if count.at_least else "unknown"


def inputs_text(shapes: Sequence[Shape | None]) -> str:
    """Such as "input 1×28×28". Scalars are left out, since they are switches and rates."""
    texts = ["of unknown shape" if s is None else shape_text(s) for s in shapes if s != ()]
    return f"input{'s' * (len(texts) > 1)} {listed(texts)}" if texts else "the file's shapes"


def _shortfall_text(analysis: Analysis, shortfall: "Shortfall") -> str:
    name, op_type = analysis.graph.names[shortfall.op], analysis.graph.types[shortfall.op]
    if shortfall.loop is not None:
        if (site := analysis.site_of.get(shortfall.op)) is not None:
            name = analysis.layers[analysis.sites[site].layer].name
        return f"FLOPs: the file does not tell how often {shortfall.loop} runs {name}."
    if shortfall.has_shapes:
        return f"FLOPs: the file does not tell what {name} ({op_type}) computes."
    return f"FLOPs: a length that {name} ({op_type}) works on is unknown."


def flops_change(before: Flops, after: Flops) -> str:
    """Such as "+12% FLOPs". Empty unless both are known. A batch is no part of a model."""
    if not (before.exact and after.is_exact):
        return ""
    old, new, noun = before.at_least, after.at_least, "FLOPs"
    if _is_other_batch(before, after):
        old, new, noun = old * (after.batch or 1), new * (before.batch or 1), "FLOPs per example"
    return f"{noun} unchanged" if old == new else f"{_percent((new - old) / old)} {noun}"


def _is_other_batch(before: Flops, after: Flops) -> bool:
    """With `batch_first` turned off, the very same input has its batch on another axis."""
    is_known = bool(before.batch and after.batch)
    return is_known and before.batch != after.batch and before.input_shapes != after.input_shapes


def flops_change_text(before: Flops, after: Flops) -> str:
    """Such as "+12% FLOPs (1.29 M → 1.44 M at input 1×28×28)"."""
    sides = (before, after)
    if not any(side.at_least for side in sides):
        return ""
    change = flops_change(before, after)
    if change and _is_other_batch(before, after):
        each = (short_flops(side.at_least // (side.batch or 1)) for side in sides)
        return f"{change} ({' → '.join(dict.fromkeys(each))})"
    amounts = " → ".join(dict.fromkeys(figure_text(side, short_flops) for side in sides))
    inputs = " → ".join(dict.fromkeys(inputs_text(side.input_shapes) for side in sides))
    if before.input_shapes != after.input_shapes and len(inputs) > _LONGEST_INPUTS:
        inputs = "each file's own inputs"
    return f"{change} ({amounts} at {inputs})" if change else f"FLOPs: {amounts} at {inputs}"


def _percent(fraction: float) -> str:
    size = abs(fraction) * 100
    digits = max(int(size < 9.95 or 99.5 <= size < 100), -math.floor(math.log10(size or 1)))
    text = f"{size:,.{digits}f}"
    return f"{'+' if fraction > 0 else '−'}{text}%"


def shortfalls(analysis: Analysis, most: int = _MAX_LISTED_SHORTFALLS) -> list[str]:
    """Why the FLOPs are only a lower bound: the first few causes."""
    depths, names = analysis.model.depths, analysis.graph.names
    found = sorted(analysis.cost.shortfalls, key=lambda s: (depths.get(s.op, 0), names[s.op]))
    causes: dict[object, Shortfall] = {}
    for shortfall in found:
        causes.setdefault(shortfall.loop or shortfall.op, shortfall)
    first = list(causes.values())[:most]
    others = len(causes) - len(first)
    rest = [f"FLOPs: {counted(others, 'more op')} could not be counted in full."] if others else []
    return [_shortfall_text(analysis, shortfall) for shortfall in first] + rest
