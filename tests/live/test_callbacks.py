"""Each callback, in a real training of its framework."""

import subprocess
import sys

import keras
import numpy as np
import pytest
import tf_keras
import torch
from torch import nn

import tb_structview as sv
from tb_structview import callbacks
from tests.live.torch_models import rows

pytestmark = pytest.mark.filterwarnings("ignore")


def layer_names(source):
    return [layer["name"] for layer in sv.load(source).to_dict()["layers"]]


def fit_lightning(folder, step, with_callback=True, **options):
    import lightning

    class Autoencoder(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.encoder = nn.Sequential(nn.Linear(4, 3), nn.BatchNorm1d(3), nn.Dropout(0.5))
            self.decoder = nn.Linear(3, 4)

        def forward(self, x):
            return self.decoder(self.encoder(x))

        def training_step(self, batch, index):
            return nn.functional.mse_loss(step(self, batch), batch)

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    torch.manual_seed(0)
    model = Autoencoder()
    trainer = lightning.Trainer(
        default_root_dir=folder,
        callbacks=[callbacks.LightningCallback(**options)] if with_callback else [],
        accelerator="cpu",
        max_epochs=2,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
    )
    trainer.fit(model, torch.utils.data.DataLoader(rows(8), batch_size=4, shuffle=True))
    return model


@pytest.mark.parametrize(
    "step",
    [lambda m, x: m(x), lambda m, x: m.forward(x), lambda m, x: m.decoder(m.encoder(x))],
    ids=["call", "forward", "parts"],
)
def test_lightning_logs_once_and_trains_as_without(tmp_path, step):
    model = fit_lightning(tmp_path / "with", step)
    (graph,) = sv.find_graphs(tmp_path / "with")
    assert graph.run == "lightning_logs/version_0"
    assert layer_names(graph) == ["encoder.0", "encoder.1", "decoder"]
    sv.assert_same_model(graph, sv.trace(model, rows()))
    plain = fit_lightning(tmp_path / "without", step, with_callback=False)
    torch.testing.assert_close(model.state_dict(), plain.state_dict(), rtol=0, atol=0)
    assert "forward" not in vars(model) and not model.encoder._forward_hooks


def test_a_failure_never_stops_training(tmp_path, caplog):
    (tmp_path / "file").touch()
    model = fit_lightning(tmp_path, lambda m, x: m(x), logdir=tmp_path / "file" / "run")
    assert model.global_step == 4
    assert "graph was not logged" in caplog.text


@pytest.mark.parametrize(("report_to", "bf16"), [("tensorboard", False), ("none", True)])
def test_trainer_logs_the_model_without_its_loss_or_autocast(tmp_path, report_to, bf16):
    import transformers

    sizes = {"hidden_size": 16, "intermediate_size": 8, "vocab_size": 20}
    config = transformers.LlamaConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)
    model, tokens = transformers.LlamaForCausalLM(config), torch.arange(5)
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=2, report_to=report_to, save_strategy="no", use_cpu=True, bf16=bf16
    )
    data = [{"input_ids": tokens, "labels": tokens}] * 4
    callback = callbacks.TrainerCallback()
    transformers.Trainer(model, arguments, train_dataset=data, callbacks=[callback]).train()
    (graph,) = sv.find_graphs(tmp_path)
    assert len(list(tmp_path.rglob("events*"))) == 1
    with torch.device("meta"):
        empty = transformers.LlamaForCausalLM(config)
    assert not bf16 or model.forward != model._original_forward
    for each in transformers.LlamaForCausalLM(config), empty:
        sv.assert_same_model(graph, sv.trace(each, kwargs={"input_ids": tokens[None]}))


@pytest.mark.parametrize("holder", [list, torch.utils.data.StackDataset])
def test_trainer_logs_one_model_whatever_sentences_come_first(tmp_path, holder):
    import transformers

    def padded(examples):
        tokens = nn.utils.rnn.pad_sequence([e["input_ids"] for e in examples], batch_first=True)
        return {"input_ids": tokens, "attention_mask": (tokens > 0).long(), "labels": tokens[:, 0]}

    sizes = {"dim": 8, "hidden_dim": 8, "vocab_size": 20, "max_position_embeddings": 32}
    config = transformers.DistilBertConfig(n_layers=1, n_heads=2, **sizes)
    for run, lengths in {"even": (3, 3, 5, 7), "padded": (5, 7, 3, 3)}.items():
        texts = [torch.ones(length, dtype=torch.long) for length in lengths]
        data = [{"input_ids": t} for t in texts] if holder is list else holder(input_ids=texts)
        arguments = transformers.TrainingArguments(
            tmp_path / run, max_steps=1, per_device_train_batch_size=2, save_strategy="no"
        )
        model = transformers.DistilBertForSequenceClassification(config)
        trainer = transformers.Trainer(
            model, arguments, padded, data, callbacks=[callbacks.TrainerCallback()]
        )
        trainer._get_train_sampler = torch.utils.data.SequentialSampler
        trainer.train()
    even, uneven = sv.load(tmp_path / "even"), sv.load(tmp_path / "padded")
    assert even.fingerprint == uneven.fingerprint
    assert [each["shape"][1] for each in even.to_dict()["inputs"]] == [16, 16]


def test_a_batch_is_not_cut_to_less_than_its_attention_window():
    from types import SimpleNamespace

    from tb_structview._live.callbacks.token_batches import standard_batch

    batch, data = {"input_ids": torch.ones(1, 600)}, [{"input_ids": [1]}, {"input_ids": [1, 1]}]
    narrow, wide = (
        SimpleNamespace(max_position_embeddings=8192, sliding_window=n) for n in (512, 4096)
    )
    assert standard_batch(batch, narrow, data) is None
    assert standard_batch(batch, wide, data)["input_ids"].shape == (2, 128)


def test_other_ranks_log_nothing(tmp_path):
    from types import SimpleNamespace

    model, state = (
        nn.Linear(4, 2),
        SimpleNamespace(is_world_process_zero=False, is_global_zero=False),
    )
    trainer, lightning = callbacks.TrainerCallback(tmp_path), callbacks.LightningCallback(tmp_path)
    trainer.on_step_begin(SimpleNamespace(label_names=None), state, None, model=model)
    lightning.on_train_batch_start(state, model)
    model(rows())
    trainer.on_step_end(SimpleNamespace(label_names=None), state, None)
    lightning.on_train_batch_end(state)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("library", [keras, tf_keras])
def test_keras_logs_a_subclassed_model_with_its_real_inputs(tmp_path, library):
    class Scorer(library.Model):
        def __init__(self):
            super().__init__()
            self.embed = library.layers.Embedding(9, 3, name="embed")
            self.score = library.layers.Dense(1, name="score")

        def call(self, words, training=None):
            return self.score(self.embed(words)[:, 0])

    model = Scorer()
    model.compile("sgd", "mse")
    both = [
        library.callbacks.TensorBoard(tmp_path, write_graph=False),
        callbacks.KerasCallback(tmp_path),
    ]
    model.fit(np.ones((4, 2), np.int32), np.ones(4), 2, epochs=2, callbacks=both, verbose=0)
    (graph,) = sv.find_graphs(tmp_path)
    assert graph.run == "train" and graph.path == min((tmp_path / "train").iterdir())
    description = sv.load(graph).to_dict()
    assert description["inputs"] == [{"name": "words", "shape": [None, 2], "dtype": "int32"}]
    assert description["trainable_parameters"] == 31
    assert "call" not in vars(model)


def test_the_module_imports_no_framework():
    script = "import sys, tb_structview.callbacks; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"torch", "keras", "tensorflow", "transformers", "lightning"}.isdisjoint(modules)
