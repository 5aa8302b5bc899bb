"""What the callbacks log comes back on the right layers."""

import math

import numpy as np
import pytest
import torch

import tb_structview as sv
from tb_structview import callbacks
from tb_structview._live.callbacks.torch_histograms import _histogram
from tests.live.test_callbacks import fit_lightning
from tests.results.logs import training_of

pytestmark = pytest.mark.filterwarnings("ignore")


def logged(folder):
    training, model = training_of(folder)
    found = {
        (model["layers"][entry["layer"]]["name"], entry["quantity"]): entry["steps"]
        for entry in training["histograms"]
    }
    return found, [finding["kind"] for finding in training["findings"]]


@pytest.mark.parametrize("own_folder", [False, True])
def test_lightning_logs_histograms_and_trains_as_without(tmp_path, own_folder):
    options = {"logdir": tmp_path / "with" / "run"} if own_folder else {}
    model = fit_lightning(tmp_path / "with", lambda m, x: m(x), histograms_every=3, **options)
    layers, quantities = (
        ("encoder.0", "encoder.1", "decoder"),
        ("weights", "gradients", "activations"),
    )
    assert logged(tmp_path / "with") == ({(a, b): [0, 3] for a in layers for b in quantities}, [])
    plain = fit_lightning(tmp_path / "without", lambda m, x: m(x))
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), rtol=0, atol=0)
    sv.assert_same_model(tmp_path / "with", tmp_path / "without")
    assert not model.decoder._forward_hooks


def test_trainer_logs_frozen_weights_once(tmp_path):
    import transformers

    sizes = {"hidden_size": 16, "intermediate_size": 8, "vocab_size": 20}
    config = transformers.LlamaConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    model, tokens = transformers.LlamaForCausalLM(config), torch.arange(5)
    model.lm_head.requires_grad_(False)
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=3, report_to="tensorboard", save_strategy="no", use_cpu=True
    )
    data, callback = [{"input_ids": tokens, "labels": tokens}] * 4, callbacks.TrainerCallback
    transformers.Trainer(
        model, arguments, train_dataset=data, callbacks=[callback(histograms_every=2)]
    ).train()
    found, findings = logged(tmp_path)
    assert (
        found["model.layers.0.mlp.up_proj", "gradients"]
        == found["lm_head", "activations"]
        == [0, 2]
    )
    assert (found["lm_head", "weights"], ("lm_head", "gradients") in found, findings) == (
        [0],
        False,
        [],
    )


@pytest.mark.parametrize("package", ["keras", "tf_keras"])
def test_keras_logs_weights_that_blow_up(tmp_path, package):
    keras = pytest.importorskip(package)
    layers = [keras.layers.Dense(3, name="hidden"), keras.layers.Dense(1, name="out")]
    model = keras.Sequential([keras.Input((2,)), *layers], name="net")
    model.compile(keras.optimizers.SGD(1e30), "mse")
    callback = callbacks.KerasCallback(tmp_path, histograms_every=2)
    model.fit(np.ones((5, 2)), np.full(5, 9), batch_size=1, verbose=0, callbacks=[callback])
    found, findings = logged(tmp_path)
    assert list(found.values()) == [[0, 2, 4]] * 2 and "not-finite" in findings


@pytest.mark.parametrize("scale", [1e-30, 1, 1e30])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_histogram_holds_any_size(scale, dtype):
    found = _histogram((torch.tensor([-1.0, 1, 1, 1]) * scale).to(dtype))
    assert (found.buckets[0], found.buckets[-1], sum(found.buckets)) == (1, 3, 4)
    assert math.sqrt(found.squares / 4) == pytest.approx(scale, rel=0.01, abs=0)


def test_odd_tensors_are_measured_or_passed_over():
    assert sum(_histogram(torch.zeros(3)).buckets) == 3
    assert _histogram(torch.tensor([1, math.nan])).buckets == []
    assert _histogram(torch.eye(3).to_sparse()).elements == 3
    assert [_histogram(each) for each in (None, torch.zeros(0), torch.arange(3))] == [None] * 3
