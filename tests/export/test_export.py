import base64
import gzip
import hashlib
import html
import json
import os
import re
import struct
from urllib.parse import parse_qsl

import pytest
from tensorboard.compat.proto import types_pb2

import tb_structview as sv
from tb_structview._api import exports
from tb_structview._cli.main import run
from tb_structview._export import page
from tests.api.models import logged, saved, two_towers
from tests.sources.files import dense_graph, write


def unpack(text):
    packed = re.search(r'id="structview-documents">([^<]*)</script>', text)[1]
    content = json.loads(gzip.decompress(base64.b64decode(packed)))
    return content["documents"], dict(parse_qsl(content["view"]))


@pytest.fixture
def export(tmp_path):
    def call(source):
        sv.export_html(source, tmp_path / "out.html")
        return (tmp_path / "out.html").read_text(encoding="utf-8")

    return call


def runs_of(documents):
    return [graph["run"] for graph in documents["catalog"]["graphs"]]


def test_one_graph_has_every_document(export):
    documents, view = unpack(export(dense_graph()))
    assert view == {"graph": "g1"}
    assert set(documents) == {
        "catalog",
        "model/g1",
        "variables/g1",
        "ops/g1",
        "cost/g1",
        "attributes/g1/0",
    }


def test_a_diff_opens_side_by_side_and_can_be_swapped(export):
    documents, view = unpack(export(sv.diff(dense_graph(24), dense_graph(48))))
    assert view == {"mode": "compare", "graph": "g1", "other": "g2"}
    assert documents["compare/g1/g2"]["changes"][0]["message"] == "hidden: 24 → 48 units"
    assert documents["compare/g2/g1"]["changes"][0]["message"] == "hidden: 48 → 24 units"


def test_graphs_of_one_name_get_labels_that_differ(export):
    documents, _ = unpack(export([dense_graph(24), dense_graph(48)]))
    assert len({(graph["run"], graph["label"]) for graph in documents["catalog"]["graphs"]}) == 2


def test_diff_html_keeps_the_scopes(tmp_path):
    path, out = str(saved(tmp_path / "towers.pb", two_towers(24, 48))), tmp_path / "out.html"
    assert run(["diff", path, path, "--scope-a=a", "--scope-b=b", f"--html={out}"]) == 1
    documents, _ = unpack(out.read_text(encoding="utf-8"))
    assert [graph["label"][-3:] for graph in documents["catalog"]["graphs"]] == ["› a", "› b"]
    assert len(documents["compare/g1/g2"]["changes"]) == 1


def test_a_logdir_gives_its_runs_and_notes_what_is_left_out(export, tmp_path):
    for name in ("a", "b"):
        logged(tmp_path / "logs" / name / "train")
    write(tmp_path / "logs" / "c" / "graph.pb", dense_graph().SerializeToString()[:-9])
    documents, view = unpack(export(tmp_path / "logs"))
    assert (runs_of(documents), "other" in view) == (["a/train", "b/train"], False)
    assert "graph.pb" in documents["catalog"]["notes"][0]
    assert tmp_path.name not in json.dumps(documents)


def test_many_runs_are_bounded(export, tmp_path, monkeypatch):
    monkeypatch.setattr(exports, "MAX_GRAPHS_PER_FOLDER", 7)
    for index in range(9):
        logged(tmp_path / "logs" / f"run{index}", units=index + 4)
    documents, _ = unpack(export(tmp_path / "logs"))
    assert len(runs_of(documents)) == 7
    assert 12 <= sum(key.startswith("compare/") for key in documents) < 7 * 6
    assert "7 of the 9" in documents["catalog"]["notes"][0]


def test_the_same_input_gives_the_same_bytes_wherever_it_lies(export, tmp_path, monkeypatch):
    first = export(logged(tmp_path / "here" / "run"))
    monkeypatch.chdir(logged(tmp_path / "there" / "run"))
    assert export(".") == first


def test_a_frozen_weight_is_left_out(export):
    graph = dense_graph(3, inputs=3)
    for kernel, product in (graph.node[1:3], graph.node[4:6]):
        graph.node.add(name=f"{kernel.name}/read", op="Identity", input=[kernel.name])
        product.input[1] += "/read"
        kernel.op, tensor = "Const", kernel.attr["value"].tensor
        tensor.dtype = types_pb2.DT_FLOAT
        tensor.tensor_content = struct.pack("<9f", *range(7351, 7360))
        tensor.tensor_shape.CopyFrom(kernel.attr["shape"].shape)
        del kernel.attr["shape"]
    documents, _ = unpack(export(graph))
    assert "hidden/kernel" in documents["ops/g1"]["names"]
    assert "7351" not in json.dumps(documents)


@pytest.mark.parametrize(
    "path", ["/home/someone/data/train.rec", r"C:\Users\someone\train.rec", "/some one/x/train.rec"]
)
def test_a_path_inside_the_graph_keeps_only_its_last_part(export, path):
    def reading(name):
        graph = dense_graph()
        node = graph.node.add(name="file", op="Const")
        node.attr["dtype"].type = node.attr["value"].tensor.dtype = types_pb2.DT_STRING
        node.attr["value"].tensor.string_val.append(name.encode())
        graph.node.add(
            name="read", op="ReadFile", input=["file"], device="/job:worker/device:CPU:0"
        )
        return graph

    text = json.dumps(unpack(export([reading(path), reading(path + "2")]))[0])
    assert "some" not in text
    assert "train.rec" in text
    assert "/job:worker/device:CPU:0" in text


def test_only_the_viewer_may_run_and_nothing_may_be_fetched(export):
    text = export(dense_graph(layers=("</script><b>x</b>", "logits")))
    script = re.search(r"<script>(.*)</script>", text, re.DOTALL)[1]
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = re.search(r'Content-Security-Policy" content="([^"]*)"', text)[1]
    assert policy.startswith(f"default-src 'none'; script-src 'sha256-{digest}'")
    assert not re.search(r"http|\*|'self'|connect-src", policy)
    assert text.count("</script") == 2


def test_the_script_cannot_end_its_own_element(tmp_path, monkeypatch):
    write(tmp_path / "standalone.js", '"<!--</SCRIPT>"')
    write(tmp_path / "NOTICES.txt", "MIT")
    monkeypatch.setattr(page, "STATIC", tmp_path)
    assert r'<script>"\x3C!--\x3C/SCRIPT>"</script>' in page.render_html({}, "")


def test_a_failed_write_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def disk_full(descriptor):
        raise OSError(28, "No space left on device")

    out = write(tmp_path / "out.html", "old")
    monkeypatch.setattr(os, "fsync", disk_full)
    with pytest.raises(OSError, match=r"No space left.*out\.html"):
        sv.export_html(dense_graph(), out)
    assert (list(tmp_path.iterdir()), out.read_text()) == ([out], "old")


def test_a_link_and_the_permissions_survive(tmp_path):
    real, link = write(tmp_path / "real.html", "old"), tmp_path / "link.html"
    real.chmod(0o640)
    link.symlink_to(real)
    sv.export_html(dense_graph(), link)
    assert link.is_symlink()
    assert (real.stat().st_mode & 0o777, real.read_bytes()[:9]) == (0o640, b"<!doctype")


def test_a_graph_file_is_never_overwritten(tmp_path, capsys):
    first, second = (saved(tmp_path / name, dense_graph()) for name in ("a.pb", "b.pb"))
    assert run(["export", str(first), "-o", str(first)]) == 2
    assert run(["diff", str(first), str(second), "--html", str(second)]) == 2
    assert first.read_bytes() == second.read_bytes() == dense_graph().SerializeToString()


def test_a_notebook_gets_the_same_page_in_a_frame(export):
    structure, found = sv.load(dense_graph()), sv.diff(dense_graph(), dense_graph(48))
    for shown in (structure, found):
        frame = re.search(r'<iframe [^<>]*srcdoc="([^"]*)"></iframe>', shown._repr_html_())
        assert html.unescape(frame[1]) == export(shown)
    assert sv.diff(structure.fingerprint, structure)._repr_html_() is None


def test_planet_is_under_3_mb(export, shared):
    assert len(export(shared / "corpus" / "planet-default").encode()) < 3_000_000
