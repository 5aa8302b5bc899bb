"""Sources behind a URL. Only fsspec's local and in-memory file systems are used."""

import gzip
import json
import sys
from unittest import mock

import pytest

import tb_structview as sv
from tb_structview._cli.main import run
from tb_structview._sources import list_graphs
from tb_structview._sources.locations import locate, plain_path
from tb_structview._sources.search import FileSearch
from tests.sources import files, remote
from tests.sources.files import dense_graph, graph_event

SMALL, WIDE = dense_graph(24), dense_graph(48)


@pytest.fixture
def logs(tmp_path):
    folder = tmp_path / "logs"
    files.write_run(folder / "tf1", graph_event(SMALL), files.meta_graph_event(SMALL))
    files.write_run(folder / "one step", graph_event(SMALL), graph_event(WIDE))
    files.write(folder / "deep/text/graph.pbtxt.gz", gzip.compress(files.as_text(WIDE).encode()))
    files.write(folder / "keras/model.keras", files.keras_archive())
    files.write(folder / "broken/graph.pbtxt.gz", gzip.compress(files.as_text(WIDE).encode())[:99])
    return folder


@pytest.mark.parametrize("scheme", remote.SCHEMES)
def test_a_url_gives_what_its_folder_does(logs, scheme):
    def facts(source):
        listing = list_graphs(source)
        graphs = [(g.run, g.label, g.format, sv.load(g.id).to_dict()) for g in listing.graphs]
        return graphs, listing.problems

    graphs, problems = facts(remote.published(logs, scheme))
    assert (graphs, problems) == facts(logs)
    assert (len(graphs), len(problems)) == (5, 1)


def test_the_commands_take_urls(logs, tmp_path, capsys):
    files.write(logs / "model.json", json.dumps(sv.load(logs / "tf1").to_dict()))
    url = remote.published(logs, "memory://")
    assert run(["diff", f"{url}/model.json", f"{url}/tf1"]) == 0
    assert run(["diff", f"{url}/tf1", f"{url}/one step"]) == 1
    assert run(["list", url]) == 0
    assert f"{url}/one step/{files.EVENTS}#2" in capsys.readouterr().out
    assert run(["export", url, "-o", str(tmp_path / "page.html")]) == 0
    assert run(["summary", f"{url}/gone"]) == 2
    assert f"{url}/gone: there is no such file" in capsys.readouterr().err


def test_reads_are_few_and_a_reload_reads_only_what_is_new(tmp_path):
    scalars = files.records(*map(files.scalar_event, range(1000))) * 200
    files.append(path := files.write_run(tmp_path / "run", graph_event(SMALL)), scalars)
    size = path.stat().st_size
    search = FileSearch(f"file://{tmp_path}")
    with remote.counted() as calls:
        (graph,) = [graph for run in search.runs() for graph in run.graphs]
    assert size > 8e6 and len(calls.reads) <= 5 and sum(calls.reads) == size
    with remote.counted() as calls:
        sv.load(graph)
    assert calls.reads == [64 * 1024]
    with remote.counted() as calls:
        list(search.runs())
    assert (calls.reads, calls.listings) == ([], 2) and calls.statuses <= 2
    files.append(path, files.records(graph_event(WIDE)))
    with remote.counted() as calls:
        assert sum(len(run.graphs) for run in search.runs()) == 2
    assert len(calls.reads) <= 3 and sum(calls.reads) < 200_000


def test_large_records_that_are_no_graphs_are_not_fetched(tmp_path):
    image = files.blob_event("images", "sample", bytes(4 * 1024**2))
    files.write_run(tmp_path, image, image, image, graph_event(SMALL))
    with remote.counted() as calls:
        assert len(sv.find_graphs(f"file://{tmp_path}")) == 1
    assert len(calls.reads) <= 4 and sum(calls.reads) < 300_000


@pytest.mark.parametrize("scheme", ["file://", "simplecache::file://"])
def test_a_file_that_grows_or_is_replaced_is_read_again(tmp_path, scheme):
    path = files.write_run(tmp_path, graph_event(SMALL))
    search = FileSearch(f"{scheme}{tmp_path}")

    def sizes():
        return [sv.load(g).trainable_parameters for run in search.runs() for g in run.graphs]

    assert sizes() == [264]
    files.append(path, files.records(graph_event(WIDE)))
    assert sizes() == [264, 528]
    files.write_run(tmp_path, graph_event(WIDE))
    assert sizes() == [528]
    files.write_run(tmp_path, graph_event(SMALL))
    assert sv.load(f"{scheme}{tmp_path}").trainable_parameters == 264


def test_links_are_followed_once(tmp_path):
    files.write_run(tmp_path / "logs/run", graph_event(SMALL))
    files.write_run(tmp_path / "elsewhere", graph_event(SMALL))
    for name, target in {"latest": "run", "up": ".", "far": "../elsewhere", "no": "x"}.items():
        (tmp_path / "logs" / name).symlink_to(target)
    assert [graph.run for graph in sv.find_graphs(f"file://{tmp_path}/logs")] == ["run", "far"]


def test_without_fsspec_the_extra_is_named(logs, monkeypatch):
    monkeypatch.setitem(sys.modules, "fsspec.core", None)
    with pytest.raises(sv.GraphError, match=r"tb-structview\[remote\]"):
        sv.load(f"file://{logs}")


def test_a_failing_read_is_an_error_without_its_text_and_is_tried_again(logs):
    search = FileSearch(f"file://{logs}/tf1")
    target = "fsspec.implementations.local.LocalFileSystem.cat_file"
    with mock.patch(target, side_effect=RuntimeError("token=secret")):
        (problem,) = [problem for run in search.runs() for problem in run.problems]
    assert problem.message == "cannot be read: RuntimeError"
    assert sum(len(run.graphs) for run in search.runs()) == 1


def test_names_in_urls():
    assert str(locate("a1::b2://x/y/::c3://z") / "run") == "a1::b2://x/y/run::c3://z"
    assert str(locate("memory://x/y/model.pb").parent) == "memory://x/y"
    assert str(plain_path(locate("nowhere://me:secret@host/a.pb?token=secret"))) == "/host/a.pb"
