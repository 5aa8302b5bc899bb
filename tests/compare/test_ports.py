"""Keras models against their PyTorch ports, with slips that are meant to go unnoticed."""

import json
from functools import partial

import keras
import pytest
import torch
from keras import layers
from torch import nn
from torch.nn import functional
from torch.utils.tensorboard import SummaryWriter

import tb_structview as sv
from tb_structview._cli.main import run
from tb_structview._compare.layers import compare_layers
from tb_structview._views.side_by_side.document import compare_document
from tests.importers.onnx.building import graph, model_bytes, node, tensor, value


class Port(nn.Module):
    def __init__(self, forward, **modules):
        super().__init__()
        self.run = forward
        for name, module in modules.items():
            self.add_module(name, module)

    def forward(self, x):
        return self.run(self, x)


def keras_cnn():
    x = inputs = keras.Input((8, 8, 3))
    x = layers.Conv2D(4, 3, 2, "same", use_bias=False, name="stem")(x)
    x = layers.LeakyReLU(0.2)(layers.BatchNormalization()(x))
    x = x + layers.SeparableConv2D(4, 3, padding="same", activation="swish")(x)
    x = layers.GlobalAveragePooling2D()(layers.MaxPooling2D()(layers.UpSampling2D()(x)))
    return keras.Model(inputs, layers.Dense(4, activation="softmax")(x))


def torch_cnn(slip):
    def forward(own, x):
        x = own.stem(x if slip == "even padding" else functional.pad(x, (0, 1, 0, 1)))
        x = functional.leaky_relu(own.bn(x), 0.01 if slip == "slope" else 0.2)
        y = own.point(own.depth(x))
        y = y * torch.sigmoid(y)
        x = functional.interpolate(y if slip == "skip" else y + x, scale_factor=2)
        x = (functional.avg_pool2d if slip == "pool" else functional.max_pool2d)(x, 2)
        x = x.mean((1, 2)) if slip == "mean axis" else x.sum((2, 3)) / (1 if slip == "sum" else 16)
        return own.fc(x).softmax(0 if slip == "softmax axis" else 1)

    return Port(
        forward,
        stem=nn.Conv2d(3, 4, 3, 2, padding=int(slip == "even padding"), bias=False),
        bn=nn.BatchNorm2d(4, 1e-5 if slip == "epsilon" else 1e-3),
        depth=nn.Conv2d(4, 4, 3, padding=1, groups=1 if slip == "groups" else 4, bias=False),
        point=nn.Conv2d(4, 4, 1),
        fc=nn.Linear(4, 4, bias=slip != "bias"),
    ), torch.zeros(2, 3, 8, 8)


def keras_encoder(causal=False):
    inputs = keras.Input((6,), dtype="int32")
    x = layers.Embedding(9, 8)(inputs)
    x = layers.LayerNormalization(epsilon=1e-5)(
        x + layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=causal)
    )
    return keras.Model(inputs, layers.Dense(3, activation="gelu")(x[:, 0]))


def torch_encoder(slip):
    def forward(own, tokens):
        x, heads = own.embed(tokens), 4 if slip == "heads" else 2
        packed = own.qkv(own.norm(x) if slip == "pre-norm" else x)
        q, k, v = packed.view(2, 6, 3, heads, -1).permute(2, 0, 3, 1, 4)
        scores = q @ k.transpose(2, 3) / (1 if slip == "scale" else (8 / heads) ** 0.5)
        mixed = scores.softmax(2 if slip == "softmax axis" else 3) @ v
        if slip == "causal":
            mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + own.out((mixed if slip == "merge" else mixed.transpose(1, 2)).reshape(2, 6, 8))
        x = (x if slip == "pre-norm" else own.norm(x))[:, -1 if slip == "token" else 0]
        return functional.gelu(own.head(x), approximate="tanh" if slip == "gelu" else "none")

    modules = {"qkv": nn.Linear(8, 24), "out": nn.Linear(8, 8), "head": nn.Linear(8, 3)}
    port = Port(forward, embed=nn.Embedding(9, 8), norm=nn.LayerNorm(8), **modules)
    return port, torch.zeros(2, 6, dtype=torch.long)


def keras_reader():
    both_ways = layers.Bidirectional(layers.GRU(3, return_sequences=True))
    return keras.Sequential([keras.Input((5, 4)), both_ways, layers.LSTM(2), layers.Dense(1)])


def torch_reader(slip):
    def forward(own, x):
        steps, (state, memory) = own.second(own.first(x)[0])
        return own.fc({"state": state[-1], "memory": memory[-1]}.get(slip, steps[:, -1]))

    cell = nn.LSTM if slip == "cell" else nn.GRU
    first = cell(4, 3, batch_first=slip != "time first", bidirectional=True)
    port = Port(forward, first=first, second=nn.LSTM(6, 2, batch_first=True), fc=nn.Linear(2, 1))
    return port, torch.zeros(2, 5, 4)


MODELS = {
    "cnn": (keras_cnn, torch_cnn),
    "encoder": (keras_encoder, torch_encoder),
    "reader": (keras_reader, torch_reader),
}
SLIPS = {
    ("cnn", "even padding"): "stem: padding (0, 1) → 1",
    ("cnn", "epsilon"): "bn: epsilon 0.001 → 1e-05",
    ("cnn", "slope"): "after bn: leaky relu 0.2 → leaky relu 0.01",
    ("cnn", "groups"): "depth: groups 4 → 1",
    ("cnn", "skip"): "skip connection removed",
    ("cnn", "pool"): "MaxPool 2×2 /2 → AvgPool 2×2 /2",
    ("cnn", "mean axis"): "works along another axis",
    ("cnn", "sum"): "Sum in place of a mean added",
    ("cnn", "bias"): "fc: bias removed",
    ("cnn", "softmax axis"): "softmax after fc: works along another axis",
    ("encoder", "heads"): "2 → 4 heads",
    ("encoder", "scale"): "scale 0.5 → 1",
    ("encoder", "softmax axis"): "softmax over keys → queries",
    ("encoder", "causal"): "causal mask added",
    ("encoder", "merge"): "out: works along another axis",
    ("encoder", "pre-norm"): "norm: post-norm → pre-norm",
    ("encoder", "token"): "Slice (first) → Slice (last)",
    ("encoder", "gelu"): "gelu → gelu (tanh)",
    ("reader", "cell"): "first: Bidirectional GRU 3 → Bidirectional LSTM 3",
    ("reader", "memory"): "Slice (last) → Slice (memory)",
    ("reader", "time first"): "works along another axis",
}


def described(model, path):
    path.write_text(model.to_json())
    return sv.load(path)


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ports")
    built = {name: build() for name, (build, _) in MODELS.items()}
    return {name: (model, described(model, folder / name)) for name, model in built.items()}


def ported(name, slip=""):
    return sv.trace(*MODELS[name][1](slip))


@pytest.mark.parametrize("name", MODELS)
def test_a_faithful_port_and_a_live_model_have_the_same_layers(originals, name):
    live, saved = originals[name]
    port, traced = ported(name), sv.load(live)
    for a, b in ((saved, port), (port, saved), (traced, port), (traced, saved)):
        found = sv.diff(a, b)
        assert (found.verdict, found.same_layers) == ("undecided", True), str(found)
        assert str(found).startswith("Same layers\n")


def test_a_final_state_is_the_last_output(originals):
    assert sv.diff(originals["reader"][1], ported("reader", "state")).same_layers is True


@pytest.mark.parametrize(("name", "slip"), SLIPS)
def test_each_slip_is_one_line(originals, name, slip):
    port = ported(name, slip)
    found = sv.diff(originals[name][1], port).to_dict()
    [change] = found["changes"]
    assert found["same_layers"] is False
    assert SLIPS[name, slip] in change["message"]
    assert sv.diff(port, originals[name][1]).same_layers is False


def test_a_causal_mask_is_one_setting_in_both(tmp_path):
    causal = described(keras_encoder(causal=True), tmp_path / "model.json")
    assert sv.diff(causal, ported("encoder", "causal")).same_layers is True
    assert sv.diff(causal, ported("encoder")).same_layers is False


@pytest.mark.parametrize(("producer", "answer"), [("pytorch", False), ("tf2onnx", None)])
def test_a_missing_bias_is_in_doubt_where_zeros_are_left_out(tmp_path, producer, answer):
    original = described(keras.Sequential([keras.Input((4,)), layers.Dense(3)]), tmp_path / "a")
    body = graph([node("MatMul", "x w", "y")], [value("x", [2, 4])], "y", [tensor("w", [4, 3])])
    (tmp_path / "b").write_bytes(model_bytes(body, producer_name=producer))
    assert sv.diff(original, tmp_path / "b").same_layers is answer


def test_attention_as_one_layer_is_drawn_beside_attention_as_four(originals):
    live, saved = originals["encoder"]
    a, b = saved, sv.load(live)
    document = compare_document(a._documents, b._documents, sv.diff(a, b)._comparison)
    [pair] = [
        box
        for box in document["boxes"]
        if box["a"] is not None
        and document["a"]["boxes"][box["a"]]["title"].startswith("multi_head")
    ]
    assert document["b"]["boxes"][pair["b"]]["kind"] == "scope"


def test_sharing_counts(tmp_path):
    x, dense = keras.Input((4,)), layers.Dense(4)
    shared = described(keras.Model(x, dense(dense(x))), tmp_path / "model.json")
    apart = sv.trace(nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 4)), torch.zeros(2, 4))
    assert "1: weights no longer shared" in str(sv.diff(shared, apart))


def test_an_op_that_no_rule_knows_leaves_it_open(tmp_path):
    x = keras.Input((4,))
    original = described(keras.Model(x, keras.ops.roll(x, 1, axis=1)), tmp_path / "model.json")
    port = sv.trace(Port(lambda _, x: torch.roll(x, 2, 1)), torch.zeros(2, 4))
    assert sv.diff(original, port).same_layers is None


@pytest.mark.parametrize(
    ("kernel", "options", "status"),
    [("onnx::Conv_1", [], 0), ("onnx::Conv_1", ["--strict"], 3), ("conv.weight", [], 1)],
)
def test_a_norm_may_be_missing_only_where_it_was_folded(tmp_path, capsys, kernel, options, status):
    stack = [keras.Input((5, 5, 3)), layers.Conv2D(2, 1), layers.BatchNormalization()]
    described(keras.Sequential(stack), tmp_path / "a.json")
    weights = [tensor(kernel, [2, 3, 1, 1]), tensor("onnx::Conv_2", [2])]
    nodes = [node("Conv", f"x {kernel} onnx::Conv_2", "y", "/conv/Conv")]
    body = graph(nodes, [value("x", [1, 3, 5, 5])], "y", weights)
    (tmp_path / "b.onnx").write_bytes(model_bytes(body))
    sides = [str(tmp_path / name) for name in ("a.json", "b.onnx")]
    assert run(["diff", "--layers", "--json", *options, *sides]) == status
    unchecked = json.loads(capsys.readouterr().out)["unchecked"]
    assert ("the batch norms that the exporter folded into conv" in unchecked) == (status != 1)


def test_attention_across_the_batch_has_other_layers():
    first, second = (
        sv.trace(nn.TransformerEncoderLayer(8, 2, 16, batch_first=flag), torch.zeros(2, 6, 8))
        for flag in (True, False)
    )
    found = sv.diff(first, second)
    assert found.same_layers is False
    assert "at input 2×6×8" in str(found) and "per example" not in str(found)


def beside_its_add_graph_log(model, x, folder):
    with SummaryWriter(folder) as writer:
        writer.add_graph(model, x)
    return sv.diff(sv.trace(model, x), folder)


def test_a_scale_that_add_graph_rounds_is_not_checked_further(tmp_path):
    model = Port(
        lambda own, x: own.out(own.fc(x) * 8**-0.5), fc=nn.Linear(4, 4), out=nn.Linear(4, 2)
    )
    found = beside_its_add_graph_log(model, torch.zeros(2, 4), tmp_path)
    assert found.same_layers is True
    assert any("last digits" in line for line in found.to_dict()["unchecked"])


def test_a_fixed_kernel_that_add_graph_takes_for_a_weight_proves_no_difference(tmp_path):
    model = Port(lambda own, x: own.conv(functional.conv2d(x, own.blur)), conv=nn.Conv2d(3, 4, 1))
    model.register_buffer("blur", torch.ones(3, 3, 3, 3), persistent=False)
    assert beside_its_add_graph_log(model, torch.zeros(2, 3, 8, 8), tmp_path).same_layers is None


def test_an_onnx_pool_without_strides_moves_by_one(tmp_path):
    nodes = [node("MaxPool", "x", "y", kernel_shape=[3, 3], strides=[1, 1])]
    (tmp_path / "pool.onnx").write_bytes(model_bytes(graph(nodes, [value("x", [2, 3, 8, 8])], "y")))
    found = [
        sv.diff(sv.trace(nn.MaxPool2d(3, stride), torch.zeros(2, 3, 8, 8)), tmp_path / "pool.onnx")
        for stride in (1, 3)
    ]
    assert [each.same_layers for each in found] == [True, False]


def test_a_gate_that_is_broadcast_along_another_axis_is_a_slip():
    x = inputs = keras.Input((8, 8, 8))
    gate = layers.Dense(8, activation="sigmoid")(layers.GlobalAveragePooling2D()(x))
    original = sv.load(keras.Model(inputs, x * layers.Reshape((1, 1, 8))(gate)))

    def port(shape):
        def forward(own, x):
            return x * own.fc(x.mean((2, 3))).sigmoid().view(shape)

        return sv.trace(Port(forward, fc=nn.Linear(8, 8)), torch.zeros(2, 8, 8, 8))

    assert sv.diff(original, port((-1, 8, 1, 1))).same_layers is True
    assert sv.diff(original, port((-1, 1, 1, 8))).same_layers is False


def test_a_scale_for_each_element_is_not_one_for_each_channel():
    original = keras.Sequential([keras.Input((5, 4)), layers.LayerNormalization([1, 2], 1e-5)])
    assert (
        sv.diff(original, sv.trace(nn.GroupNorm(1, 4), torch.zeros(2, 4, 5))).same_layers is False
    )


def test_a_dilated_depthwise_convolution_keeps_its_size():
    conv = layers.DepthwiseConv2D(3, dilation_rate=2, padding="same")
    port = sv.trace(nn.Conv2d(3, 3, 3, padding=2, dilation=2, groups=3), torch.zeros(2, 3, 8, 12))
    assert sv.diff(keras.Sequential([keras.Input((8, 12, 3)), conv]), port).same_layers is True


def halves(own, x, order):
    gate, up = own.fc(x).chunk(2, -1)[::order]
    return gate.relu() * up


@pytest.mark.parametrize(
    ("first", "second", "words"),
    [
        (partial(halves, order=1), partial(halves, order=-1), "order of the parts"),
        (lambda own, x: own.norm(x), lambda own, x: own.batch_only(x), "whose statistics"),
        (
            lambda own, x: own.fc(x),
            lambda own, x: functional.linear(x, own.fc.weight.exp(), own.fc.bias),
            "arithmetic on the weights",
        ),
    ],
)
def test_what_equal_layers_leave_open_is_named(first, second, words):
    modules = {"fc": nn.Linear(4, 8), "norm": nn.BatchNorm1d(4)}
    modules["batch_only"] = nn.BatchNorm1d(4, track_running_stats=False)
    sides = (sv.trace(Port(forward, **modules), torch.zeros(2, 4)) for forward in (first, second))
    found = compare_layers(*(side._analysis for side in sides))
    assert found.same_layers is True and words in "".join(found.unchecked)


def test_a_cell_against_its_steps_is_undecided():
    def steps(own, x):
        state = own.read(x[:, 0]).tanh()
        for time in (1, 2):
            state = (own.read(x[:, time]) + own.carry(state)).tanh()
        return state

    unrolled = Port(steps, read=nn.Linear(8, 4), carry=nn.Linear(4, 4, bias=False))
    fused = Port(lambda own, x: own.rnn(x)[0][:, -1], rnn=nn.RNN(8, 4, batch_first=True))
    assert (
        sv.diff(*(sv.trace(m, torch.zeros(2, 3, 8)) for m in (fused, unrolled))).same_layers is None
    )


def changes_from_own_json(path, library, shape, *stack):
    model = library.Sequential([library.Input(shape), *stack])
    return sv.diff(model, described(model, path / "model.json")).to_dict()["changes"]


def test_an_einsum_dense_with_two_new_axes_is_its_own_json(tmp_path):
    layer = layers.EinsumDense("abc,cde->abde", (5, 3, 4), bias_axes="de")
    assert not changes_from_own_json(tmp_path, keras, (5, 8), layer)


def test_a_dilated_transposed_convolution_is_its_own_json(tmp_path):
    library = pytest.importorskip("tf_keras")
    layer = library.layers.Conv2DTranspose(6, 3, dilation_rate=2)
    assert not changes_from_own_json(tmp_path, library, (8, 8, 2), layer)


@pytest.mark.parametrize("threshold", [0.5, 0.9])
def test_a_relu_with_a_threshold_is_its_own_json(threshold, tmp_path):
    stack = layers.Dense(6), layers.ReLU(threshold=threshold)
    assert not changes_from_own_json(tmp_path, keras, (8,), *stack)
    (layer,) = sv.load(tmp_path / "model.json").to_dict()["layers"]
    assert layer["activation"] == "thresholded relu"
