"""A model's canonical form, its fingerprint, and the proof that two forms are the same."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain

from tb_structview._analysis import analyse
from tb_structview._analysis.caching import once_per_analysis
from tb_structview._analysis.results import Analysis
from tb_structview._compare.canonical.form import CanonicalForm, build_form
from tb_structview._compare.canonical.literals import digest_of
from tb_structview._compare.canonical.ordering import Ordering, order_nodes

# Users store fingerprints. A rule that moves one must be left out by `first_released_fingerprint`.
_SCHEME = "sv1"


@dataclass(frozen=True)
class Canonical:
    form: CanonicalForm
    ordering: Ordering
    fingerprint: str


@once_per_analysis
def canonical(analysis: Analysis) -> Canonical:
    form = build_form(analysis)
    ordering = order_nodes(form, analysis.graph.names)
    return Canonical(form, ordering, _fingerprint(form, ordering.nodes))


@once_per_analysis
def fingerprint(analysis: Analysis) -> str:
    """Equal for the same model, and different otherwise."""
    if analysis.graph.as_fingerprinted:
        analysis = analyse(analysis.graph.as_fingerprinted(), analysis.scope)
    return canonical(analysis).fingerprint


def first_released_fingerprint(analysis: Analysis) -> str:
    """It differs from today's where fingerprints have come to cover more."""
    graph = analysis.graph
    if reimport := graph.as_first_released or graph.as_fingerprinted:
        graph = reimport()
        graph = graph.as_fingerprinted() if graph.as_fingerprinted else graph
    return canonical(analyse(graph, analysis.scope, first_release=True)).fingerprint


def _fingerprint(form: CanonicalForm, nodes: list[int]) -> str:
    """Hashes the whole form written out in order, so only a hash collision can make two equal."""
    count = len(nodes)
    place = [0] * count
    for index, node in enumerate(nodes):
        place[node] = index
    keys = sorted(set(form.keys))
    key_number = {key: number for number, key in enumerate(keys)}
    # Built in flow order, since the canonical order jumps all over memory.
    own_rows = []
    for key, edges in zip(form.keys, form.operands, strict=True):
        row = []
        for tag, at in edges:
            row.append(tag * count + place[at])
        row.sort()
        own_rows.append((key_number[key], len(row), *row))
    rows = list(chain.from_iterable(map(own_rows.__getitem__, nodes)))
    outputs = sorted((place[node], ports) for node, ports in form.outputs.items())
    order = [(place[node], port) for node, port in form.output_order]
    return f"{_SCHEME}-{digest_of(ascii((form.dialect, count, keys, rows, outputs, order)))}"


def is_isomorphism(a: CanonicalForm, b: CanonicalForm, pairs: Mapping[int, int]) -> bool:
    """Whether `pairs` maps all of A onto all of B, keeping every label, edge and output."""
    if not len(a) == len(b) == len(pairs) == len(set(pairs.values())):
        return False
    if [(pairs[node], port) for node, port in a.output_order] != b.output_order:
        return False
    return all(
        a.keys[node] == b.keys[partner]
        and a.outputs.get(node) == b.outputs.get(partner)
        and sorted([(tag, pairs[at]) for tag, at in a.operands[node]])
        == sorted(b.operands[partner])
        for node, partner in pairs.items()
    )
