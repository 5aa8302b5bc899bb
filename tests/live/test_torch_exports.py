"""`.pt2` archives and `add_graph` files, written by a real PyTorch."""

import json
import random
import zipfile

import pytest
import torch
from torch import nn
from torch.nn import functional as F
from torch.utils.tensorboard import SummaryWriter

import tb_structview as sv
from tests.live.torch_models import Function, Tagger, dense, graph_of, rows, tokens

pytestmark = pytest.mark.filterwarnings("ignore")


def exported(path, model, *inputs, **options):
    torch.export.save(torch.export.export(model.eval(), inputs, **options), path)
    return path


def logged(folder, model, *inputs):
    with SummaryWriter(folder) as writer:
        writer.add_graph(model, inputs, use_strict_trace=False)
    return sv.load(folder)


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    model = Tagger(tied=True)
    model.blocks[0].requires_grad_(False)
    return model, exported(tmp_path_factory.mktemp("export") / "tagger.pt2", model, tokens())


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            if (data := change(name, old.read(name))) is not None:
                new.writestr(name, data)
    return target


def test_an_archive_has_the_layers_of_the_live_model(tagger):
    model, path = tagger
    (found,) = sv.find_graphs(path.parent)
    assert found.format == "PyTorch export"
    archived, live = sv.load(found), sv.trace(model, tokens())
    for key in "variables", "layers", "layer_edges", "trainable_parameters":
        assert archived.to_dict()[key] == live.to_dict()[key]
    graph = graph_of(archived)
    assert graph.module_classes["blocks/1"] == "Block"
    assert graph.source_lines[graph.names.index("blocks/1/up/linear")].file == "torch_models.py"


def test_only_the_json_of_an_archive_is_read(tagger, tmp_path):
    bare = rewritten(tagger[1], tmp_path / "a.pt2", lambda n, d: d if n.endswith(".json") else None)
    assert sv.diff(tagger[1], bare).verdict == "identical"


class Branching(nn.Module):
    def __init__(self, factor):
        super().__init__()
        self.fc, self.factor = nn.Linear(4, 4), factor

    def forward(self, x):
        hidden = self.fc(x)
        with torch.no_grad():
            hidden.T[0].mul_(self.factor[0])
        chosen = torch.cond(x.sum() > 0, lambda h: h * self.factor[1], lambda h: -h, (hidden,))
        return {"scores": chosen.view(x.shape[0], 2, 2)}


def test_edits_inside_views_and_branches_of_an_archive_are_seen(tmp_path):
    first, *others = (
        sv.load(exported(tmp_path / f"{index}.pt2", Branching(factor), rows(batch)))
        for index, (factor, batch) in enumerate(
            [((2, 2), 2), ((2, 2), 3), ((3, 2), 2), ((2, 3), 2)]
        )
    )
    assert [sv.diff(first, other).same_model for other in others] == [True, False, False]
    assert graph_of(first).output_names == ("scores",)


def mutated(value, rng):
    """With one part replaced by a value of another type."""
    if not isinstance(value, dict | list) or not value or rng.random() < 0.08:
        return rng.choice([None, -1, 1e300, "", "x", [], {}, [[]], {"name": "x"}])
    key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
    value[key] = mutated(value[key], rng)
    return value


def opens_or_is_refused(source):
    try:
        return bool(sv.load(source).to_dict())
    except sv.GraphError:
        return False


def test_a_damaged_archive_gives_a_result_or_a_graph_error(tagger, tmp_path):
    rng = random.Random(0)

    def damaged(name, data):
        if not name.endswith("model.json"):
            return data if name.endswith(".json") else None
        program = json.loads(data)
        mutated(program["graph_module"], rng)
        return json.dumps(program)

    paths = (rewritten(tagger[1], tmp_path / f"{n}.pt2", damaged) for n in range(100))
    assert set(map(opens_or_is_refused, paths)) == {True, False}


def test_a_damaged_recording_gives_a_result_or_a_graph_error(tmp_path):
    sv.log_graph(Tagger(depth=1, dropout=0.1), tmp_path, tokens())
    rng, results = random.Random(0), set()
    for _ in range(200):
        graph_def = sv.find_graphs(tmp_path)[0].read().content
        node = rng.choice([graph_def.node[0], *rng.sample(list(graph_def.node), 2)])
        key = rng.choice(sorted(key for key in node.attr if key.startswith("_structview")))
        old = node.attr[key].s
        is_json = old.startswith(b"{")
        node.attr[key].s = (
            json.dumps(mutated(json.loads(old), rng)).encode() if is_json else old[:9]
        )
        results.add(opens_or_is_refused(graph_def))
    assert results == {True, False}


def test_add_graph_spellings_of_a_pool_are_one_model_with_two_fingerprints(tmp_path):
    def pooled(name, pool):
        model = Function(lambda m, x: m.pool(m.conv(x)), conv=nn.Conv2d(1, 2, 3), pool=pool)
        return logged(tmp_path / name, model, torch.randn(2, 1, 8, 8))

    modular, functional = pooled("a", nn.MaxPool2d(2)), pooled("b", lambda x: F.max_pool2d(x, 2))
    assert sv.diff(modular, functional).same_model
    assert modular.fingerprint != functional.fingerprint  # As they were first released.


def write_to_buffer(self, x, n):
    result = self.fc(x) + self.memory
    self.memory[:] = result[0] * n
    return result


ADD_GRAPH_EDITS = {
    "view": lambda m, x, n: ((y := m.fc(x)).mT[0].mul_(n), y + 1)[1],
    "buffer": write_to_buffer,
    "flag": lambda m, x, n: F.dropout(m.fc(x), 0.5, n == 3),
    "diagonal": lambda m, x, n: m.fc(x).diagonal(n),
}


@pytest.mark.parametrize("name", ADD_GRAPH_EDITS)
def test_add_graph_edits_are_seen_and_named(tmp_path, name):
    def model(n):
        return dense(lambda m, x: ADD_GRAPH_EDITS[name](m, x, n), buffers={"memory": torch.ones(4)})

    before, after = (logged(tmp_path / str(n), model(n), rows()) for n in (2, 3))
    assert before.fingerprint != after.fingerprint
    (change,) = sv.diff(before, after).to_dict()["changes"]
    assert change["part"] == "model" and "argument_" not in change["message"]


def test_add_graph_says_what_it_lacks_and_how_to_get_it(tmp_path):
    structure = logged(tmp_path, Tagger(), tokens())
    graph = graph_of(structure)
    lacking = {each.what: [graph.names[op] for op in each.ops] for each in graph.unseen}
    assert lacking == {"the number of rows": ["embed/weight"], "dtypes": []}
    assert any("log_graph" in caveat for caveat in structure.to_dict()["caveats"])


def test_constants_printed_to_other_decimals_are_undecided(tmp_path):
    def scaled(factor, decimals):
        torch.set_printoptions(precision=decimals)
        try:
            model = dense(lambda m, x: m.fc(x) * factor)
            return logged(tmp_path / f"{factor}-{decimals}", model, rows())
        finally:
            torch.set_printoptions(profile="default")

    first, others = scaled(0.123, 4), [scaled(0.123, 2), scaled(0.133, 2), scaled(0.124, 4)]
    verdicts = [sv.diff(first, other).verdict for other in others]
    assert verdicts == ["undecided", "different", "different"]
