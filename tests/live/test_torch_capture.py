"""Captures with a real PyTorch."""

import dataclasses
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

import tb_structview as sv
from tests.live.torch_models import Function, Tagger, changes, dense, graph_of, rows, tokens


def variables(structure):
    return {
        v["name"]: (v["shape"], v["dtype"], v["role"]) for v in structure.to_dict()["variables"]
    }


def unseen(structure):
    return [each.what for each in graph_of(structure).unseen]


def test_variables_are_exact():
    model = Tagger(depth=1, tied=True).bfloat16()
    model.blocks[0].up.requires_grad_(False)
    model.register_buffer("steps", torch.zeros((), dtype=torch.int64))
    structure = sv.trace(model, tokens())
    found = {name.replace("/", "."): facts for name, facts in variables(structure).items()}
    assert found.keys() == dict(model.named_parameters()).keys() | {"steps"}
    assert found["embed.weight"] == ([20, 8], "bfloat16", "trainable")
    assert found["blocks.0.up.weight"] == ([12, 8], "bfloat16", "frozen")
    assert found["steps"] == ([], "int64", "state")
    trainable = sum(p.numel() for p in model.parameters() if p.requires_grad)
    assert structure.trainable_parameters == trainable


def test_ops_know_their_line_and_modules_their_class():
    graph = graph_of(sv.trace(Tagger(), tokens()))
    file, line = graph.source_lines[graph.names.index("blocks/1/relu")]
    assert file == "tests/live/torch_models.py"
    assert ".relu()" in (Path(__file__).parents[2] / file).read_text().splitlines()[line - 1]
    classes = [graph.module_classes[path] for path in ("", "blocks", "blocks/1", "blocks/1/up")]
    assert classes == ["Tagger", "ModuleList", "Block", "Linear"]


def test_a_parameter_that_no_mode_uses_is_a_finding():
    def forward(self, x):
        return self.fc(x) + self.auxiliary(x) if self.training else self.fc(x)

    model = dense(forward, auxiliary=nn.Linear(4, 4), spare=nn.Linear(4, 3, bias=False))
    (finding,) = sv.trace(model, rows()).to_dict()["findings"]
    assert finding["kind"] == "unread-variables"
    assert "spare" in finding["message"] and "auxiliary" not in finding["message"]


@dataclasses.dataclass(frozen=True)
class Pair:
    first: torch.Tensor
    second: torch.Tensor


def test_inputs_and_outputs_are_named_by_their_keys():
    def forward(self, batch, *, mask):
        hidden = self.fc(batch["pair"].first) * mask
        spread = torch.distributions.Normal(hidden.tanh(), hidden.exp(), validate_args=False)
        return {"pair": Pair(hidden, hidden + batch["pair"].second), "spread": spread}

    structure = sv.trace(dense(forward), {"pair": Pair(rows(), rows())}, kwargs={"mask": rows()})
    inputs = [each["name"] for each in structure.to_dict()["inputs"]]
    assert inputs == ["input_0.pair.first", "input_0.pair.second", "mask"]
    outputs = ("pair.first", "pair.second", "spread.loc", "spread.scale")
    assert graph_of(structure).output_names == outputs


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "wrap",
    [
        nn.DataParallel,
        lambda model: torch.compile(model, backend="eager"),
        lambda model: torch.jit.trace(model.eval(), tokens()),
        torch.jit.script,
        lambda model: model.to("meta"),
    ],
    ids=["parallel", "compiled", "traced", "scripted", "meta"],
)
def test_a_wrapped_model_is_the_same_model(wrap):
    plain, wrapped = (sv.trace(model, tokens()).to_dict() for model in (Tagger(), wrap(Tagger())))
    assert wrapped["fingerprint"] == plain["fingerprint"]
    assert wrapped["layers"] == plain["layers"]


def test_a_lazy_model_is_sized_and_stays_lazy():
    model = nn.Sequential(nn.LazyLinear(3))
    assert sv.trace(model, rows()).trainable_parameters == 15
    assert model[0].has_uninitialized_params()


def test_a_meta_model_needs_no_memory():
    with torch.device("meta"):
        model = nn.Sequential(nn.Embedding(10**6, 10**6), nn.Linear(10**6, 10**6, bias=False))
        example = torch.empty(2, 5, dtype=torch.int64)
    assert sv.trace(model, example).trainable_parameters == 2 * 10**12


@pytest.mark.parametrize(
    ("make", "example"),
    [
        (lambda: dense(lambda m, x: m.fc(x).view(len(x), 2, 2).reshape(len(x) * 2, -1)), rows),
        (lambda: dense(lambda m, x: m.fc(x) + torch.arange(len(x))[:, None] / len(x)), rows),
        (lambda: dense(lambda m, x: m.fc(x) * torch.tensor([0.5] * len(x))[:, None]), rows),
        (
            lambda: dense(
                lambda m, x: (x if len(x) == 1 else x.expand(len(x), 4)).view(len(x), 2, 2)
            ),
            rows,
        ),
        (lambda: nn.Sequential(nn.BatchNorm1d(4)), rows),
        (lambda: nn.TransformerEncoderLayer(4, 2, 8), lambda batch: torch.randn(5, batch, 4)),
        (lambda: nn.LSTM(4, 3), lambda batch: torch.randn(5, batch, 4)),
    ],
    ids=["views", "ranges", "constants", "shortcut", "norm", "attention", "recurrent"],
)
def test_the_batch_size_is_no_part_of_the_model(make, example):
    first, *others = (sv.trace(make(), example(batch)) for batch in (1, 2, 3))
    for other in others:
        assert other.fingerprint == first.fingerprint
        assert sv.diff(first, other).same_model
    assert 1 in first.to_dict()["inputs"][0]["shape"]
    assert not unseen(first)


def test_a_number_that_equals_the_batch_size_is_kept():
    def reshaping(*size):
        return dense(lambda m, x: m.fc(x).view(len(x), *size))

    assert changes(reshaping(2, -1), reshaping(4, -1), rows(2))


def test_a_loop_over_the_batch_gets_a_caveat():
    model = dense(lambda m, x: torch.stack([m.fc(x[index]) for index in range(len(x))]))
    assert "batch size" in sv.trace(model, rows()).to_dict()["caveats"][0]


def through_view(factor):
    def forward(self, x):
        hidden = self.fc(x)
        hidden.T.unfold(0, 2, 2)[0].mul_(factor)
        return hidden

    return dense(forward)


def cached(factor):
    def forward(self, x):
        result = self.fc(x) + self.memory
        self.memory.copy_(result[0] * factor)
        return result

    return dense(forward, buffers={"memory": torch.randn(4)}, saved=False)


def carried(factor):
    def forward(self, x):
        result = self.fc(x) + self.last
        self.last = result.mean(0) * factor
        return result

    return dense(forward, last=torch.randn(4))


def rotary(base, saved=False):
    frequencies = {"table": (1000.0 * base) ** -(torch.arange(4) / 4)}
    return dense(lambda m, x: (m.fc(x) * m.table).sin(), buffers=frequencies, saved=saved)


def windowed(size):
    mask = {"mask": torch.ones(4, 4).tril().triu(1 - size)}
    return dense(lambda m, x: m.fc(x) @ m.mask, buffers=mask)


def through_numpy(factor):
    def forward(self, x):
        return self.last(torch.from_numpy(np.tanh((self.fc(x) * factor).numpy())))

    return dense(forward, last=nn.Linear(4, 2))


def gated(threshold):
    return dense(lambda m, x: x if (m.fc(x).abs() > -threshold).all() else -x)


def caching(period):
    def forward(self, x):
        if self.table is None:
            self.table = (torch.arange(4) / period).cos()
        return self.fc(x) * self.table

    return dense(forward, table=None)


class Tagged(torch.Tensor):
    pass


EDITS = {
    "view": through_view,
    "buffer": cached,
    "attribute": carried,
    "rotary": rotary,
    "saved rotary": lambda base: rotary(base, saved=True),
    "saved mask": windowed,
    "numpy": through_numpy,
    "gate": gated,
    "list": lambda n: dense(lambda m, x: torch.tensor([m.fc(x).max() * n, 1.0]) + 1),
    "parameter": lambda n: dense(lambda m, x: nn.Parameter(m.fc(x) * n) + 1),
    "subclass": lambda n: dense(lambda m, x: (m.fc(x) * n).as_subclass(Tagged) + 1),
    "cache": caching,
    "cond": lambda n: dense(lambda m, x: torch.cond(x.max() < 99, m.fc, lambda y: y * n, (x,))),
    "table": lambda n: dense(lambda m, x: m.fc(x)[..., None] * m.t, t=torch.arange(99.0).sin() / n),
    "item": lambda n: dense(lambda m, x: m.fc(x) / (m.fc(x).max() * n).item()),
    "flag": lambda n: dense(lambda m, x: F.dropout(m.fc(x), 0.5, m.training or n == 3)),
    "off": lambda n: dense(lambda m, x: F.dropout(m.fc(x), 0.5, m.training and n == 3)),
    "skip": lambda n: dense(lambda m, x: m.fc(y := F.dropout(x, 0.1, False)) + (x, y)[n - 2]),
}


@pytest.mark.parametrize("make", EDITS.values(), ids=EDITS)
def test_an_edit_is_seen_and_a_rebuild_is_not(make):
    first, again, edited = (sv.trace(make(n), rows()) for n in (2, 2, 3))
    assert sv.diff(first, again).same_model
    assert sv.diff(first.to_dict(), again).same_model
    assert sv.diff(first, edited).verdict == "different"
    assert sv.diff(first.to_dict(), edited).verdict == "different"


def test_a_model_that_has_filled_its_cache_is_the_same_model():
    fresh, used = caching(2), caching(2)
    used(rows())
    assert not changes(fresh, used, rows())
    assert fresh.table is None


@pytest.mark.filterwarnings("ignore")
def test_frozen_and_quantized_weights_are_counted_and_not_stored():
    def frozen(model):
        return torch.jit.freeze(torch.jit.script(model.eval()))

    for convert in frozen, torch.ao.quantization.quantize_dynamic:
        first, second = (sv.trace(convert(nn.Sequential(nn.Linear(4, 3))), rows()) for _ in "ab")
        assert [layer["parameters"] for layer in first.to_dict()["layers"]] == [15]
        assert first.fingerprint == second.fingerprint


def test_a_rotary_base_is_told_as_its_number():
    (message,) = changes(rotary(10), rotary(500), rows())
    assert "10000" in message.replace(",", "") and "500000" in message.replace(",", "")


def test_a_changed_scalar_is_called_a_constant():
    def scaled(factor):
        return dense(lambda m, x: m.fc(x) * factor)

    (message,) = changes(scaled(30), scaled(20), rows())
    assert message.endswith("constant 30 → 20")


def test_spellings_of_one_op_are_one_model():
    def pooled(pool):
        return Function(lambda m, x: pool(m.conv(x)), conv=nn.Conv2d(1, 2, 3))

    functional = pooled(lambda x: F.max_pool2d(x.relu_().contiguous(), 2))
    modular = pooled(nn.Sequential(nn.ReLU(), nn.MaxPool2d(2)))
    image = torch.randn(2, 1, 8, 8)
    assert sv.trace(functional, image).fingerprint == sv.trace(modular, image).fingerprint


def test_what_changes_only_gradients_is_listed_outside_the_model():
    def embedding(sparse):
        return Function(lambda m, x: m.table(x), table=nn.Embedding(20, 4, sparse=sparse))

    plain, stopped = dense(lambda m, x: m.fc(x) + x), dense(lambda m, x: m.fc(x).detach() + x)
    for a, b, x in (plain, stopped, rows()), (embedding(False), embedding(True), tokens()):
        found = sv.diff(sv.trace(a, x), sv.trace(b, x))
        assert found.verdict == "same-model" and len(found.to_dict()["changes"]) == 1


def through(wrap):
    return sv.trace(dense(lambda m, x: wrap(m.fc)(x).relu()), rows())


@pytest.mark.parametrize("block", [torch.no_grad, torch.inference_mode])
def test_a_block_without_gradients_is_listed_outside_the_model(block):
    plain, frozen = through(lambda layer: layer), through(lambda fc: block()(fc.__call__))
    (change,) = sv.diff(plain, frozen).to_dict()["changes"]
    assert (change["part"], change["message"]) == ("training", "fc: no_grad false → true")
    assert len(change["differences"]) == 1  # The relu comes after the block.
    assert plain.fingerprint == frozen.fingerprint


@pytest.mark.parametrize(
    "wrap",
    [
        lambda fc: lambda x: torch.utils.checkpoint.checkpoint(fc, x, use_reentrant=True),
        lambda fc: torch.no_grad()(torch.enable_grad()(fc.__call__)),
    ],
)
def test_a_block_that_gradients_still_pass_is_no_change(wrap):
    assert sv.diff(through(lambda layer: layer), through(wrap)).verdict == "identical"


def test_a_branch_on_values_is_unseen():
    assert "other input values" in unseen(sv.trace(gated(1), rows()))[0]
    assert not unseen(sv.trace(Tagger(), tokens()))


def test_a_mode_that_cannot_run_is_unseen():
    model = dense(lambda m, x, targets=None: m.fc(x) - targets if m.training else m.fc(x))
    assert "mode" in unseen(sv.trace(model, rows()))[0]


def test_a_forward_pass_may_take_gradients():
    def forces(self, x):
        with torch.enable_grad():
            return torch.autograd.grad(self.fc(x.requires_grad_()).tanh().sum(), x)[0]

    description = sv.trace(dense(forces), rows()).to_dict()
    assert description["trainable_parameters"] == 20
    assert "gradients" in description["caveats"][0]


def restless(fails):
    def forward(self, x, indices):
        x.relu_()
        self.calls += 1
        self.seen.append(x)
        self.table = torch.rand(4) + random.random() + np.random.rand()
        self.fc.bias.data = self.fc.bias + 1
        result = self.norm(self.fc(x) + self.embed(indices))
        return self.fc(result[:, :3]) if fails else result

    members = {"norm": nn.BatchNorm1d(4), "embed": nn.Embedding(3, 4, max_norm=0.1)}
    return dense(forward, calls=0, seen=[], **members)


def state_of(model, *inputs):
    return (
        [tensor.tolist() for tensor in (*model.state_dict().values(), *inputs)],
        [(m.training, sorted(vars(m)), len(m._forward_hooks)) for m in model.modules()],
        (model.calls, list(model.seen), torch.is_grad_enabled()),
        (torch.get_rng_state().tolist(), random.getstate(), np.random.get_state()[1].tolist()),
    )


@pytest.mark.parametrize("fails", [False, True])
def test_the_model_is_left_as_it_was(fails):
    model, inputs = restless(fails), (rows(), torch.tensor([0, 1]))
    model.norm.eval()
    before = state_of(model, *inputs)
    if fails:
        with pytest.raises(sv.GraphError, match=r"fc \(Linear\) raised \w+ on float32\[2, 3\]"):
            sv.trace(model, *inputs)
    else:
        sv.trace(model, *inputs)
    assert state_of(model, *inputs) == before


def test_a_pending_backward_pass_survives():
    model = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
    loss = model(rows()).square().sum()
    with torch.inference_mode():
        sv.trace(model, rows())
    loss.backward()
    assert model[0].weight.grad is not None


def test_missing_inputs_are_asked_for():
    with pytest.raises(sv.GraphError, match="pass example inputs"):
        sv.load(Tagger())


def test_a_writer_gets_the_graph_in_its_own_file(tmp_path):
    from torch.utils.tensorboard import SummaryWriter

    with SummaryWriter(tmp_path) as writer:
        sv.log_graph(Tagger(), writer, tokens(), step=7)
        (graph,) = sv.find_graphs(tmp_path)
    assert (graph.format, graph.step) == ("PyTorch", 7)
    assert len(list(tmp_path.iterdir())) == 1
    assert sv.diff(graph, sv.trace(Tagger(), tokens())).verdict == "identical"


def test_the_file_holds_no_weights_or_paths_and_needs_no_torch(tmp_path):
    logged = []
    for run in "ab":
        sv.log_graph(Tagger(dropout=0.1), tmp_path / run, tokens())
        logged.append(sv.find_graphs(tmp_path / run)[0].read().content)
    assert logged[0] == logged[1]  # Though weights and inputs differ.
    assert str(Path(__file__).parents[2]).encode() not in logged[0].SerializeToString()
    script = "import sys, tb_structview as sv; sv.load(sys.argv[1]).to_dict(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, tmp_path / "a"], text=True)
    assert "torch" not in modules.split()


def normalizing():
    return nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Dropout(0.5))


@pytest.mark.parametrize("part", [1, 2])
def test_a_part_in_evaluation_stays_so_while_the_model_trains(part):
    frozen = normalizing()
    frozen[part].eval()
    (message,) = changes(normalizing(), frozen, rows())
    assert message.endswith("in training")
    assert sv.trace(frozen, rows()).fingerprint == sv.trace(normalizing(), rows()).fingerprint
    assert not changes(normalizing(), frozen.eval(), rows())


def test_the_replayed_parts_of_a_model_in_evaluation_train_too():
    from tb_structview._live.callbacks.first_step import FirstStep

    def replayed(model):
        step = FirstStep(model, parts_too=True)
        model[2](model[1](model[0](rows())))
        step.stop()
        return step.payload().content

    assert replayed(normalizing().eval()) == replayed(normalizing())


@pytest.mark.parametrize("function", [lambda x: x, torch.clone, torch.round])
def test_a_custom_backward_pass_gets_a_note(function):
    class Reversed(torch.autograd.Function):
        forward = staticmethod(lambda context, x: function(x))
        backward = staticmethod(lambda context, gradient: -gradient)

    a, b = (sv.trace(dense(lambda m, x: Reversed.apply(m.fc(x))), rows()) for _ in "ab")
    found = sv.diff(a, b, strict=True)
    (note,) = found.to_dict()["caveats"]
    assert found.same_model and "autograd.Function" in note


def test_checkpointing_is_no_custom_backward_pass():
    model = dense(lambda m, x: torch.utils.checkpoint.checkpoint(m.fc, x, use_reentrant=True))
    assert not sv.trace(model, rows()).to_dict()["caveats"]


@pytest.mark.parametrize(
    ("function", "flops"),
    [
        (lambda w: torch.linalg.matrix_power(w, 4), None),
        (torch.matrix_exp, None),
        (torch.inverse, None),
        (lambda w: torch.linalg.solve(w, w), None),
        (lambda w: torch.cdist(w, w), None),
        (lambda w: w / torch.linalg.norm(w), 64),
    ],
)
def test_linear_algebra_makes_flops_a_lower_bound(function, flops):
    found = sv.trace(dense(lambda m, x: x @ function(m.fc.weight)), rows()).to_dict()
    assert (found["flops"], found["cost"]["flops_at_least"]) == (flops, 64)


def test_a_norm_over_several_axes_shows_them_all():
    (layer,) = sv.trace(nn.LayerNorm([4, 6, 6]), torch.randn(2, 4, 6, 6)).to_dict()["layers"]
    assert layer["form"] == "LayerNorm 4×6×6"


def test_a_cumulative_average_is_the_same_model_after_training():
    fresh, trained = (nn.BatchNorm1d(4, momentum=None) for _ in "ab")
    trained(rows())
    assert not changes(fresh, trained, rows())
    assert trained.num_batches_tracked == 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("units", [4, 3])
@pytest.mark.parametrize("is_exported", [False, True])
def test_a_parametrized_layer_is_one_layer(units, is_exported, tmp_path):
    model = nn.Sequential(nn.utils.parametrizations.orthogonal(nn.Linear(4, units)))
    if is_exported:
        torch.export.save(torch.export.export(model, (rows(),)), tmp_path / "model.pt2")
    structure = sv.load(tmp_path / "model.pt2") if is_exported else sv.trace(model, rows())
    (layer,) = structure.to_dict()["layers"]
    assert (layer["name"], layer["parameters"]) == ("0", 5 * units)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda h: torch.cat([h, h], 1), lambda h: torch.concat([h, h], 1)),
        (lambda h: h.clamp(0, 1), lambda h: h.clip(0, 1)),
        (lambda h: h * 2 / h - h, lambda h: h.multiply(2.0).divide(h).subtract(h)),
        (lambda h: h.transpose(-2, -1), lambda h: h.transpose(-1, -2)),
        (
            lambda h: torch.einsum("bi,bj->bij", h, h),
            lambda h: torch.einsum("b i, b j -> b i j", h, h),
        ),
    ],
)
def test_an_alias_is_no_edit_and_keeps_its_released_fingerprint(first, second):
    a, b = (sv.trace(dense(lambda self, x, f=f: f(self.fc(x))), rows()) for f in (first, second))
    assert sv.diff(a, b).same_model
    assert a.fingerprint != b.fingerprint
