"""A live model is captured in training too, and that is kept beside its fingerprint."""

import keras
import pytest
import tf_keras
import torch
from torch.nn import functional as F

import tb_structview as sv
from tests.live.torch_models import changes, dense


def classifier(library=keras, rate=0.2, units=4, noise=None):
    layers = library.layers
    middle = [layers.Dropout(rate)] if rate else []
    middle += [layers.GaussianNoise(noise)] if noise else []
    return library.Sequential([library.Input([8]), layers.Dense(units), *middle, layers.Dense(2)])


def messages(before, after):
    return [
        c["message"] for c in sv.diff(before, after).to_dict()["changes"] if c["part"] == "model"
    ]


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_a_description_guards_dropout(library):
    first = sv.load(classifier(library))
    stored, edited = first.to_dict(), sv.load(classifier(library, 0.9))
    deleted = sv.load(classifier(library, None))
    sv.assert_same_model(stored, classifier(library))
    assert edited.fingerprint == deleted.fingerprint == first.fingerprint
    for before in stored, first:
        (changed,), (removed,) = messages(before, edited), messages(before, deleted)
        assert changed.endswith("dropout 0.2 → 0.9, in training")
        assert removed.endswith("dropout 0.2 removed, in training")
    del stored["other_mode"]  # As the first release wrote it.
    sv.assert_same_model(stored, edited)


def test_dropout_is_listed_beside_another_edit():
    found = messages(classifier(), classifier(rate=0.5, units=6))
    assert len(found) == 2 and "dropout 0.2 → 0.5" in found[1]


def test_any_other_edit_to_training_is_seen(tmp_path):
    sv.log_graph(classifier(noise=0.1), tmp_path)
    assert len(sv.find_graphs(tmp_path)) == 1
    edited = sv.load(classifier(noise=0.3))
    (message,) = messages(tmp_path, edited)
    assert message.endswith("in training")
    assert messages(sv.load(tmp_path).to_dict(), edited)


class Noisy(torch.nn.Module):
    def __init__(self, decay=0.9, noise=0.1, activation=torch.relu, detach=False):
        super().__init__()
        self.first, self.last = torch.nn.Linear(4, 4), torch.nn.Linear(4, 2)
        self.register_buffer("average", torch.zeros(4))
        self.decay, self.noise, self.activation, self.detach = decay, noise, activation, detach

    def forward(self, x):
        hidden = self.activation(self.first(x))
        if self.training:
            self.average.mul_(self.decay).add_(hidden.detach().mean(0))
            hidden = hidden + self.noise * torch.randn_like(hidden)
            hidden = hidden.detach() if self.detach else hidden
        return self.last(hidden)


def verdict_and_changes(before, after):
    found = sv.diff(before, after).to_dict()
    return found["verdict"], [(change["part"], change["message"]) for change in found["changes"]]


@pytest.mark.parametrize(
    ("edit", "words"), [({"decay": 0.99}, "0.9 → 0.99"), ({"detach": True}, "detach added")]
)
def test_an_edit_outside_the_model_in_training_alone_is_listed(edit, words):
    before, after = (sv.trace(Noisy(**options), torch.ones(3, 4)) for options in ({}, edit))
    verdict, ((part, message),) = verdict_and_changes(before, after)
    assert (verdict, part) == ("same-model", "training")
    assert words in message and message.endswith("in training")


def test_an_edit_to_training_alone_is_listed_beside_one_to_both_modes():
    edited = Noisy(noise=0.2, activation=torch.tanh)
    activation, noise = messages(*(sv.trace(m, torch.ones(3, 4)) for m in (Noisy(), edited)))
    assert activation == "first: activation relu → tanh"
    assert noise.endswith("0.1 → 0.2, in training")


def test_drop_rates_that_follow_from_the_depth_are_not_listed():
    class Dropping(torch.nn.Linear):
        def forward(self, x):
            kept = torch.rand(len(x), 1) < self.keep if self.training else 1
            return x + super().forward(x) * kept

    def stack(depth):
        model = torch.nn.Sequential(*(Dropping(4, 4) for _ in range(depth)))
        for index, block in enumerate(model):
            block.keep = 1 - 0.5 * index / depth
        return sv.trace(model, torch.ones(3, 4))

    assert len(messages(stack(3), stack(4))) == 1


@pytest.mark.parametrize("training", [False, True])
def test_a_frozen_norm_passes_only_the_description_that_an_older_release_stored(training):
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))
    stored = sv.trace(model, torch.ones(3, 4), training=training).to_dict()
    model[1].eval()
    frozen = sv.trace(model, torch.ones(3, 4), training=training)
    assert not sv.diff(stored, frozen).same_model
    del stored["other_mode"]["adjusted"]
    found = sv.diff(stored, frozen)
    assert found.same_model and "Store it again" in str(found)
    edited = sv.trace(model.append(torch.nn.Tanh()), torch.ones(3, 4), training=training)
    assert sv.diff(stored, edited).verdict == "different"


def test_a_new_norm_is_listed_without_its_bookkeeping():
    def model(*more):
        layers = [torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4), torch.nn.Linear(4, 4), *more]
        return sv.trace(torch.nn.Sequential(*layers), torch.ones(3, 4))

    assert len(verdict_and_changes(model(), model(torch.nn.BatchNorm1d(4)))[1]) == 1


def test_noise_that_comes_with_a_layer_is_listed_too():
    class Scaled(torch.nn.Linear):
        def forward(self, x):
            y = super().forward(x)
            if hasattr(self, "scale"):
                y = self.scale(y)
                y = y * torch.empty(len(y), 1).bernoulli_(0.8) if self.training else y
            return x + y

    plain, edited = Scaled(4, 4), Scaled(4, 4)
    edited.scale = torch.nn.LayerNorm(4)
    found = messages(*(sv.trace(m, torch.ones(3, 4)) for m in (plain, edited)))
    assert found[1:] == ["bernoulli added in 1 place, in training"]


def test_a_keras_batch_norm_has_its_settings_listed_once():
    def normalizing(rate, **options):
        layers = [keras.layers.Dense(4), keras.layers.BatchNormalization(name="bn", **options)]
        return keras.Sequential([keras.Input([8]), *layers, keras.layers.Dropout(rate)])

    edited = normalizing(0.4, epsilon=0.1, momentum=0.5)
    _, found = verdict_and_changes(normalizing(0.2), edited)
    (_, epsilon), (_, dropout), (part, momentum) = found
    assert epsilon == "bn: epsilon 0.001 → 0.1" and "dropout 0.2 → 0.4" in dropout
    assert part == "training" and "0.99 → 0.5" in momentum


def test_attention_dropout_is_seen():
    def attending(rate):
        def forward(self, x):
            return F.scaled_dot_product_attention(self.fc(x), x, x, None, rate * self.training)

        return dense(forward)

    (message,) = changes(attending(0.1), attending(0.3), torch.randn(2, 5, 4))
    assert "dropout 0.1 → 0.3" in message


def test_a_layer_that_is_skipped_at_random_is_recorded():
    def skipping():
        return dense(lambda m, x: x if m.training and torch.rand([]) < 0.5 else m.fc(x))

    for seed in range(4):
        torch.manual_seed(seed)
        assert sv.trace(skipping(), torch.randn(2, 4), training=True).to_dict()["layers"]


def test_keras_takes_keyword_arguments():
    class Masked(keras.layers.Layer):
        def call(self, x, weights, scale=1.0):
            return x * weights * scale

    x = keras.ops.ones((2, 3))
    first, second = (sv.trace(Masked(), x, kwargs={"weights": x, "scale": s}) for s in (2.0, 3.0))
    assert [each["name"] for each in first.to_dict()["inputs"]] == ["weights", "x"]
    assert first.fingerprint != second.fingerprint


def test_a_tensorflow_writer_gets_the_graph(tmp_path):
    import tensorflow as tf

    sv.log_graph(classifier(), tf.summary.create_file_writer(str(tmp_path)))
    assert sv.load(tmp_path).trainable_parameters == 46
