"""Attention whose lengths alone would mislead."""

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import tb_structview as sv
from tests.live.torch_models import Function


def forms(model, steps=4):
    blocks = sv.trace(model, torch.randn(2, steps, 8)).to_dict()["blocks"]
    return [block["form"] for block in blocks if block["kind"] == "attention"]


def attending(attend):
    """Two heads of 4. `attend` takes and gives (batch, heads, steps, 4)."""

    def forward(self, x):
        mixed = attend(*self.qkv(x).unflatten(-1, (3, 2, 4)).permute(2, 0, 3, 1, 4))
        return self.out(mixed.transpose(1, 2).flatten(2))

    return Function(forward, qkv=nn.Linear(8, 24), out=nn.Linear(8, 8))


def flipped(x):
    return x.transpose(-1, -2)


def written_out(scores, axis):
    powers = scores.exp()
    return powers / powers.sum(axis, keepdim=True)


@pytest.mark.parametrize("softmax", [torch.softmax, written_out])
@pytest.mark.parametrize(
    ("axis", "mix", "expected"),
    [
        (-1, lambda a, v: a @ v, ["Attention · 2 heads of 4 · causal"]),
        (-1, lambda a, v: flipped(flipped(v) @ flipped(a)), ["Attention · 2 heads of 4 · causal"]),
        (-2, lambda a, v: a @ v, []),
        (1, lambda a, v: a @ v, []),
        (-1, lambda a, v: flipped(a) @ v, []),
        (-1, lambda a, v: torch.einsum("bhkq,bhkd->bhqd", a, v), []),
        (-2, lambda a, v: flipped(a) @ v, ["Attention · 2 heads of 4"]),  # It sees the future.
    ],
)
def test_the_softmax_must_run_over_the_keys(softmax, axis, mix, expected):
    def attend(q, k, v):
        scores = (q @ flipped(k)).masked_fill(torch.ones(4, 4).tril() == 0, -1e9)
        return mix(softmax(scores, axis), v)

    assert forms(attending(attend)) == expected


@pytest.mark.parametrize("steps", [2, 4, 8])
@pytest.mark.parametrize(
    "attend",
    [lambda q, k, v: (q @ flipped(k)).softmax(-1) @ v, F.scaled_dot_product_attention],
)
def test_attention_between_channels_has_no_heads_the_size_of_its_sequence(attend, steps):
    model = attending(lambda *qkv: flipped(attend(*map(flipped, qkv))))
    assert forms(model, steps) == ["Attention"]


@pytest.mark.parametrize(
    "rotate",
    [
        lambda x: torch.cat([x[..., :4] * 2, x[..., 4:]], -1),
        lambda x: torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (2, 2))) * 1j).flatten(
            3
        ),
    ],
)
def test_heads_are_followed_through_empty_slices_and_complex_numbers(rotate):
    model = attending(lambda q, k, v: F.scaled_dot_product_attention(rotate(q), rotate(k), v))
    assert forms(model) == ["Attention · 2 heads of 4"]


def test_a_kernel_may_have_an_axis_of_heads():
    def forward(self, x):
        q, k, v = (torch.einsum("bih,hnd->ibnd", x, w) for w in (self.q, self.k, self.v))
        weights = torch.einsum("ibnd,jbnd->bnij", q, k).softmax(3)
        return torch.einsum("bnij,jbnd->ibnd", weights, v)

    kernels = {name: nn.Parameter(torch.ones(8, 2, 4)) for name in "qkv"}
    assert forms(Function(forward, **kernels)) == ["Attention · 2 heads of 4"]


@pytest.mark.parametrize(
    "queries",
    [
        lambda m, x: x.flatten(0, 1)[m.other(x)[..., 0].flatten().argsort()].view(x.shape),
        lambda m, x: m.other(x[:, ::2]) + x[:, 1::2],
    ],
    ids=["routed", "pooled"],
)
def test_queries_that_are_taken_from_the_keys_sequence_make_no_cross_attention(queries):
    def forward(self, x):
        return F.scaled_dot_product_attention(self.q(queries(self, x)), self.k(x), self.v(x))

    model = Function(forward, **{name: nn.Linear(8, 8) for name in ("other", "q", "k", "v")})
    assert forms(model) == ["Attention · 1 head of 8"]
