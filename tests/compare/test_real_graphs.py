"""Graphs that real programs wrote. These tests skip without the corpus."""

import json

import pytest

from tb_structview._analysis import analyse
from tb_structview._compare.canonical.fingerprint import fingerprint
from tb_structview._compare.headline import headline
from tb_structview._compare.modes import compare
from tb_structview._importers import import_graph
from tb_structview._sources import read_source
from tb_structview._sources.payload import Format
from tests.analysis.building import analysed_graph_def
from tests.compare import programs

UNRELATED = """
    adanet-iter0 fold-calculator-loom fold-mnist fold-seed keras2-lstm keras3-cnn-ops tf1-cnn-base
    tf1-dynamic-rnn tf1-loop-base tf1-nested-while-cond tf1-seq2seq-attention tf2-cond-switch
    tf2-while-nested tfnet-cond-test tfnet-kmeans tfnet-word2vec tfnet-xor tfutils-mnist-both
""".split()  # noqa: SIM905


def payload(shared, case):
    folder = shared / "corpus" / case
    return read_source(folder / json.loads((folder / "truth.json").read_text())["source"])


def loaded(shared, case):
    return analyse(import_graph(payload(shared, case)))


@pytest.mark.parametrize("case", UNRELATED)
def test_shuffling_and_a_prefix_keep_the_fingerprint(shared, case):
    read = payload(shared, case)
    graph_def = read.content if read.format is Format.GRAPH_DEF else read.content.graph_def
    disguised = programs.renamed(programs.shuffled(graph_def, 0), lambda name: f"outer/{name}")
    assert fingerprint(analysed_graph_def(disguised)) == fingerprint(analysed_graph_def(graph_def))


def test_unrelated_graphs_never_collide(shared):
    models = [loaded(shared, case) for case in UNRELATED]
    assert len({fingerprint(model) for model in models}) == len(models)
    for a, b in zip(models, models[1:] + models[:1], strict=True):
        comparison = compare(a, b)
        assert comparison.verdict == "different"
        assert 1 <= sum(change.part == "model" for change in comparison.changes) <= 12


@pytest.mark.parametrize(
    ("a", "b", "line"),
    [
        ("fold-seed", "fold-seed-cell-128", "embedding/stacked_cell: 100 → 128 units"),
        ("fold-seed", "fold-seed-extra-fc", "model/FC_228 added after FC_328"),
        ("adanet-iter1", "adanet-iter2", "iteration_2 added after iteration_1"),
        ("torch-resnet", "torch-resnet-stride2", "stem: stride 1 → 2"),
        ("torch-encoder-6", "torch-encoder-8", "layers.6 and layers.7 added after layers.5"),
    ],
)
def test_the_main_edit_leads_the_headline(shared, a, b, line):
    assert headline(compare(loaded(shared, a), loaded(shared, b))).split("; ")[0] == line
