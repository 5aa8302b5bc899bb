"""Which count stands for a model's size, in every output."""

import json

import numpy as np
import tf_keras
from click.testing import CliRunner
from tensorboard.compat.proto import graph_pb2

import tb_structview as sv
from tb_structview._cli.commands import cli
from tests.importers.tensorflow.building import const, node, placeholder, variable


def graph(*layers):
    """Each layer is its kernel's node, named `<layer>/kernel`."""
    nodes, source = [placeholder("x", -1, 8)], "x"
    for kernel in layers:
        read, product = f"{kernel.name}/read", kernel.name.replace("kernel", "MatMul")
        nodes += [
            kernel,
            node(read, "Identity", kernel.name),
            node(product, "MatMul", source, read),
        ]
        source = product
    return graph_pb2.GraphDef(node=nodes)


def listed(path, *options):
    return json.loads(CliRunner().invoke(cli, ["list", str(path), "--json", *options]).stdout)


def test_a_frozen_graph_is_known_by_its_total(tmp_path):
    frozen, trained = (graph(make("fc/kernel", 8, 5)) for make in (const, variable))
    described = sv.load(frozen).to_dict()
    assert (described["parameters"], described["trainable_parameters"]) == (40, 0)
    assert str(sv.load(frozen)).startswith("1 layer, 40 frozen parameters")
    for stored in frozen, described:
        assert "Parameters: 40, unchanged" in str(sv.diff(trained, stored))
    (tmp_path / "frozen.pb").write_bytes(frozen.SerializeToString())
    assert [row["parameters"] for row in listed(tmp_path, "--min-parameters", "40")] == [40]
    assert listed(tmp_path, "--max-parameters", "39") == []


def test_the_tree_marks_the_frozen_layers_of_a_trained_model():
    heading, *tree = str(
        sv.load(graph(const("base/kernel", 8, 8), variable("head/kernel", 8, 2)))
    ).split("\n")
    assert "16 trainable parameters of 80" in heading
    assert [line.split()[0] for line in tree if line.endswith("frozen")] == ["base"]


def test_a_weight_of_unknown_size_leaves_a_lower_bound():
    model = sv.load(graph(variable("a/kernel", 8, 8), variable("b/kernel", 8, -1)))
    assert model.to_dict()["parameters"] is None
    assert "at least 64 trainable parameters" in str(model)


def test_a_kernel_that_may_be_a_weight_is_not_counted_as_none():
    nodes = [placeholder("x", -1, 8), const("c", 8, 8), node("y", "MatMul", "x", "c")]
    assert "parameters unknown" in str(sv.load(graph_pb2.GraphDef(node=nodes)))


def test_a_keras_run_is_one_model_whose_op_graph_counts_its_custom_layer(tmp_path):
    class Gain(tf_keras.layers.Layer):
        def build(self, shape):
            self.gain = self.add_weight("gain", [shape[-1]])

        def call(self, x):
            return x * self.gain

    model = tf_keras.Sequential([tf_keras.Input([4]), tf_keras.layers.Dense(3), Gain()])
    model.compile("sgd", "mse")
    callbacks = [tf_keras.callbacks.TensorBoard(str(tmp_path / "run"))]
    model.fit(np.ones((2, 4)), np.ones((2, 3)), callbacks=callbacks)
    (tmp_path / "alone.json").write_text(model.to_json())

    rows = listed(tmp_path / "run")
    assert [(row["model"], row["parameters"]) for row in rows] == [(1, 18), (1, 18)]
    assert [row["fingerprint"] for row in rows] == [sv.load(row["id"]).fingerprint for row in rows]
    logged = sv.load(next(row["id"] for row in rows if row["format"] == "Keras JSON"))
    alone = sv.load(tmp_path / "alone.json")
    assert (logged.trainable_parameters, alone.trainable_parameters) == (18, None)
    assert logged.fingerprint == alone.fingerprint
    table = (
        CliRunner().invoke(cli, ["list", str(tmp_path), "--baseline", str(tmp_path / "run")]).stdout
    )
    assert "run" in table and "not comparable" not in table
