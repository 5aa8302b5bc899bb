"""What the first screen spends its room on, and what it says on its boxes and edges."""

import tensorflow as tf
import torch
from torch import nn

import tb_structview as sv
from tb_structview._analysis import guard
from tb_structview._graph import VariableRole
from tb_structview._views.drawing import draw
from tb_structview._views.graph_documents import GraphDocuments
from tests.analysis.building import analysed, dense, lstm_step, placeholder, train, v1
from tests.views.checks import check_model, edge_titles
from tests.views.test_model_drawing import conv


class Block(nn.Module):
    """As in T5, only the first block has the position bias that all of them add."""

    def __init__(self, has_bias):
        super().__init__()
        self.norm, self.drop = nn.LayerNorm(8), nn.Dropout(0.25)
        self.q, self.k, self.v, self.o = (nn.Linear(8, 8) for _ in range(4))
        self.position = nn.Embedding(5, 5) if has_bias else None

    def forward(self, x, memory, mask, bias):
        q, k, v = self.q(self.norm(x)), self.k(memory), self.v(memory)
        if self.position:
            bias = self.position(torch.arange(5))
        weights = (q @ k.transpose(1, 2) + bias + mask).softmax(-1)
        return x + self.drop(self.o(weights @ v)), bias


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.encoder = nn.Embedding(9, 8).requires_grad_(False), nn.Linear(3, 8)
        self.blocks = nn.ModuleList(Block(index == 0) for index in range(4))

    def forward(self, ids, source, mask):
        x, memory, bias = self.embed(ids), self.encoder(source), None
        mask = (1 - mask[:, None]) * -1e9
        for block in self.blocks:
            x, bias = block(x, memory, mask, bias)
        return x


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.head = Decoder(), nn.Linear(8, 9)

    def forward(self, ids, source, mask):
        return {"logits": self.head(self.body(ids, source, mask))}


def traced():
    ids = torch.ones(2, 5, dtype=torch.long)
    return sv.trace(Model(), ids, torch.ones(2, 5, 3), ids.clone())._analysis


def titled(model, title):
    return next(box for box in model["boxes"] if box["title"] == title)


def test_a_module_is_one_step_and_its_block_opens_first():
    model = check_model(traced())
    boxes = model["boxes"]
    (repeat,) = [box for box in boxes if box["kind"] == "repeat"]
    assert (repeat["count"], repeat["class_name"]) == (4, "Block")
    steps = {boxes[box["parent"]]["kind"] for box in boxes if box["title"] in ("k", "v")}
    assert steps == {"step"}
    order = [(boxes[entry["boxes"][0]], entry["framed"]) for entry in model["opening"]]
    assert (order[0][0]["title"], order[0][1]) == ("body", False)
    assert (repeat, True) in order


def test_boxes_tell_what_is_frozen_their_dtypes_rates_and_names():
    model = check_model(traced())
    embed, head = titled(model, "embed"), titled(model, "head")
    assert (embed["frozen"], head["frozen"], head["dtype"]) == (True, False, "float32")
    assert (head["class_name"], head["source"].split(":")[0].split("/")[-1]) == (
        "Linear",
        "test_first_screen.py",
    )
    assert titled(model, "drop")["subtitle"] == "dropout 0.25"
    assert titled(model, "logits")["kind"] == "output"
    assert "+" in {box["symbol"] for box in model["boxes"]}


def test_masks_and_positions_are_stubs_but_an_encoders_output_is_an_edge():
    stubs = {(source, edge["stub"]) for (source, _), edge in edge_titles(traced()).items()}
    assert {("mask", "always"), ("encoder", "across"), ("embed", "never")} <= stubs
    assert ("blocks.0.position", "in-repeat") in stubs
    assert {stub for source, stub in stubs if source in ("ids", "source")} == {"never"}


class Rotary(nn.Module):
    def __init__(self):
        super().__init__()
        self.q, self.k, self.v, self.o = (nn.Linear(8, 8) for _ in range(4))
        self.register_buffer("frequencies", 100.0 ** -(torch.arange(4) / 4))

    def forward(self, x):
        angles = (torch.arange(5)[:, None] * self.frequencies).repeat(1, 2)
        q, k = (
            y * angles.cos() + torch.cat([-y[..., 4:], y[..., :4]], -1) * angles.sin()
            for y in (self.q(x), self.k(x))
        )
        return self.o((q @ k.transpose(1, 2)).softmax(-1) @ self.v(x))


def test_rotary_positions_are_one_box_on_the_queries_and_one_on_the_keys():
    edges = edge_titles(sv.trace(Rotary(), torch.ones(2, 5, 8))._analysis)
    assert {("q", "rotary"), ("k", "rotary"), ("rotary", "attention")} <= edges.keys()


def test_a_loop_gives_what_all_its_trips_made_and_its_cell_shows_its_state():
    def build():
        x = v1.placeholder(tf.float32, [7, 2, 3], name="x")

        def body(index, h, c, results):
            h, c = lstm_step(x[index], h, c)
            return index + 1, h, c, results.write(index, h)

        start = 0, tf.zeros([2, 4]), tf.zeros([2, 4]), tf.TensorArray(tf.float32, 7)
        *_, results = v1.while_loop(lambda index, *_: index < 7, body, start)
        dense(tf.reshape(results.stack(), [14, 4]), 1, "head")

    analysis = analysed(build)
    edges = edge_titles(analysis)
    assert edges["lstm", "head"]["shape"] == "14×4"
    assert edges["x", "lstm"]["shape"] == "7×2×3"
    assert titled(check_model(analysis), "lstm")["state"] == ["2×4", "2×4"]


def test_only_shared_steps_carry_state():
    def build(shared):
        x = placeholder(4)
        for index in range(5):
            x = dense(x, 4, "cell" if shared else f"fc{index}", tf.tanh)

    for shared, count in (True, 4), (False, 0):
        edges = check_model(analysed(lambda shared=shared: build(shared)))["edges"]
        assert sum(edge["carried"] for edge in edges) == count


def test_a_flat_network_is_cut_where_its_resolution_changes():
    def build():
        x, number = placeholder(64, 64, 3), 0
        for depth in (7, 9, 8, 10, 7):
            for _ in range(depth):
                number += 1
                x = conv(x, number, f"c{number}")
            x = tf.nn.max_pool2d(x, 2, 2, "SAME") if number < 41 else x

    boxes = check_model(analysed(build))["boxes"]
    groups = [box for box in boxes if box["kind"] == "scope"]
    assert [box["title"] for box in groups] == [f"{n} Conv" for n in (7, 9, 8, 10, 7)]
    assert groups[1]["subtitle"] == "c8 … c16"


def test_layers_that_one_op_applies_are_all_named_and_counted():
    def build():
        values = [v1.get_variable(f"terminal_{index}", [4]) for index in range(3)]
        dense(tf.concat([placeholder(4), tf.stack(values)], 0), 2, "head")

    model = check_model(analysed(build))
    leaves = [box for box in model["boxes"] if box["kind"] == "layer"]
    assert sum(box["parameters"] for box in leaves) == model["trainable_parameters"]
    assert leaves[0]["title"] == "terminal_0 … terminal_2"


def test_a_running_sum_of_gradient_norms_is_no_slot():
    def build():
        loss = tf.reduce_mean(tf.square(dense(placeholder(4), 1, "fc")))
        optimizer = v1.train.MomentumOptimizer(0.1, 0.9)
        gradients = optimizer.compute_gradients(loss)
        total = v1.get_variable("norms", [], trainable=False)
        v1.assign_add(total, v1.global_norm([gradient for gradient, _ in gradients]))
        optimizer.apply_gradients(gradients)

    slots = [v.name for v in analysed(build).variables if v.role is VariableRole.SLOT]
    assert slots and all("Momentum" in name for name in slots)


def test_the_raw_graph_opens_when_the_drawing_fails(monkeypatch):
    analysis = analysed(lambda: train(dense(placeholder(4), 1, "fc")))
    monkeypatch.setattr(guard, "SURVIVED", (Exception,))
    monkeypatch.setattr(draw, "build_pieces", lambda _: 1 / 0)
    documents = GraphDocuments(analysis, "test")
    model = documents.model()
    assert {box["kind"] for box in model["boxes"]} == {"aside"}
    assert sum(box["op_count"] for box in model["boxes"]) == len(documents.ops()["boxes"])
    assert "Could not work out the drawing" in model["warnings"][0]


def test_the_description_names_the_outputs_as_the_model_does():
    ids = torch.ones(2, 5, dtype=torch.long)
    outputs = sv.trace(Model(), ids, torch.ones(2, 5, 3), ids.clone()).to_dict()["outputs"]
    assert outputs == [{"name": "logits", "shape": [2, 5, 9], "dtype": "float32"}]
