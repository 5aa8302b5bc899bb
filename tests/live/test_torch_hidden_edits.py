"""Edits that one forward pass could miss. Each must show, or be named under `unseen`."""

import random
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import tb_structview as sv
from tests.live.torch_models import dense, rows


def remembering(factor):
    def forward(self, x):
        hidden = self.fc(x) if self.last is None else self.fc(x) + self.last
        self.last = hidden * factor
        return hidden

    return dense(forward, last=None)


def with_cache_object(factor):
    def forward(self, x):
        hidden = self.fc(x) + self.cache.mean
        self.cache.mean = hidden.mean(0) * factor
        return hidden

    return dense(forward, cache=SimpleNamespace(mean=torch.zeros(4)))


def clipping(limit):
    def forward(self, x):
        self.fc.weight.data = self.fc.weight.data.clamp(-limit, limit)
        return self.fc(x)

    return dense(forward)


def masked(bias):
    mask = torch.zeros(4, 400)
    mask[:, 200:], mask[0, 3] = -1e9, bias / 1000
    return dense(lambda m, x: m.fc(x)[..., None] + m.mask, mask=mask)


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


def keyed(*keys):
    return dense(lambda m, x: dict(zip(keys, (m.fc(x).relu(), m.fc(x).tanh()), strict=True)))


def distributed(n):
    family = torch.distributions.Normal if n == 2 else torch.distributions.Laplace
    return dense(lambda m, x: family(m.fc(x), x.exp(), validate_args=False))


SEEN = {
    "state that starts as None": remembering,
    "state in an object": with_cache_object,
    "weight's data": clipping,
    "one value of a mask": masked,
    "slots": lambda n: dense(lambda m, x: (x + 1, Slotted(m.fc(x) * n))),
    "keys": lambda n: keyed("mean", "scale") if n == 2 else keyed("scale", "mean"),
    "distribution": distributed,
    "power of the batch": lambda n: dense(lambda m, x: m.fc(x) / len(x) ** (n / 2 - 0.5)),
    "offset of the batch": lambda n: dense(lambda m, x: m.fc(x) / (len(x) + n - 1)),
    "integer product": lambda n: dense(lambda m, x: (m.fc(x) > 0) * (2 if n == 2 else 2.0)),
}


@pytest.mark.parametrize("make", SEEN.values(), ids=SEEN)
def test_the_edit_shows(make):
    first, again, edited = (sv.trace(make(n), rows(batch)) for n, batch in [(2, 3), (2, 5), (3, 3)])
    assert first.fingerprint == again.fingerprint
    assert sv.diff(first, edited).verdict == "different"


def counting(self, x):
    self.step += 1
    return self.fc(x) * (self.step > 1000)


def appending(self, x):
    self.seen.append(x.mean(0))
    return self.fc(x) + sum(self.seen)


def through_numpy(self, x):
    hidden = self.fc(x)
    hidden.numpy()[:] *= 2
    return hidden


def skipping(draw):
    return lambda m, x: x + 1 if m.training and draw() < 0.1 else m.fc(x)


UNSEEN = {
    "branch": ("Python would choose", lambda m, x: m.fc(x) if x.abs().sum() > 0 else -x),
    "item": ("Python would choose", lambda m, x: m.fc(x) / (2 * x.max().item())),
    "weight": ("Python would choose", lambda m, x: m.fc(x) * m.fc.bias.tolist()[0]),
    "numpy": ("Python would choose", through_numpy),
    "chance": ("Python would choose", skipping(lambda: torch.rand(()))),
    "Python's chance": ("random numbers", skipping(random.random)),
    "NumPy's chance": ("random numbers", skipping(np.random.rand)),
    "counter": ("other calls", counting),
    "list": ("other calls", appending),
    "buffer": ("values of buffers", lambda m, x: m.fc(x - m.mean)),
    "batch": ("batch size", lambda m, x: m.fc(x) / (len(x) ** 2 + 1)),
}


@pytest.mark.parametrize(("words", "forward"), UNSEEN.values(), ids=UNSEEN)
def test_what_could_hide_an_edit_is_said(words, forward):
    models = (dense(forward, buffers={"mean": torch.rand(4)}, step=0, seen=[]) for _ in "ab")
    first, again = (sv.trace(model, rows()) for model in models)
    (gap,) = sv.diff(first, again).to_dict()["unseen"]
    assert words in gap["what"]
    assert first.fingerprint == again.fingerprint  # No value of an input or weight is stored.
    assert sv.diff(first.to_dict(), again, strict=True).verdict == "undecided"


def noting(self, x):
    self.rows, self.kept = len(x), self.fc(x)
    return self.kept.relu()


REWRITES = {
    "view": (lambda m, x: m.fc(x).view(-1, 2, 2), lambda m, x: m.fc(x).reshape(-1, 2, 2)),
    "last axis": (lambda m, x: m.fc(x).softmax(-1), lambda m, x: F.softmax(m.fc(x), 1)),
    "whole number": (lambda m, x: m.fc(x) * 2, lambda m, x: 2.0 * m.fc(x)),
    "key order": (lambda m, x: {"a": m.fc(x), "b": -x}, lambda m, x: {"b": -x, "a": m.fc(x)}),
    "unread attributes": (lambda m, x: m.fc(x).relu(), noting),
    "statistics": (lambda m, x: m.norm(m.fc(x)),) * 2,
    "a row each": (lambda m, x: m.fc(x) * torch.tensor([[0.5]] * len(x)),) * 2,
}


@pytest.mark.parametrize(("before", "after"), REWRITES.values(), ids=REWRITES)
def test_a_rewrite_is_proved_the_same(before, after):
    a, b = (
        sv.trace(dense(forward, norm=nn.BatchNorm1d(4)), rows(batch))
        for forward, batch in [(before, 3), (after, 20)]
    )
    assert a.fingerprint == b.fingerprint
    assert sv.diff(a, b, strict=True).same_model


def test_weights_that_share_their_data_are_tied():
    by_data, plainly = (dense(lambda m, x: m.last(m.fc(x)), last=nn.Linear(4, 4)) for _ in "ab")
    by_data.last.weight.data, plainly.last.weight = by_data.fc.weight.data, plainly.fc.weight
    found, expected = (sv.trace(model, rows()).to_dict() for model in (by_data, plainly))
    assert found == expected and not found["findings"]


def test_an_embedding_with_a_largest_norm_is_an_embedding():
    a, b = (sv.trace(nn.Embedding(5, 4, max_norm=n), torch.tensor([1, 2])) for n in (1.0, 2.0))
    assert [layer["kind"] for layer in a.to_dict()["layers"]] == ["embedding"]
    (change,) = sv.diff(a, b).to_dict()["changes"]
    assert "max_norm" in change["message"].replace(" ", "_") and change["part"] == "model"


@pytest.mark.parametrize("limit", [None, 2.0])
def test_embeddings_with_other_largest_norms_are_not_the_same_layers(limit):
    a, b = (sv.trace(nn.Embedding(5, 4, max_norm=n), torch.tensor([1, 2])) for n in (1.0, limit))
    assert not sv.diff(a, b).same_layers


def test_the_cast_that_a_device_needs_for_counting_is_no_part_of_the_model():
    def counts(dtype):
        model = dense(lambda m, x: m.fc(x).argmax(1).to(dtype).histc(4, 0, 3).long())
        return sv.trace(model, rows()).fingerprint

    assert counts(torch.float32) == counts(torch.float64)


def test_an_object_that_holds_state_is_left_as_it_was():
    model = with_cache_object(2)
    sv.trace(model, rows())
    assert not model.cache.mean.any()


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
def test_arrays_objects_and_generators_are_left_as_they_were(make):
    def forward(self, x):
        self.counts += 1
        self.state.step += 1
        self.state.history.append(self.generator.random())
        return self.fc(x)

    state = SimpleNamespace(step=0, history=[])
    members = {"counts": np.zeros(3), "fixed": np.broadcast_to(0, 3), "os": random.SystemRandom()}
    model = dense(forward, state=state, generator=make(0), **members)
    gaps = str(sv.trace(model, rows()).to_dict()["unseen"])
    assert not model.counts.any() and state == SimpleNamespace(step=0, history=[])
    assert model.generator.random() == make(0).random()
    assert "random numbers" in gaps and "other calls" in gaps


def writing(write):
    def forward(self, x, factor):
        hidden = self.fc(x)
        write(hidden, factor)
        return hidden + 1

    return lambda factor: dense(lambda m, x: forward(m, x, factor))


def cast_automatically(n):
    def forward(self, x):
        with torch.autocast("cpu", torch.bfloat16, enabled=n == 2):
            hidden = self.fc(x)
        return hidden.float()

    return dense(forward)


def with_add_graph(model, path):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(path) as writer:
        writer.add_graph(model, rows())
    return path


def with_export(model, path):
    torch.export.save(torch.export.export(model, (rows(),)), path.with_suffix(".pt2"))
    return path.with_suffix(".pt2")


THROUGH_OUT = writing(lambda y, n: torch.mul(y.detach(), n, out=y.detach()))
IN_FILES = {
    "add_graph cast": (with_add_graph, writing(lambda y, n: y.float().mul_(n))),
    "add_graph dropout": (with_add_graph, writing(lambda y, n: F.dropout(y, 0.5, False).mul_(n))),
    "add_graph out": (with_add_graph, THROUGH_OUT),
    "export out": (with_export, THROUGH_OUT),
    "export autocast": (with_export, cast_automatically),
    "export keys": (with_export, SEEN["keys"]),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(("save", "make"), IN_FILES.values(), ids=IN_FILES)
def test_the_edit_shows_in_pytorchs_own_files(tmp_path, save, make):
    assert sv.diff(*(save(make(n), tmp_path / str(n)) for n in (2, 3))).verdict == "different"
