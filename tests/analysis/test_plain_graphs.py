"""The passes know only kinds, so they work on a framework that no importer has heard of."""

import pytest

import tb_structview as sv
from tb_structview._analysis import analyse, guard, passes
from tb_structview._analysis.layers import edges
from tb_structview._analysis.layers.edges import layer_edges
from tb_structview._analysis.results import Role
from tb_structview._compare.canonical.fingerprint import fingerprint
from tb_structview._compare.modes import compare
from tb_structview._dialect import Dialect
from tb_structview._graph import StoredVariable, Tensor
from tb_structview._importers.builder import GraphBuilder
from tb_structview._layer_specs import LayerKind, LayerSpec, Variant, spec_differences
from tb_structview._layer_wording import layer_change_text, layer_text
from tb_structview._ops import OpKind, OpTable, Trait
from tb_structview._views.description import describe
from tb_structview._views.graph_documents import GraphDocuments

TOY = Dialect(
    "Toy",
    OpTable(
        kinds={
            OpKind.MATMUL: "dot",
            OpKind.ADD: "plus",
            OpKind.SUB: "minus",
            OpKind.SQUARE: "squared",
            OpKind.MEAN: "average",
            OpKind.RELU: "relu",
            OpKind.TANH: "tanh",
            OpKind.COPY: "alias",
            OpKind.GRADIENT: "slope",
            OpKind.OPTIMIZER_STEP: "descend",
        },
        traits={Trait.COMMUTES: "plus"},
        operands={"dot": "input kernel"},
    ),
)


class Toy:
    def __init__(self):
        self.builder = GraphBuilder("toy", TOY)
        self.graph = self.builder.graph
        self.graph.forward_only = False
        self.weights = {}
        self.x = self.op("Placeholder")

    def op(self, op_type, *operands, scope=""):
        return Tensor(self.builder.add(f"{scope}{op_type}", op_type, operands), 0)

    def dense(self, name, x, activation="relu"):
        if name not in self.weights:
            self.weights[name] = [
                self.builder.add_variable(StoredVariable(f"{name}/{part}", shape, "float32"))
                for part, shape in (("w", (4, 4)), ("b", (4,)))
            ]
        kernel, bias = self.weights[name]
        return self.op(activation, self.op("plus", self.op("dot", x, kernel), bias))

    def chain(self, *names):
        x = self.x
        for name in names:
            x = self.dense(name, x)
        return x


def test_layers_are_found_and_typed():
    toy = Toy()
    toy.dense("out", toy.op("alias", toy.chain("hidden")), "tanh")
    analysis = analyse(toy.graph)
    assert [(layer.name, layer.spec) for layer in analysis.layers] == [
        ("hidden", LayerSpec(LayerKind.DENSE, units=4, bias=True, activation="relu")),
        ("out", LayerSpec(LayerKind.DENSE, units=4, bias=True, activation="tanh")),
    ]
    assert layer_edges(analysis) == {0: {}, 1: {0: False}}
    assert analysis.trainable_parameters == 40


@pytest.mark.parametrize(("names", "shared"), [("aaaa", True), ("abcd", False)])
def test_equal_steps_are_folded(names, shared):
    toy = Toy()
    toy.chain(*names)
    (repeat,) = analyse(toy.graph).repeats
    assert (len(repeat.steps), repeat.shared_weights) == (4, shared)


def test_loss_and_training_are_set_aside():
    plain, trained = Toy(), Toy()
    plain.chain("a")
    error = trained.op("minus", trained.chain("a"), trained.op("Placeholder"))
    trained.op("average", trained.op("squared", error))
    for weight in trained.weights["a"]:
        step = trained.op("descend", weight, trained.op("slope", error))
    analysis = analyse(trained.graph)
    assert (analysis.roles[error.op], analysis.roles[step.op]) == (Role.LOSS, Role.OPTIMIZER)
    assert fingerprint(analysis) == fingerprint(analyse(plain.graph))


@pytest.mark.parametrize("op_type", ["mystery", "Switch", "Assert", "aten::detach"])
def test_an_op_that_its_own_table_lacks_stays_in_the_model(op_type):
    plain, other = Toy(), Toy()
    plain.chain("a", "b")
    other.dense("b", other.op(op_type, other.chain("a")))
    assert compare(analyse(plain.graph), analyse(other.graph)).verdict == "different"


@pytest.mark.parametrize(
    "name", ["find_looms", "find_model", "find_layers", "find_repeats", "list_findings"]
)
def test_a_pass_that_fails_costs_only_its_own_result(monkeypatch, name):
    def fail(*_):
        raise KeyError("planted")

    monkeypatch.setattr(guard, "SURVIVED", (Exception,))
    monkeypatch.setattr(passes, name, fail)
    toy, edited = Toy(), Toy()
    toy.chain(*"abc")
    edited.dense("c", edited.chain(*"ab"), "tanh")
    analysis = analyse(toy.graph)
    (warning,) = analysis.graph.warnings
    assert "planted" in warning
    assert len(analysis.variables) == 6
    assert len(analysis.layers) == (0 if name == "find_layers" else 3)
    assert compare(analysis, analyse(edited.graph)).verdict == "different"
    assert GraphDocuments(analysis, "toy").model()["op_count"] == len(toy.graph)


def test_a_layer_is_worded_and_compared_on_what_is_known():
    def conv(**settings):
        return LayerSpec(LayerKind.CONVOLUTION, Variant.CONV, units=16, **settings)

    strided = conv(kernel=(3, 3), stride=(2, 2), activation="relu")
    assert layer_text(strided) == "Conv 3×3, 16 /2 · relu"
    assert spec_differences(strided, conv(kernel=(None, None))) == []
    assert layer_change_text(conv(kernel=(5, 5), stride=(1, 1)), strided) == (
        "kernel 5×5 → 3×3, stride 1 → 2"
    )


def test_too_many_layer_edges_are_left_out_with_a_note(monkeypatch):
    toy = Toy()
    stream = toy.x
    for name in "abcde":
        stream = toy.op("plus", stream, toy.dense(name, stream))
    analysis = analyse(toy.graph)
    assert len(describe(analysis, fingerprint(analysis))["layer_edges"]) == 10
    monkeypatch.setattr(edges, "MAX_LAYER_EDGES", 9)
    description = describe(analysis, fingerprint(analysis))
    assert description["layer_edges"] is None
    assert "layer_edges" in description["caveats"][-1]
    assert sv.diff(description, description).same_model
