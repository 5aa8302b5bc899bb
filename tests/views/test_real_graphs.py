"""The demo logs, and the corpus where it is present."""

from pathlib import Path

import pytest

from tb_structview._analysis import analyse
from tb_structview._importers import import_graph
from tb_structview._sources import find_graphs, read_source
from tests.views.checks import check_comparison, check_model, edge_titles, outline

DEMO = Path(__file__).resolve().parents[2] / "demo_logs"


def loaded(source):
    return analyse(import_graph(read_source(source)))


@pytest.fixture
def case(shared):
    return lambda name: loaded(shared / "corpus" / name / "logs")


def test_every_demo_graph_and_each_beside_the_next():
    analyses = [loaded(graph) for graph in find_graphs(DEMO)]
    assert analyses
    for analysis, following in zip(analyses, analyses[1:] + analyses[:1], strict=True):
        check_model(analysis)
        check_comparison(analysis, following)


def test_a_looms_blocks_are_joined_by_inferred_edges():
    analysis = loaded(DEMO / "fold_style")
    model = check_model(analysis)
    is_layer = [box["kind"] == "layer" for box in model["boxes"]]
    between = [
        edge for edge in model["edges"] if is_layer[edge["source"]] and is_layer[edge["target"]]
    ]
    assert [box["note"] for box in model["boxes"] if box["kind"] == "loom"] == ["Fold"]
    assert len(between) >= len(analysis.layers) - 1
    assert all(edge["inferred"] for edge in between)


@pytest.mark.parametrize("name", ["fold-seed", "fold-seed-max-depth", "fold-seed-no-optimizer"])
def test_the_fold_seed_is_six_layers_in_their_scopes(case, name):
    analysis = case(name)
    assert outline(analysis, everything=False)[:10] == [
        "input: ?×50",
        "context_free_discriminator: Fold · 2 LSTM · 4 Dense",
        "  embedding: 2 LSTM · Dense 200",
        "    word_cell: LSTM 300",
        "    stacked_cell: LSTM 100",
        "    FC_200: Dense 200 · relu",
        "  model: 3 Dense",
        "    FC_428: Dense 428 · relu",
        "    FC_328: Dense 328 · relu",
        "    FC_12: Dense 12",
    ]
    assert len(edge_titles(analysis)) == 7


def test_leftover_looms_are_closed_and_marked(case):
    screen = outline(case("fold-seed-eval"), everything=False)
    assert screen[0] == "input: ?×50"
    assert screen.count("embedding: unused Loom") == 3
    assert sum("word_cell" in line for line in screen) == 1


@pytest.mark.parametrize("name", ["fold-treelstm-sentiment", "fold-calculator-blocks"])
def test_recursion_in_a_loom_has_a_way_back(case, name):
    assert any(edge["back"] and edge["inferred"] for edge in check_model(case(name))["edges"])


def test_the_parts_of_planet_are_on_its_first_screen(case):
    analysis = case("planet-default")
    check_model(analysis)
    titles = {line.strip().partition(":")[0] for line in outline(analysis, everything=False)}
    assert titles >= {"encoder", "rnn/rssm", "head_image", "head_reward", "simulate/scan"}


def test_an_edge_out_of_a_loop_has_the_shape_of_what_the_loop_collects(case):
    assert edge_titles(case("keras2-lstm"))["lstm", "dense"]["shape"] == "4×16"


def test_replicas_are_drawn_as_one_model(case):
    model = check_model(case("report-mirrored-rnn"))
    assert [len(layer["boxes"]) for layer in model["layers"]] == [1, 1]


def test_layers_line_up_across_kinds_of_file(case):
    document = check_comparison(case("keras3-cnn"), case("keras3-cnn-ops"))
    in_a = document["a"]["boxes"]
    layers = [
        box
        for box in document["boxes"]
        if box["a"] is not None and in_a[box["a"]]["kind"] == "layer"
    ]
    assert len(layers) == 5
    assert all(box["b"] is not None for box in layers)
