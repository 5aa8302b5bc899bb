"""Divides the ops that carry data into pieces."""

from collections import defaultdict

from tb_structview._analysis.data_flow import DataFlow
from tb_structview._analysis.naming import stem
from tb_structview._analysis.results import Analysis, Role
from tb_structview._graph import TOP_LEVEL
from tb_structview._layer_specs import LayerKind
from tb_structview._ops import OpKind
from tb_structview._views.drawing.elements import Piece


def claim_ops(data: DataFlow) -> tuple[dict[int, Piece], dict[Piece, int]]:
    """Each op's piece, and the region of each cond that is one piece."""
    piece_of: dict[int, Piece] = {}
    whole_conds = _claim_conds(data, piece_of)
    _claim_sites(data, piece_of)
    _claim_blocks(data, piece_of)
    _claim_choices(data, piece_of)
    for op in data.ops - data.passing - data.input_ops - piece_of.keys():
        piece_of[op] = Piece("ops", [op], op)
    layers_at: dict[int, list[int]] = defaultdict(list)
    for index, layer in enumerate(data.analysis.layers):
        for site in layer.sites:
            layers_at[site].append(index)
    for piece in set(piece_of.values()):
        if piece.site is not None:
            own = data.analysis.sites[piece.site].layer
            piece.layers = tuple(dict.fromkeys([own, *layers_at[piece.site]]))
    return piece_of, whole_conds


def _whole_conds(analysis: Analysis) -> dict[int, int]:
    """For each region in a cond that is drawn as one box, the outermost such cond.

    Such a cond has no layer, or is one normalization in its two modes.
    """
    graph = analysis.graph
    layers: dict[int, set[int]] = defaultdict(set)
    for site in analysis.sites:
        for region in graph.regions_around(site.anchor):
            layers[region].add(site.layer)
    whole: dict[int, int] = {}
    for index, entry in enumerate(graph.regions):
        kinds = [analysis.layers[layer].spec.kind for layer in layers.get(index, ())]
        if entry.parent in whole:
            whole[index] = whole[entry.parent]
        elif entry.kind == "cond" and kinds in ([], [LayerKind.NORMALIZATION]):
            whole[index] = index
    return whole


def _claim_conds(data: DataFlow, piece_of: dict[int, Piece]) -> dict[Piece, int]:
    analysis = data.analysis
    graph, rank = analysis.graph, analysis.flow.rank
    whole = _whole_conds(analysis) if analysis.sites else {}
    members: dict[int, list[int]] = defaultdict(list)
    for op, region in graph.region_of.items():
        if region in whole and op in data.ops and op not in data.input_ops:
            members[whole[region]].append(op)
    conds = {}
    for region, ops in members.items():
        if data.passing.issuperset(ops):
            continue
        ops.sort(key=rank.__getitem__)
        sites = [analysis.site_of[op] for op in ops if op in analysis.site_of]
        piece = Piece("layer", ops, ops[-1], sites[0]) if sites else Piece("ops", ops, ops[-1])
        piece_of.update(dict.fromkeys(ops, piece))
        conds[piece] = region
    return conds


def _claim_sites(data: DataFlow, piece_of: dict[int, Piece]) -> None:
    for index, site in enumerate(data.analysis.sites):
        if site.anchor not in piece_of and site.anchor not in data.at_first_depth:
            ops = [op for op in site.ops if op not in piece_of and op not in data.input_ops]
            piece_of.update(dict.fromkeys(ops, Piece("layer", ops, site.anchor, index)))


def _claim_blocks(data: DataFlow, piece_of: dict[int, Piece]) -> None:
    site_of, roles = data.analysis.site_of, data.analysis.roles
    for loom in data.analysis.looms:
        for block in loom.blocks:
            ops = [op for op in block.ops if op not in piece_of and op not in data.input_ops]
            if ops and not any(op in site_of or roles[op] is Role.LOSS for op in block.ops):
                piece_of.update(
                    dict.fromkeys(ops, Piece("ops", ops, ops[-1], title=stem(block.name)))
                )


def _claim_choices(data: DataFlow, piece_of: dict[int, Piece]) -> None:
    """A cond chooses once, however many results it has."""
    analysis = data.analysis
    choices: dict[int, list[int]] = defaultdict(list)
    for op in analysis.flow.ops_of([OpKind.CHOICE]):
        if op in data.ops and op not in data.passing and op not in piece_of:
            choices[analysis.graph.region_of.get(op, TOP_LEVEL)].append(op)
    for ops in choices.values():
        piece_of.update(dict.fromkeys(ops, Piece("ops", ops, ops[0])))
