import shutil

import pytest
from tensorboard.backend.event_processing import data_provider, plugin_event_multiplexer

from tb_structview._plugin import catalog as catalog_module
from tb_structview._plugin.roots import Root
from tb_structview._sources.search import FileSearch
from tests.sources import files, remote
from tests.sources.files import dense_graph, graph_event

SMALL, WIDE = dense_graph(24), dense_graph(48)


def largest_shape(tab, graph_id):
    variables = tab.document(f"variables/{graph_id}")["variables"]
    return max(variables, key=lambda variable: variable["size"])["shape"]


def real_provider(logdir, name=None):
    multiplexer = plugin_event_multiplexer.EventMultiplexer()
    multiplexer.AddRunsFromDirectory(str(logdir), name).Reload()
    return data_provider.MultiplexerDataProvider(multiplexer, str(logdir))


def test_a_lone_graph_file_makes_the_tab_active(open_tab, tmp_path):
    files.write_run(tmp_path, files.scalar_event(1))
    tab = open_tab(tmp_path)
    assert tab.catalog()["graphs"] == []
    assert not tab.plugin.is_active()
    files.write(tmp_path / "export" / "graph.pbtxt", files.as_text(SMALL))
    assert list(tab.ids()) == ["export"]
    assert tab.plugin.is_active()


def test_a_logdir_that_does_not_exist_yet_is_empty(open_tab, tmp_path):
    catalog = open_tab(tmp_path / "logs").catalog()
    assert (catalog["graphs"], catalog["problems"]) == ([], [])


def test_files_that_grow_are_replaced_or_vanish(open_tab, tmp_path):
    path = files.write_run(tmp_path / "run", graph_event(SMALL))
    tab = open_tab(tmp_path)
    (before,) = tab.catalog()["graphs"]
    assert largest_shape(tab, before["id"]) == "8×24"

    files.append(path, files.records(files.scalar_event(1)))
    assert tab.catalog()["graphs"] == [before]

    files.write_run(tmp_path / "run", graph_event(WIDE))
    (after,) = tab.catalog()["graphs"]
    assert (after["id"], after["revision"] == before["revision"]) == (before["id"], False)
    assert largest_shape(tab, after["id"]) == "8×48"
    assert tab.overview()["total"] == 1

    shutil.rmtree(tmp_path / "run")
    assert tab.catalog()["graphs"] == []
    assert tab.get(f"model/{before['id']}").status_code == 404
    assert tab.overview()["groups"] == []


def test_a_new_run_joins_the_overview(open_tab, tmp_path):
    files.write_run(tmp_path / "b", graph_event(SMALL))
    tab = open_tab(tmp_path)
    assert len(tab.overview()["groups"]) == 1
    for run, graph in [("c", SMALL), ("a", WIDE)]:
        files.write_run(tmp_path / run, graph_event(graph))
        ids = tab.ids()
        groups = [group["graphs"] for group in tab.overview()["groups"]]
        assert groups[-1] == [ids["b"], ids["c"]]
    assert groups[0] == [ids["a"]]


def test_ids_outlive_a_restart_and_a_move(open_tab, tmp_path):
    files.write_run(tmp_path / "logs" / "run", graph_event(SMALL))
    before = open_tab(tmp_path / "logs").ids()
    assert open_tab((tmp_path / "logs").rename(tmp_path / "moved")).ids() == before


def test_logdir_spec(open_tab, tmp_path):
    for run in ("one", "one/eval", "x/logs", "y/logs"):
        files.write_run(tmp_path / run, graph_event(SMALL))
    spec = f"A:{tmp_path / 'one'},{tmp_path / 'x/logs'},{tmp_path / 'y/logs'}"
    ids = open_tab(logdir_spec=spec).ids()
    assert list(ids) == ["A", "A/eval", "x/logs", "y/logs"]
    assert len(set(ids.values())) == 4


def test_sources_stand_in_for_the_logdir(open_tab, tmp_path):
    log = files.write_run(tmp_path / "run", graph_event(SMALL), graph_event(WIDE))
    text = files.write(tmp_path / "a,b:c.pbtxt", files.as_text(SMALL))
    tab = open_tab(tmp_path, structview_source=[f"{log}#2", str(text)])
    ids = tab.ids()
    assert list(ids) == ["run#2", text.name]
    assert [largest_shape(tab, graph) for graph in ids.values()] == ["8×48", "8×24"]


def test_a_logdir_that_fsspec_cannot_open_is_read_through_the_data_provider(open_tab, tmp_path):
    files.write_run(tmp_path / "graph", graph_event(WIDE), files.meta_graph_event(WIDE))
    files.write_run(tmp_path / "keras", files.keras_event())
    files.write_run(tmp_path / "trace", files.trace_event(files.eager_op(), SMALL))
    tab = open_tab("nowhere://bucket/logs", real_provider(tmp_path))
    catalog, ids = tab.catalog(), tab.ids()
    assert [graph["format"] for graph in catalog["graphs"]] == ["GraphDef", "Keras JSON", "trace"]
    assert "nowhere" in catalog["notes"][0] and "collections" in catalog["notes"][1]
    assert [largest_shape(tab, graph) for graph in ids.values()] == ["8×48", "8×4", "8×24"]


def test_a_spec_mixes_local_and_remote_runs(open_tab, tmp_path):
    files.write_run(tmp_path / "near", graph_event(SMALL))
    files.write_run(tmp_path / "far" / "run", graph_event(WIDE))
    spec = f"near:{tmp_path / 'near'},far:nowhere://bucket/logs"
    tab = open_tab(data_provider=real_provider(tmp_path), logdir_spec=spec)
    assert [graph["run"] for graph in tab.catalog()["graphs"]] == ["near", "far/run"]


def test_a_failing_provider_is_a_problem(open_tab):
    class Unreachable:
        def read_blob_sequences(self, *args, **options):
            raise ConnectionError

    (problem,) = open_tab("nowhere://bucket/logs", Unreachable()).catalog()["problems"]
    assert "ConnectionError" in problem["message"]


def test_the_overview_outlives_its_worker(open_tab, tmp_path):
    files.write_run(tmp_path, graph_event(SMALL))
    tab = open_tab(tmp_path)
    before = tab.overview()
    tab.plugin.close()
    assert tab.overview() == before
    assert len(before["groups"]) == 1


def test_a_long_search_rests_until_the_tab_is_opened(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog_module, "_UNASKED_SECONDS", -1)
    for run in "abc":
        files.write_run(tmp_path / run, graph_event(SMALL))
    catalog = catalog_module.Catalog([Root("", FileSearch(tmp_path))])
    assert catalog.wait_for_anything(timeout=None)
    assert len(catalog.graphs()) == 1
    assert catalog.refresh(timeout=None)
    assert len(catalog.graphs()) == 3


def test_a_long_search_goes_on_until_the_tab_has_something_to_show(tmp_path, monkeypatch):
    monkeypatch.setattr(catalog_module, "_UNASKED_SECONDS", -1)
    files.write_run(tmp_path / "a", files.scalar_event(1))
    files.write(tmp_path / "b/graph.pbtxt", files.as_text(SMALL))
    assert catalog_module.Catalog([Root("", FileSearch(tmp_path))]).wait_for_anything(timeout=60)


@pytest.mark.parametrize("scheme", remote.SCHEMES)
def test_a_remote_logdir_is_read_whole_and_each_graph_once(open_tab, tmp_path, scheme):
    files.write_run(tmp_path / "a", graph_event(WIDE), files.meta_graph_event(WIDE))
    files.write(tmp_path / "b/graph.pbtxt", files.as_text(SMALL))
    tab = open_tab(remote.published(tmp_path, scheme))
    catalog, ids = tab.catalog(), tab.ids()
    assert [graph["format"] for graph in catalog["graphs"]] == ["MetaGraph", "GraphDef"]
    assert (catalog["notes"], catalog["problems"]) == ([], [])
    assert [largest_shape(tab, graph) for graph in ids.values()] == ["8×48", "8×24"]
    with remote.counted() as calls:
        for key in ("model/{a}", "ops/{b}", "compare/{a}/{b}", "catalog"):
            tab.document(key.format(**ids))
    assert calls.reads == []


@pytest.mark.parametrize("scheme", ["file://", "nowhere://"])
def test_a_spec_without_names_lists_each_run_once(open_tab, tmp_path, scheme):
    multiplexer = plugin_event_multiplexer.EventMultiplexer()
    for folder, run in (("a", "near"), ("a", "."), ("b", "far")):
        files.write_run(tmp_path / folder / run, graph_event(SMALL))
        multiplexer.AddRunsFromDirectory(str(tmp_path / folder))
    provider = data_provider.MultiplexerDataProvider(multiplexer.Reload(), "")
    tab = open_tab(data_provider=provider, logdir_spec=f"{tmp_path}/a,{scheme}{tmp_path}/b")
    assert [graph["run"] for graph in tab.catalog()["graphs"]] == ["a", "a/near", "b/far"]


def test_a_link_to_a_remote_run_works_with_and_without_fsspec(open_tab, tmp_path):
    files.write_run(tmp_path, graph_event(WIDE), files.meta_graph_event(WIDE))
    files.write_run(tmp_path / "keras", files.keras_event())
    files.write_run(tmp_path / "trace", files.trace_event(SMALL, WIDE))
    provider = real_provider(tmp_path)
    # What release 0.1.0 gave them, through the provider.
    released = ["ef3b81c53d53", "fcf532699310", "7310ae42935a", "1d82ec16e215"]
    for logdir in (f"file://{tmp_path}", "nowhere://logs"):
        assert [g["id"] for g in open_tab(logdir, provider).catalog()["graphs"]] == released


def test_a_url_with_nothing_behind_it_says_so(open_tab):
    assert open_tab("memory://mistyped").catalog()["notes"] == [
        "The logdir was not found at its URL."
    ]


def test_a_url_that_cannot_be_opened_is_a_problem(open_tab):
    (problem,) = open_tab("nowhere://logs").catalog()["problems"]
    assert "nowhere" in problem["message"]
