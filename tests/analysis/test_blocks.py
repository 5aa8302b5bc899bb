"""Blocks, on small op graphs without shapes."""

import keras
import numpy as np
import pytest
import tensorflow as tf

import tb_structview as sv
from tb_structview._block_specs import BlockKind, BlockSpec
from tb_structview._block_wording import block_change_text, block_text
from tests.analysis.building import analysed, dense, forms, placeholder, v1

STEPS = 6


def linear(x, units, name):
    return tf.matmul(x, v1.get_variable(f"{name}/kernel", [x.shape[-1], units]))


def split_heads(x, heads):
    lengths = [tf.shape(x)[0], tf.shape(x)[1], heads, x.shape[-1] // heads]
    return tf.transpose(tf.reshape(x, lengths), [0, 2, 1, 3])


def rotated(x, base):
    half = x.shape[-1] // 2
    positions = tf.cast(tf.range(tf.shape(x)[2]), tf.float32)
    angles = positions[:, None] * base ** (-tf.range(half, dtype=tf.float32) / half)
    angles = tf.concat([angles, angles], -1)
    return x * tf.cos(angles) + tf.concat([-x[..., half:], x[..., :half]], -1) * tf.sin(angles)


def attention(x, memory=None, shared=4, base=None, mask=None, fused=False, project=linear):
    memory = x if memory is None else memory
    if fused:
        q, k, v = tf.split(linear(x, 32 + 16 * shared, "attn/qkv"), [32, *[8 * shared] * 2], -1)
    else:
        q = project(x, 32, "attn/q")
        k, v = (linear(memory, 8 * shared, f"attn/{name}") for name in "kv")
    q, k, v = split_heads(q, 4), split_heads(k, shared), split_heads(v, shared)
    if base:
        q, k = rotated(q, base), rotated(k, base)
    k, v = (tf.tile(t, [1, 4 // shared, 1, 1]) for t in (k, v))
    scores = tf.matmul(q, k, transpose_b=True) * 0.35
    mixed = tf.nn.softmax(mask(scores) if mask else scores) @ v
    joined = tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, 32])
    return linear(joined, 16, "attn/out")


def blocks(build):
    return [(b.name, block_text(b.spec)) for b in analysed(build, shapes=False).blocks]


def only_spec(build):
    (block,) = analysed(build, shapes=False).blocks
    return block.spec


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize("steps", [STEPS, None])
def test_attention_has_its_heads_and_rotary_base(fused, steps):
    found = blocks(lambda: attention(placeholder(steps, 16), shared=2, base=500.0, fused=fused))
    assert found == [("attn", "Attention · 4 heads of 8 · 2 key-value heads · rotary base 500")]


def test_attention_lists_its_projections_in_their_roles_order():
    analysis = analysed(lambda: attention(placeholder(STEPS, 16)))
    (block,) = analysis.blocks
    names = [analysis.layers[index].name for index in block.layers]
    assert names == ["attn/q", "attn/k", "attn/v", "attn/out"]
    assert block.spec == BlockSpec(BlockKind.ATTENTION, 4, 4, 8, False, False, None, False)


def test_keys_from_another_sequence_make_cross_attention():
    spec = only_spec(lambda: attention(placeholder(STEPS, 16), placeholder(9, 12, name="memory")))
    assert block_text(spec) == "Cross-attention · 4 heads of 8"


def test_positions_that_are_added_to_the_queries_alone_make_no_cross_attention():
    def build():
        x = placeholder(STEPS, 16)
        attention(x + placeholder(STEPS, 16, name="positions"), x)

    assert only_spec(build).cross is None


def band(below, above):
    return tf.linalg.band_part(tf.ones([STEPS, STEPS]), below, above)


def padding():
    return placeholder(STEPS, name="padding")[:, None, None]


@pytest.mark.parametrize(
    ("mask", "causal", "window"),
    [
        (lambda s: s + (1 - band(-1, 0)) * -1e9, True, None),
        (lambda s: tf.where(band(2, 0) > 0, s, -np.inf), True, 3),
        (lambda s: s - (1 - band(-1, 0) * padding()) * 1e9, True, None),
        (lambda s: tf.where(band(1, 1) > 0, s, -1e9), False, 3),
        (lambda s: s + (1 - band(0, -1)) * -1e9, False, None),  # It sees only the future.
        (lambda s: s + (1 - padding()) * -1e9, False, None),
        (lambda s: s + placeholder(1, STEPS, STEPS, name="mask"), None, None),
        (lambda s: s * band(-1, 0), None, None),  # A score of 0 still gets attention.
    ],
)
def test_a_mask_is_told_by_its_values(mask, causal, window):
    spec = only_spec(lambda: attention(placeholder(STEPS, 16), mask=mask))
    assert (spec.causal, spec.window) == (causal, window)


def test_a_layer_before_unprojected_attention_is_no_block():
    def build():
        x = linear(placeholder(STEPS, 16), 8, "before")
        linear(tf.nn.softmax(tf.matmul(x, x, transpose_b=True)) @ x, 4, "after")

    assert blocks(build) == []


def adapted(x, units, name, activation=tf.identity):
    low = activation(linear(x, 2, f"{name}/a"))
    return linear(x, units, f"{name}/base") + 0.5 * linear(low, units, f"{name}/b")


def test_an_adapter_is_a_block_inside_the_attention_that_it_adapts():
    assert blocks(lambda: attention(placeholder(STEPS, 16), project=adapted)) == [
        ("attn", "Attention · 4 heads of 8"),
        ("attn/q", "Adapter · rank 2"),
    ]


def test_a_side_path_with_an_activation_is_no_adapter():
    assert blocks(lambda: adapted(placeholder(16), 8, "q", tf.nn.relu)) == []


@pytest.mark.parametrize("fused", [False, True])
def test_a_gated_mlp(fused):
    def build():
        x = placeholder(16)
        both = [linear(x, 24, f"mlp/{name}") for name in ("gate", "up") if not fused]
        gate, up = both or tf.split(linear(x, 48, "mlp/both"), 2, -1)
        linear(up * (gate * tf.sigmoid(gate)), 16, "mlp/down")

    assert blocks(build) == [("mlp", "Gated MLP · 24 hidden · swish")]


def test_swish_and_squeeze_and_excitation_are_no_gated_mlps():
    def build():
        x = linear(placeholder(16), 24, "first")
        x = linear(x * tf.sigmoid(x), 24, "second")
        linear(x * tf.sigmoid(linear(x, 24, "excite")), 8, "third")

    assert blocks(build) == []


def test_experts_have_their_number_and_how_many_are_used():
    def build():
        x = placeholder(16)
        shares, chosen = tf.nn.top_k(tf.nn.softmax(linear(x, 5, "moe/router")), 2)
        kernels = tf.gather(v1.get_variable("moe/experts/kernel", [5, 16, 16]), chosen)
        results = tf.einsum("bd,bkde->bke", x, kernels)
        dense(x + tf.reduce_sum(results * shares[..., None], 1), 3, "head")

    assert blocks(build) == [("moe", "Experts · top 2 of 5")]


def test_a_greedy_decoder_has_no_experts():
    def build():
        state = dense(placeholder(16), 16, "start")
        word = tf.gather(v1.get_variable("words", [9, 4]), tf.argmax(linear(state, 9, "read"), 1))
        dense(dense(tf.concat([word, state], 1), 16, "step", tf.tanh), 3, "head")

    assert blocks(build) == []


@pytest.mark.parametrize(
    ("function", "word"),
    [
        (lambda x: 0.5 * x * (1 + tf.math.erf(x / 2**0.5)), "gelu"),
        (lambda x: 0.5 * x * (1 + tf.tanh(0.7979 * (x + 0.044715 * x**3))), "gelu"),
        (lambda x: 0.5 * x * (1 + tf.tanh(0.7979 * (x + 0.044715 * x * x * x))), "gelu"),
        (lambda x: 0.5 * x * (1 + tf.tanh(0.7979 * x * (1 + 0.044715 * x * x))), "gelu"),
        (lambda x: x * tf.sigmoid(1.702 * x), "quick gelu"),
        (lambda x: x * tf.sigmoid(x), "swish"),
        (lambda x: x * tf.tanh(tf.nn.softplus(x)), "mish"),
    ],
)
def test_an_activation_that_is_written_out_belongs_to_its_layer(function, word):
    analysis = analysed(lambda: dense(function(dense(placeholder(4), 8, "up")), 2, "down"))
    assert forms(analysis)["up"] == f"Dense 8 · {word}"


def test_a_difference_names_only_what_both_state():
    before = BlockSpec(BlockKind.ATTENTION, 32, 32, 128, causal=True, rotary_base=10_000)

    def text(*sizes, **settings):
        return block_change_text(before, BlockSpec(BlockKind.ATTENTION, *sizes, **settings))

    assert text(32, 8, 128) == "32 → 8 key-value heads"
    assert text(16, 16, 256) == "32 → 16 heads, head size 128 → 256"
    assert text(causal=False, rotary_base=500_000) == (
        "causal mask removed, rotary base 10,000 → 500,000"
    )
    assert text() == ""


def test_a_product_without_an_equation_has_its_summed_axis_told_by_its_length(tmp_path):
    x, layers = keras.Input([STEPS, 16]), keras.layers
    q, k, v = (layers.Dense(8)(x) for _ in "qkv")
    mixed = layers.Dot((2, 1))([layers.Softmax()(layers.Dot(2)([q, k])), v])
    (tmp_path / "model.json").write_text(keras.Model(x, mixed).to_json())
    (block,) = sv.load(tmp_path / "model.json").to_dict()["blocks"]
    assert block["form"] == "Attention · 1 head of 8"
