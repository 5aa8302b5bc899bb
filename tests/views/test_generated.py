"""Every drawing keeps its invariants, however a graph's scopes cut across its wiring."""

import random

import pytest
from tensorboard.compat.proto import graph_pb2, types_pb2

from tb_structview._analysis import analyse
from tb_structview._importers import import_graph
from tb_structview._sources.payload import Format, Payload
from tests.views.checks import check_comparison, check_model

SCOPES = ["", "a/", "a/b/", "a_1/", "b/a/", "block1_x/", "block2_x/", "replica_1/", "7/", "loss/"]
UNARY = ["Relu", "Tanh", "Square", "Identity", "Shape", "Cast", "Softmax", "LRN"]
BINARY = ["AddV2", "Mul", "Maximum"]


class Writer:
    def __init__(self):
        self.graph_def = graph_pb2.GraphDef()

    def add(self, scope, op, *inputs, shape=None):
        name = f"{scope}{op}_{len(self.graph_def.node)}"
        node = self.graph_def.node.add(name=name, op=op, input=inputs)
        if shape:
            node.attr["dtype"].type = types_pb2.DT_FLOAT
            for size in shape:
                node.attr["shape"].shape.dim.add(size=size)
        return name

    def analysed(self):
        return analyse(import_graph(Payload("test", Format.GRAPH_DEF, self.graph_def)))


def generated(seed, edit_at=None):
    """Random motifs, each applied a few times, with shared or fresh weights."""
    rng, writer = random.Random(seed), Writer()
    values = [writer.add("", "Placeholder", shape=[2, 4]) for _ in range(rng.choice([1, 1, 2, 9]))]
    weights, layer_share, position = [], rng.choice([0, 0.3, 0.7]), 0
    for _ in range(rng.randint(1, 14)):
        motif_seed, shares = rng.random(), rng.random() < 0.4
        kept = {}
        for _ in range(rng.choice([1, 1, 1, 2, 5])):
            motif = random.Random(motif_seed)
            for step in range(motif.randint(1, 5)):
                scope = motif.choice(SCOPES)
                x, y = (values[-min(len(values), motif.choice([1, 1, 1, 2, 3, 8]))] for _ in "xy")
                if motif.random() < layer_share:
                    if not shares or step not in kept:
                        home = f"{motif.choice(SCOPES)}layer_{len(weights)}/"
                        weights.append(writer.add(home, "VariableV2", shape=[4, 4]))
                        kept[step] = rng.choice([weights[-1]] * 5 + weights[:1])
                    else:
                        motif.choice(SCOPES)
                    value = writer.add(scope, "MatMul", x, kept[step])
                elif motif.random() < 0.5:
                    value = writer.add(scope, motif.choice(UNARY), x)
                else:
                    value = writer.add(scope, motif.choice(BINARY), x, y)
                position += 1
                values.append(writer.add(scope, "Sin", value) if position == edit_at else value)
    return writer.analysed()


@pytest.mark.parametrize("seed", [*range(40), 561, 587])
def test_random_graphs_and_their_edits(seed):
    analysis = generated(seed)
    check_model(analysis)
    check_comparison(analysis, generated(seed, edit_at=1 + seed % 11))
    check_comparison(analysis, generated(seed + 1))


@pytest.mark.parametrize("has_layer", [True, False])
@pytest.mark.parametrize("shape", ["chain", "fan", "deep"])
def test_extreme_shapes(shape, has_layer):
    writer = Writer()
    x = writer.add("", "Placeholder", shape=[2, 4])
    if has_layer:
        x = writer.add("", "MatMul", x, writer.add("dense/", "VariableV2", shape=[4, 4]))
    if shape == "fan":
        writer.add("", "AddN", *(writer.add("", "Tanh", x) for _ in range(900)))
    else:
        for index in range(900):
            x = writer.add("s/" * index if shape == "deep" else "", UNARY[index % 3], x)
    check_model(writer.analysed())


def test_a_cycle_in_the_file_is_drawn_with_a_back_edge():
    writer = Writer()
    x = writer.add("", "Placeholder", shape=[2, 4])
    total = writer.add("", "AddV2", x, "Tanh_2")
    writer.add("", "Square", writer.add("", "Tanh", total))
    assert sum(edge["back"] for edge in check_model(writer.analysed())["edges"]) == 1
