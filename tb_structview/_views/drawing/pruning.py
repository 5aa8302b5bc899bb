"""Leaves out the units and links that would only add clutter."""

from collections import defaultdict
from collections.abc import Iterable

from tb_structview._views.drawing.parts import LOSS_TITLE, Link, Unit
from tb_structview._views.drawing.signal import Signal

MOST_LINKS_TO_END = 4


def prune(signal: Signal, units: list[Unit], links: list[Link]) -> tuple[list[Unit], list[Link]]:
    """The ops of a unit that is left out join a box beside it."""
    if not signal.analysis.sites:
        return units, links
    leftovers = _leftover_outputs(signal, units, links)
    wanted = [
        unit
        for unit in units
        if unit.kind == "layer"
        or (unit.kind == "output" and unit not in leftovers)
        or (unit.kind == "ops" and unit.title)  # A Loom's block.
    ]
    kept = _upstream(wanted, _sources(links)).union(wanted)
    links = _thinned([link for link in links if link.target in kept])
    return [unit for unit in units if unit in kept], links


def _leftover_outputs(signal: Signal, units: list[Unit], links: list[Link]) -> set[Unit]:
    """Beside a loss, an unread value from the model's middle is no output: a last state, say."""
    outputs = {unit for unit in units if unit.kind == "output" and unit.title != LOSS_TITLE}
    has_loss = any(unit.kind == "output" and unit not in outputs for unit in units)
    if signal.analysis.model.outputs_declared or not has_loss:
        return set()
    middle = {link.source for link in links if link.target not in outputs}
    return outputs - {link.target for link in links if link.source not in middle}


def _thinned(links: list[Link]) -> list[Link]:
    """Of the many units that feed one output, keeps those that do not also reach it by another."""
    sources = _sources(link for link in links if not link.back)
    implied = {
        (source, end)
        for end, direct in list(sources.items())
        if end.kind == "output" and len(direct) > MOST_LINKS_TO_END
        for source in _upstream(direct, sources).intersection(direct)
    }
    return [link for link in links if (link.source, link.target) not in implied]


def _sources(links: Iterable[Link]) -> dict[Unit, list[Unit]]:
    sources: dict[Unit, list[Unit]] = defaultdict(list)
    for link in links:
        sources[link.target].append(link.source)
    return sources


def _upstream(units: list[Unit], sources: dict[Unit, list[Unit]]) -> set[Unit]:
    reached: set[Unit] = set()
    stack = list(units)
    while stack:
        for source in sources.get(stack.pop(), ()):
            if source not in reached:
                reached.add(source)
                stack.append(source)
    return reached
