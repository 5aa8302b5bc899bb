"""Each dialect's rules for FLOPs and masks, against another count of the same model."""

import keras
import pytest
import tensorflow as tf
import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode
from torch.utils.tensorboard import SummaryWriter

import tb_structview as sv
from tests.importers.onnx import building as onnx

L = keras.layers


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv, self.out = nn.Linear(16, 64), nn.Linear(32, 16)
        self.register_buffer("inv_freq", 1000 ** -(torch.arange(4) / 4))

    def forward(self, x):
        batch, steps, _ = x.shape
        q, k, v = (
            t.view(batch, steps, -1, 8).transpose(1, 2) for t in self.qkv(x).split([32, 16, 16], -1)
        )
        positions = torch.arange(steps)
        angles = (positions[:, None] * self.inv_freq).repeat(1, 2)
        q, k = (
            t * angles.cos() + torch.cat([-t[..., 4:], t[..., :4]], -1) * angles.sin()
            for t in (q, k)
        )
        mask = (positions <= positions[:, None]) & (positions > positions[:, None] - 3)
        mixed = F.scaled_dot_product_attention(q, k, v, mask, enable_gqa=True)
        return self.out(mixed.transpose(1, 2).flatten(2))


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.down, self.up = nn.Conv1d(6, 8, 3, groups=2), nn.ConvTranspose1d(8, 4, 2, 2)
        self.rnn, self.cell = nn.GRU(28, 5, 2, bidirectional=True), nn.LSTMCell(10, 3)
        self.table = nn.Parameter(torch.ones(3, 7))

    def forward(self, x):
        state = self.cell(self.rnn(self.up(self.down(x)))[0][-1])[0]
        return torch.einsum("bi,ij->bj", state, self.table)


def added(model, x, folder):
    with SummaryWriter(folder) as writer:
        writer.add_graph(model, x)
    return sv.load(folder)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("is_captured", [True, False])
@pytest.mark.parametrize("build", [Decoder, Mixed])
def test_pytorch_counts_as_torch_does(build, is_captured, tmp_path):
    model, x = build().eval(), torch.ones(2, 6, 16)
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(x)
    structure = sv.trace(model, x) if is_captured else added(model, x, tmp_path)
    assert structure.to_dict()["flops"] == counter.get_total_flops()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    ("is_captured", "rotary"), [(True, "rotary base 1,000"), (False, "rotary")]
)
def test_pytorch_attention_has_its_window_and_no_layer_of_frequencies(
    is_captured, rotary, tmp_path
):
    model, x = Decoder(), torch.ones(2, 6, 16)
    found = (sv.trace(model, x) if is_captured else added(model, x, tmp_path)).to_dict()
    (block,) = found["blocks"]
    assert (
        block["form"]
        == f"Attention · 4 heads of 8 · 2 key-value heads · causal · window 3 · {rotary}"
    )
    assert block["layers"] == [layer["name"] for layer in found["layers"]] == ["qkv", "out"]


@pytest.mark.filterwarnings("ignore")
def test_rotary_frequencies_leave_the_first_releases_fingerprint(tmp_path):
    structure = added(Decoder(), torch.ones(2, 6, 16), tmp_path)
    assert structure.fingerprint == "sv1-b4ce60c45f4518ec1c9acdb0e6698ffd"


@pytest.mark.filterwarnings("ignore")
def test_a_constant_mask_that_add_graph_does_not_give_is_not_called_open(tmp_path):
    class Masked(nn.Module):
        def __init__(self):
            super().__init__()
            self.qkv, self.mask = nn.Linear(4, 12), torch.full((6, 6), -1e9).triu(1)

        def forward(self, x):
            q, k, v = self.qkv(x).chunk(3, -1)
            return (q @ k.transpose(1, 2) + self.mask).softmax(-1) @ v

    (block,) = added(Masked(), torch.ones(2, 6, 4), tmp_path).to_dict()["blocks"]
    assert "causal" not in block["settings"]


KERAS_MODELS = {
    "convolutions": lambda x: L.Conv2DTranspose(2, 3, strides=2)(L.SeparableConv2D(5, 3)(x)),
    "over time": lambda x: L.TimeDistributed(L.Conv1D(3, 2))(L.TimeDistributed(L.Dense(2))(x)),
    "model over time": lambda x: L.TimeDistributed(keras.Sequential([L.Flatten(), L.Dense(3)]))(x),
    "convolutional cell": lambda x: L.ConvLSTM1D(3, 2)(x),
    "cells": lambda x: L.Bidirectional(L.GRU(3))(L.Reshape((4, 30))(x)),
    "attention": lambda x: L.MultiHeadAttention(2, 4, value_dim=3, attention_axes=2)(x, x),
    "shared heads": lambda x: L.GroupQueryAttention(3, 4, 2)(x[:, 0], x[:, 1, :2]),
    "operations": lambda x: keras.ops.matmul(keras.ops.reshape(x, (-1, 6, 5)), x[0, 0]),
}


@pytest.mark.parametrize("name", KERAS_MODELS)
def test_keras_json_counts_as_its_op_graph_does(name, tmp_path):
    x = keras.Input((4, 5, 6))
    model = keras.Model(x, KERAS_MODELS[name](x))
    (tmp_path / "model.json").write_text(model.to_json())
    traced = tf.function(model).get_concrete_function(tf.TensorSpec(x.shape))
    flops = sv.load(traced).to_dict()["flops"]
    assert flops
    assert sv.load(tmp_path / "model.json").to_dict()["flops"] == flops


def test_a_lambda_may_hide_a_product(tmp_path):
    model = keras.Sequential([keras.Input((4,)), L.Dense(3), L.Lambda(lambda x: x, name="own")])
    (tmp_path / "model.json").write_text(model.to_json())
    found = sv.load(tmp_path / "model.json").to_dict()
    assert (found["flops"], found["cost"]["flops_at_least"]) == (None, 24)
    assert found["cost"]["missing"] == ["FLOPs: the file does not tell what own (Lambda) computes."]


def test_onnx_with_an_open_batch(tmp_path):
    nodes = [
        onnx.node("Conv", "x filters", "image", strides=[2, 2], pads=[1, 1, 1, 1]),
        onnx.node("MaxPool", "image", "pooled", kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
        onnx.node("Flatten", "pooled", "flat"),
        onnx.node("Gemm", "flat matrix", "y", transB=1),
    ]
    weights = [onnx.tensor("filters", [4, 3, 3, 3]), onnx.tensor("matrix", [2, 36])]
    content = onnx.model_bytes(onnx.graph(nodes, [onnx.value("x", [-1, 3, 9, 9])], "y", weights))
    (tmp_path / "model.onnx").write_bytes(content)
    assert sv.load(tmp_path / "model.onnx").to_dict()["flops"] == 2 * (25 * 108 + 72)


def test_the_step_that_keras_runs_for_a_masks_shape_is_free():
    stack = [keras.Input((7,), dtype="int32"), L.Embedding(50, 8, mask_zero=True), L.LSTM(16)]
    assert sv.load(keras.Sequential(stack)).to_dict()["flops"] == 7 * 2 * (8 + 16) * 64


def test_rarer_keras_layers_with_kernels_are_not_free(tmp_path):
    old = pytest.importorskip("tf_keras")

    def flops(shape, layer):
        (tmp_path / "model.json").write_text(old.Sequential([old.Input(shape), layer]).to_json())
        return sv.load(tmp_path / "model.json").to_dict()["flops"]

    assert flops((8, 2), old.layers.LocallyConnected1D(4, 3)) == 2 * 6 * 6 * 4
    assert flops((4, 4, 2), old.layers.LocallyConnected2D(5, 3, implementation=2)) == 2 * 4 * 18 * 5
    assert flops((8,), old.layers.experimental.RandomFourierFeatures(4)) is None
