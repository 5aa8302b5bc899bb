"""An edit to a modern model is one line, in its author's words."""

from functools import partial

import pytest

import tb_structview as sv
from tests.importers.onnx.building import graph, linear, model_bytes, value
from tests.live.torch_models import Function, changes

torch = pytest.importorskip("torch")
nn, functional = torch.nn, torch.nn.functional


class Adapted(nn.Module):
    def __init__(self, base, rank, scale=2.0, dropout=0.1):
        super().__init__()
        self.base, self.scale, self.dropout = base, scale, nn.Dropout(dropout)
        self.down = nn.Linear(base.in_features, rank, bias=False)
        self.up = nn.Linear(rank, base.out_features, bias=False)

    def forward(self, x):
        return self.base(x) + self.up(self.down(self.dropout(x))) * self.scale


class Attention(nn.Module):
    def __init__(self, width, heads, kv_heads, dropout):
        super().__init__()
        self.size, self.dropout = width // heads, nn.Dropout(dropout)
        self.q_proj, self.o_proj = (nn.Linear(width, width, bias=False) for _ in "qo")
        self.k_proj, self.v_proj = (
            nn.Linear(width, kv_heads * self.size, bias=False) for _ in "kv"
        )

    def forward(self, x):
        projected = (layer(x) for layer in (self.q_proj, self.k_proj, self.v_proj))
        q, k, v = (y.view(*x.shape[:2], -1, self.size).transpose(1, 2) for y in projected)
        y = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        return self.dropout(self.o_proj(y.transpose(1, 2).flatten(2)))


class Layer(nn.Module):
    def __init__(self, width, *settings):
        super().__init__()
        self.norm, self.self_attn = nn.LayerNorm(width), Attention(width, *settings)

    def forward(self, x):
        return x + self.self_attn(self.norm(x))


def traced(
    words=50,
    heads=4,
    kv_heads=4,
    dropout=0.1,
    depth=3,
    rank=None,
    dtype=torch.float32,
    targets=("q_proj", "v_proj"),
):
    model = nn.Sequential()
    model.embed = nn.Embedding(words, 32)
    model.layers = nn.Sequential(*(Layer(32, heads, kv_heads, dropout) for _ in range(depth)))
    model.head = nn.Linear(32, words)
    model.requires_grad_(not rank)
    for attention in (layer.self_attn for layer in model.layers) if rank else ():
        for name in targets:
            setattr(attention, name, Adapted(getattr(attention, name), rank))
    return sv.trace(model.to(dtype), torch.ones(2, 5, dtype=torch.long))


@pytest.fixture(scope="module")
def base():
    return traced()


@pytest.mark.parametrize(
    ("edit", "messages"),
    [
        ({"kv_heads": 2}, ["self_attn: 4 → 2 key-value heads in 3 layers"]),
        ({"heads": 2, "kv_heads": 2}, ["self_attn: 4 → 2 heads, head size 8 → 16 in 3 layers"]),
        ({"rank": 4}, ["adapters of rank 4 added to q_proj and v_proj; trainable 15,730 → 1,536"]),
        ({"dtype": torch.bfloat16}, ["float32 → bfloat16"]),
        ({"words": 2000}, ["embed: vocabulary 50 → 2,000"]),
        ({"depth": 4}, ["layers.3 added after layers.2"]),
        (
            {"kv_heads": 2, "dropout": 0.3},
            [
                "self_attn: 4 → 2 key-value heads in 3 layers",
                "dropout after layers.{0…2}.self_attn.o_proj: rate 0.1 → 0.3",
            ],
        ),
    ],
)
def test_an_edit_is_one_line(base, edit, messages):
    changes = sv.diff(base, traced(**edit)).to_dict()["changes"]
    assert [change["message"] for change in changes if change["part"] == "model"] == messages


def test_adapters_on_another_projection_are_no_swap_of_names():
    found = sv.diff(traced(rank=4), traced(rank=4, targets=("q_proj", "k_proj"))).to_dict()
    assert [change["message"] for change in found["changes"]] == [
        "adapters of rank 4 added to k_proj",
        "adapters of rank 4 removed from v_proj",
    ]


def test_ops_that_two_blocks_gained_through_one_mask_are_told_for_both():
    def model(masked):
        def forward(self, x):
            mask = x.sum(-1, keepdim=True) > 0
            for block in self.blocks:
                x = block.out(block.fc(x) * mask if masked else block.fc(x))
            return x

        blocks = (nn.ModuleDict({"fc": nn.Linear(4, 4), "out": nn.Linear(4, 4)}) for _ in "ab")
        return Function(forward, blocks=nn.ModuleList(blocks))

    (message,) = changes(model(False), model(True), torch.ones(2, 4))
    assert "blocks.0.fc" in message and "blocks.1.fc" in message


def test_a_window_that_is_lifted_is_told_as_that():
    def attending(window):
        def forward(self, x):
            q, k, v = (y.view(2, 6, 2, 4).transpose(1, 2) for y in self.qkv(x).chunk(3, -1))
            mask = torch.ones(6, 6, dtype=torch.bool).tril().triu(1 - window) if window else None
            y = functional.scaled_dot_product_attention(q, k, v, mask, is_causal=not window)
            return self.out(y.transpose(1, 2).flatten(2))

        return Function(forward, qkv=nn.Linear(8, 24), out=nn.Linear(8, 8))

    (message,) = changes(attending(3), attending(None), torch.ones(2, 6, 8))
    assert message.endswith("window 3 → the whole sequence")


def adapted(**settings):
    model = nn.Sequential()
    model.fc, model.out = nn.Linear(4, 8), Adapted(nn.Linear(8, 8), 2, **settings)
    return model


@pytest.mark.parametrize(
    ("edit", "message"),
    [({"scale": 4.0}, "adapter scale 2 → 4"), ({"dropout": 0.2}, "adapter dropout 0.1 → 0.2")],
)
def test_an_adapters_setting_is_told_of_the_adapted_layer(edit, message):
    before, after = (sv.trace(model, torch.ones(2, 4)) for model in (adapted(), adapted(**edit)))
    assert [c["message"] for c in sv.diff(before, after).to_dict()["changes"]] == [
        f"out: {message}"
    ]


def test_an_export_without_the_adapter_lacks_only_that(tmp_path):
    (first, weights), (second, more) = linear("fc", "x", 4, 8), linear("out", "fc", 8, 8)
    body = graph(first + second, [value("x", [2, 4])], "out", weights + more)
    (tmp_path / "merged.onnx").write_bytes(model_bytes(body))
    model = adapted()
    model.fc.requires_grad_(False)
    found = sv.diff(sv.trace(model, torch.ones(2, 4)), tmp_path / "merged.onnx").to_dict()
    assert [(c["kind"], c["layers_a"]) for c in found["changes"]] == [
        ("removed", ["out.down", "out.up"])
    ]
    assert found["parameters_text"] == "Parameters: 144 → 112 (-32)"  # ONNX has no frozen weights.


def test_an_adapter_is_not_paired_with_the_arithmetic_of_an_activation():
    class Gelu(nn.Module):
        def forward(self, x):
            return 0.5 * x * (1.0 + torch.tanh(0.7978845608 * (x + 0.044715 * x.pow(3.0))))

    def mlp(wrap):
        model = nn.Sequential()
        model.first, model.fc = nn.Linear(4, 4), wrap(nn.Linear(4, 8))
        model.act, model.out = Gelu(), wrap(nn.Linear(8, 4))
        return sv.trace(model, torch.ones(2, 4))

    found = sv.diff(mlp(lambda layer: layer), mlp(lambda layer: Adapted(layer, 2))).to_dict()
    (change,) = found["changes"]
    assert change["message"].startswith("adapters of rank 2 added to fc and out")


def test_a_layer_under_autocast_is_not_said_to_become_itself():
    model, x = nn.Sequential(nn.Linear(4, 8)), torch.ones(2, 4)
    plain = sv.trace(model, x)
    model.forward = lambda x: torch.autocast("cpu")(model[0])(x).float()
    found = sv.diff(plain, sv.trace(model, x))
    assert found.verdict == "different" and "Dense 8 → Dense 8" not in str(found)


def test_adapters_in_only_some_blocks_are_told_with_those_blocks():
    x, model = torch.ones(2, 5, 32), nn.Sequential()
    model.layers = nn.Sequential(*(Layer(32, 4, 4, 0.1) for _ in range(3)))
    plain = sv.trace(model, x)
    for layer in model.layers[1:]:
        layer.self_attn.q_proj = Adapted(layer.self_attn.q_proj, 4)
    (change,) = sv.diff(plain, sv.trace(model, x)).to_dict()["changes"]
    assert "added to layers.1.self_attn.q_proj and layers.2.self_attn.q_proj;" in change["message"]


def edit_texts(before, after, x):
    changes = sv.diff(sv.trace(before, x), sv.trace(after, x)).to_dict()["changes"]
    return [f"{change['message']} ({change['detail']})" for change in changes]


def test_a_stage_counts_its_first_block_though_that_differs():
    def stage(depth):
        sizes = [(4, 8)] + [(8, 8)] * (depth - 1)
        blocks = (
            nn.Sequential(nn.Linear(a, b), nn.LayerNorm(b), nn.Linear(b, b)) for a, b in sizes
        )
        return nn.Sequential(*blocks)

    (text,) = edit_texts(stage(3), stage(5), torch.ones(2, 4))
    assert "3 → 5 blocks" in text


def test_norms_of_several_widths_are_replaced_without_one_width():
    def model(norm):
        first = [nn.Conv1d(4, 8, 1), norm(8), nn.ReLU()]
        return nn.Sequential(*first, nn.Conv1d(8, 16, 1), norm(16), nn.ReLU())

    (text,) = edit_texts(
        model(nn.BatchNorm1d), model(partial(nn.GroupNorm, 2)), torch.ones(2, 4, 3)
    )
    assert text.endswith("BatchNorm → GroupNorm ()")


def test_layers_that_are_added_all_along_name_no_one_neighbour():
    def model(scaled):
        def forward(self, x):
            for block in self.blocks:
                x = x + (block.scale(block.fc(x)) if scaled else block.fc(x))
            return x

        parts = ({"fc": nn.Linear(4, 4), "scale": nn.LayerNorm(4)} for _ in "abc")
        return Function(forward, blocks=nn.ModuleList(map(nn.ModuleDict, parts)))

    assert "after" not in "".join(edit_texts(model(False), model(True), torch.ones(2, 4)))


def test_an_upsampling_is_part_of_what_replaces_a_transposed_convolution():
    before = nn.Sequential(nn.Conv2d(3, 4, 1), nn.ConvTranspose2d(4, 2, 2, 2))
    after = nn.Sequential(before[0], nn.Sequential(nn.Upsample(scale_factor=2), nn.Conv2d(4, 2, 1)))
    (text,) = edit_texts(before, after, torch.ones(2, 3, 4, 4))
    assert "Conv 1×1, 2 with upsample" in text


def test_a_block_that_takes_a_layers_number_does_not_wrap_it():
    layers = [nn.Linear(8, 16), nn.ReLU(), nn.Linear(16, 4)]
    first = nn.Sequential(nn.Linear(8, 8), nn.ReLU())
    found = changes(nn.Sequential(*layers), nn.Sequential(first, *layers), torch.ones(2, 8))
    assert found == ["0.0 added before 1"]


def test_a_head_in_place_of_a_norms_second_use_shares_nothing():
    def model(last):
        modules = {"fc": nn.Linear(8, 8), "norm": nn.LayerNorm(8), "head": nn.Linear(8, 3)}
        return Function(lambda self, x: getattr(self, last)(self.fc(self.norm(x))), **modules)

    assert "shared" not in "".join(changes(model("norm"), model("head"), torch.ones(2, 8)))
