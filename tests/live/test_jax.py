"""JAX models, with the libraries' own counts and PyTorch's captures as the truth."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tb_structview as sv
from tb_structview._importers.graph_defs import import_graph_def
from tb_structview._live.payloads import payload_of

jax = pytest.importorskip("jax")
nn = pytest.importorskip("flax.linen")
nnx = pytest.importorskip("flax.nnx")
eqx = pytest.importorskip("equinox")
jnp = jax.numpy


def floats(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.float32)


def tokens(*shape):
    return jax.ShapeDtypeStruct(shape, jnp.int32)


def forms(structure):
    return {layer["name"]: layer["form"] for layer in structure.to_dict()["layers"]}


def messages(a, b):
    return [change["message"] for change in sv.diff(a, b).to_dict()["changes"]]


class Block(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x, mask):
        x += nn.MultiHeadDotProductAttention(4, name="attn")(nn.RMSNorm(name="norm")(x), mask=mask)
        hidden = nn.gelu(nn.Dense(2 * self.width, name="up")(x))
        return x + nn.Dense(self.width, name="down")(hidden), None


class Scanned(nn.Module):
    depth: int = 3
    width: int = 16

    @nn.compact
    def __call__(self, ids):
        options = {"variable_axes": {"params": 0}, "split_rngs": {"params": True}}
        blocks = nn.scan(nn.remat(Block), in_axes=nn.broadcast, length=self.depth, **options)
        words = nn.Embed(30, self.width, name="words")
        x, _ = blocks(self.width, name="h")(words(ids), nn.make_causal_mask(ids))
        return {"logits": words.attend(x)}


@pytest.fixture(scope="module")
def scanned():
    return sv.trace(Scanned(), tokens(2, 6))


def test_a_scan_over_stacked_weights_is_a_repeat(scanned):
    found = scanned.to_dict()
    assert found["loops"] == [{"name": "h", "trips": 3}]
    assert [(r["count"], r["shared_weights"]) for r in found["repeats"]] == [(3, False)]
    assert [b["form"] for b in found["blocks"]] == ["Attention · 4 heads of 4 · causal"]
    assert (forms(scanned)["h/norm"], forms(scanned)["h/up"]) == ("RMSNorm 16", "Dense 32 · gelu")
    assert found["parameters"] == 30 * 16 + 3 * (16 + 4 * 17 * 16 + 17 * 32 + 33 * 16)
    assert found["flops"] == 2 * 12 * (30 * 16 + 3 * (4 * 16 * 16 + 2 * 6 * 16 + 2 * 16 * 32))
    assert [output["name"] for output in found["outputs"]] == ["logits"]


def test_the_batch_size_is_no_part_of_the_model_but_the_depth_is(scanned):
    assert sv.trace(Scanned(), tokens(1, 6)).fingerprint == scanned.fingerprint
    assert sv.trace(Scanned(depth=4), tokens(2, 6)).fingerprint != scanned.fingerprint


def test_weights_that_no_machine_could_hold_are_counted():
    assert sv.trace(nn.Dense(2**22), floats(2, 2**22)).to_dict()["parameters"] == 2**44 + 2**22


def test_the_logged_file_has_no_private_data_and_is_read_without_jax(tmp_path):
    secret = np.float32([0.8125, 0.6875])

    def model(params, x):
        return jnp.tanh(x @ params["w"] + secret)

    params = {"w": np.full((3, 2), 0.4375, np.float32)}
    sv.log_graph(model, tmp_path, params, floats(4, 3))
    stored = next(tmp_path.iterdir()).read_bytes()
    private = [b"8125", b"4375", secret.tobytes(), str(Path(__file__).parent).encode()]
    assert not [text for text in private if text in stored]
    script = (
        "import sys; sys.modules['jax'] = None; import tb_structview as sv; "
        "print(sv.load(sys.argv[1]).fingerprint)"
    )
    read = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert read.strip() == sv.trace(model, params, floats(4, 3)).fingerprint


class Tower(nnx.Module):
    def __init__(self, rngs, momentum):
        self.fc = nnx.Linear(4, 4, rngs=rngs)
        self.norm = nnx.BatchNorm(4, momentum=momentum, rngs=rngs)

    def __call__(self, x):
        return self.norm(self.fc(x))


class Towers(nnx.Module):
    def __init__(self, rate=0.25, momentum=0.9):
        rngs = nnx.Rngs(0)
        self.towers = nnx.List([Tower(rngs, momentum) for _ in range(2)])
        self.drop = nnx.Dropout(rate, rngs=rngs)

    def __call__(self, x):
        for tower in self.towers:
            x = nnx.remat(lambda t, h: t(h))(tower, x)
        return self.drop(x)


def test_a_module_is_left_as_it_was_and_each_op_knows_its_module_and_line():
    model, call = Towers(), Tower.__call__
    graph = import_graph_def(payload_of(model, [floats(3, 4)], training=True))
    assert Tower.__call__ is call and not model.drop.deterministic
    assert model.drop.rngs.count[...] == 0 and not model.towers[0].norm.mean[...].any()
    products = [op for op, op_type in enumerate(graph.types) if op_type == "dot_general"]
    assert [graph.names[op] for op in products] == ["towers/0/fc/matmul", "towers/1/fc/matmul"]
    assert graph.module_classes["towers/1"] == "Tower"
    file, line = graph.source_lines[products[1]]
    assert (Path(file).name, line) == ("test_jax.py", call.__code__.co_firstlineno + 1)


@pytest.mark.parametrize("edit", [{"rate": 0.5}, {"momentum": 0.5}])
def test_an_edit_that_shows_only_in_training_is_seen(edit):
    a, b = (
        sv.trace(nnx.eval_shape(lambda o=options: Towers(**o)), floats(3, 4))
        for options in ({}, edit)
    )
    assert sv.diff(a, b).to_dict()["verdict"] == "different"


class Reader(eqx.Module):
    cell: eqx.nn.GRUCell
    norm: eqx.nn.LayerNorm

    def __call__(self, steps):
        return self.norm(jax.lax.scan(lambda h, x: (self.cell(x, h), None), jnp.zeros(5), steps)[0])


def test_a_loop_over_the_first_axis_counts_each_trip():
    model = eqx.filter_eval_shape(
        lambda: Reader(eqx.nn.GRUCell(3, 5, key=jax.random.key(0)), eqx.nn.LayerNorm(5))
    )
    found = sv.trace(model, floats(7, 3))
    assert forms(found) == {"cell": "GRU 5", "norm": "LayerNorm 5"}
    assert (found.to_dict()["flops"], found.to_dict()["repeats"]) == (2 * 7 * 15 * (3 + 5), [])


def test_while_and_cond_are_frames_whose_insides_are_compared():
    def traced(bound=9, on_true=jnp.tanh):
        def model(params, x):
            x = jax.lax.while_loop(lambda h: h.max() < bound, lambda h: h @ params["w"], x)
            return jax.lax.cond(x.min() > 0, on_true, jnp.sin, x)

        return sv.trace(model, {"w": floats(3, 3)}, floats(2, 3))

    assert traced().to_dict()["loops"] == [{"name": "while", "trips": None}]
    assert len(messages(traced(), traced(bound=8))) == 1
    assert len(messages(traced(), traced(on_true=jax.nn.relu))) == 1


def test_grouped_attention_is_read_however_einsum_orders_it():
    def model(p, x):
        q, k, v = (jnp.einsum("btd,dhe->bthe", x, p[name]["w"]) for name in "qkv")
        scores = jnp.einsum("btkge,bske->btkgs", q.reshape(len(x), 5, 2, 3, 4), k)
        return jnp.einsum("btkgs,bske->btkge", jax.nn.softmax(scores), v)

    params = {
        name: {"w": floats(8, heads, 4)} for name, heads in zip("qkv", (6, 2, 2), strict=True)
    }
    (block,) = sv.trace(model, params, floats(7, 5, 8)).to_dict()["blocks"]
    assert block["form"] == "Attention · 6 heads of 4 · 2 key-value heads"


@pytest.mark.parametrize(
    "pair",
    [
        (lambda x: jax.nn.softmax(x, 1), lambda x: jax.nn.softmax(x, 2)),
        (lambda x: jax.nn.standardize(x, 1), lambda x: jax.nn.standardize(x, 2)),
        (lambda x: x.sum(1)[:, None] / 4, lambda x: x.sum(1)[..., None] / 4),
        (lambda x: x.sum(1) / 4, lambda x: x.sum(1) / 5),
        (jax.nn.gelu, lambda x: jax.nn.gelu(x, approximate=False)),
        (jax.nn.leaky_relu, lambda x: jax.nn.leaky_relu(x, 0.2)),
        (jax.nn.silu, lambda x: x * jax.nn.sigmoid(x.astype(jnp.bfloat16))),
    ],
)
def test_fusing_loses_no_difference(pair):
    a, b = (sv.trace(lambda _, x, f=f: f(x), {}, floats(3, 4, 4)) for f in pair)
    assert sv.diff(a, b).to_dict()["verdict"] == "different"


class Cnn(nn.Module):
    stride: int = 2
    epsilon: float = 1e-5
    exact_gelu: bool = True

    @nn.compact
    def __call__(self, x, train):
        x = nn.Conv(8, (3, 3), padding=1)(x)
        x = nn.max_pool(nn.relu(nn.BatchNorm(not train)(x)), (2, 2), (2, 2))
        x = nn.Conv(8, (3, 3), self.stride, padding=1, use_bias=False)(x)
        x = nn.silu(nn.GroupNorm(2, epsilon=1e-5)(x)).mean((1, 2))
        x = nn.gelu(nn.LayerNorm(self.epsilon)(nn.Dense(6)(x)), not self.exact_gelu)
        return nn.log_softmax(nn.Dense(3)(nn.Dropout(0.1, deterministic=not train)(x)))


@pytest.fixture(scope="module")
def original():
    torch = pytest.importorskip("torch")
    t = torch.nn
    model = t.Sequential(
        *(t.Conv2d(3, 8, 3, padding=1), t.BatchNorm2d(8), t.ReLU(), t.MaxPool2d(2)),
        *(t.Conv2d(8, 8, 3, 2, 1, bias=False), t.GroupNorm(2, 8), t.SiLU()),
        *(t.AdaptiveAvgPool2d(1), t.Flatten(), t.Linear(8, 6), t.LayerNorm(6), t.GELU()),
        *(t.Dropout(0.1), t.Linear(6, 3), t.LogSoftmax(-1)),
    )
    return sv.trace(model, torch.zeros(2, 3, 12, 12))


@pytest.mark.parametrize("slip", [{}, {"stride": 1}, {"epsilon": 1e-6}, {"exact_gelu": False}])
def test_a_port_from_pytorch_has_the_same_layers_unless_it_slips(original, slip):
    port = sv.trace(Cnn(**slip), floats(2, 12, 12, 3))
    assert sv.diff(original, port).to_dict()["same_layers"] is (not slip)


def test_a_module_may_be_a_functions_first_argument_or_own_the_method():
    mlp = eqx.filter_eval_shape(eqx.nn.MLP, 5, 2, 8, 1, key=jax.random.key(0))
    batched = sv.trace(lambda model, x: jax.vmap(model)(x), mlp, np.zeros((3, 5)))
    assert forms(batched) == {"layers/0": "Dense 8 · relu", "layers/1": "Dense 2"}
    assert forms(sv.trace(eqx.filter_jit(mlp), floats(5))) == forms(batched)
    assert batched.to_dict()["cost"]["batch"] == 3
    assert sv.trace(mlp, floats(5)).to_dict()["cost"]["batch"] is None
    assert list(forms(sv.trace(nn.Embed(9, 4).attend, floats(2, 4))).values()) == ["Dense 9"]
    with pytest.raises(sv.GraphError, match="hides its module's weights"):
        sv.trace(jax.vmap(mlp), floats(3, 5))


def test_errors_say_what_is_wrong():
    with pytest.raises(sv.GraphError, match="Dense: pass example inputs"):
        sv.trace(nn.Dense(3))
    with pytest.raises(sv.GraphError, match="after the function's parameters"):
        sv.trace(jnp.tanh, floats(2))
    with pytest.raises(sv.GraphError, match=r"raised TypeError on float32\[2, 4\]"):
        sv.trace(lambda w, x: x @ w, floats(3, 3), floats(2, 4))


def test_a_damaged_recording_is_refused():
    payload = payload_of(nn.Dense(3), [floats(2, 4)])
    (product,) = (node for node in payload.content.node if node.op == "dot_general")
    record = json.loads(product.attr["_structview_v1_record"].s)
    del record["arguments"]["equation"]
    product.attr["_structview_v1_record"].s = json.dumps(record).encode()
    with pytest.raises(sv.GraphError, match="damaged recording"):
        import_graph_def(payload)
