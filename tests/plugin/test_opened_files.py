import gzip
import io

import pytest

from tb_structview import _limits
from tb_structview._plugin.opened_files import OpenedFiles
from tb_structview._plugin.tasks import Refusal
from tests.sources import files
from tests.sources.files import dense_graph, graph_event

SMALL, WIDE = dense_graph(24), dense_graph(48)
CONTENT = WIDE.SerializeToString()


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    return files.write_run(tmp_path_factory.mktemp("logs") / "run", graph_event(SMALL)).parents[1]


@pytest.fixture(scope="module")
def tab(open_tab, logdir):
    return open_tab(logdir)


def send(tab, content, name="wide.pb", content_type="application/octet-stream"):
    options = {"data": content, "content_type": content_type, "query_string": {"name": name}}
    return tab.request("v1/opened", method="POST", **options)


def opened(tab, *arguments):
    return send(tab, *arguments).json["graphs"][-1]["id"]


def listed(tab, *ids):
    keys = ",".join(graph_id.partition("-")[0] for graph_id in ids)
    return [graph["run"] for graph in tab.document(f"catalog?opened={keys}")["graphs"]]


@pytest.mark.parametrize(
    ("content", "parameters"),
    [
        (CONTENT, 528),
        (gzip.compress(files.as_text(WIDE).encode()), 528),
        (files.records(graph_event(SMALL), graph_event(WIDE)), 528),
        (files.saved_model(files.meta_graph(WIDE)).SerializeToString(), 528),
        (files.keras_archive(), 36),
    ],
    ids=["binary", "gzip", "events", "SavedModel", "keras"],
)
def test_a_file_is_viewed_compared_and_exported(tab, logdir, content, parameters):
    before = sorted(logdir.rglob("*"))
    graph = opened(tab, content, "../run/a::b@c?d=e#2")
    assert tab.document(f"model/{graph}")["trainable_parameters"] == parameters
    assert tab.get(f"compare/{tab.ids()['run']}/{graph}").status_code == 200
    assert tab.get(f"export?graph={graph}").status_code == 200
    assert listed(tab, graph)[-1] == "a::b@c?d=e#2 (opened)"
    assert sorted(logdir.rglob("*")) == before


def test_a_file_is_listed_only_for_its_key_and_until_it_is_closed(tab):
    first, second = opened(tab, CONTENT), opened(tab, CONTENT)
    assert list(tab.ids()) == ["run"]
    assert listed(tab, first, second) == ["run", "wide.pb (opened)", "wide.pb (opened, 2)"]
    assert tab.request(f"v1/opened/{first.partition('-')[0]}", method="DELETE").status_code == 204
    assert listed(tab, first, second) == ["run", "wide.pb (opened)"]
    assert [tab.get(f"model/{graph}").status_code for graph in (first, second)] == [404, 200]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"\x89PNG\r\n\x1a\n\0", "is an image"),
        (b" ", "is empty"),
        (files.records(files.scalar_event(1)), "holds no graph"),
    ],
)
def test_a_file_without_a_graph_is_refused_with_the_cause(tab, content, cause):
    response = send(tab, content)
    assert response.status_code == 422 and response.json["error"].startswith(f"wide.pb: {cause}")


def test_a_form_from_another_site_is_refused(tab):
    assert send(tab, CONTENT, content_type="text/plain").status_code == 415


def test_a_file_over_the_limit_is_refused_unread():
    body = io.BytesIO(CONTENT)
    with pytest.raises(Refusal) as refusal:
        OpenedFiles().add("big.pb", _limits.MAX_OPENED_BYTES + 1, body)
    assert "512 MiB" in refusal.value.reply.document()["error"]
    assert (refusal.value.reply.status, body.tell()) == (413, 0)


def test_files_on_their_way_count_against_the_limit():
    held = OpenedFiles()

    class Interrupted:
        def read(self, size):
            with pytest.raises(Refusal) as second:
                held.add("b.pb", len(CONTENT), io.BytesIO(CONTENT))
            assert second.value.reply.status == 429
            return b""

    with pytest.raises(Refusal):
        held.add("a.pb", _limits.MAX_OPENED_BYTES, Interrupted())
    assert held.add("b.pb", len(CONTENT), io.BytesIO(CONTENT))


@pytest.mark.parametrize("limit", [("MAX_HELD_BYTES", 2 * len(CONTENT)), ("MAX_HELD_FILES", 2)])
def test_the_file_used_longest_ago_makes_room(monkeypatch, limit):
    monkeypatch.setattr(_limits, *limit)
    held = OpenedFiles()
    keys = [held.add(name, len(CONTENT), io.BytesIO(CONTENT)) for name in "ab"]
    dropped = held.get(f"{keys[1]}-1").graph.path.store
    held.get(f"{keys[0]}-1")
    keys.append(held.add("c", len(CONTENT), io.BytesIO(CONTENT)))
    assert [graph.source for graph in held.graphs(keys)] == ["a", "c"]
    assert not dropped.data
