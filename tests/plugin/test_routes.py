import base64
import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from tb_structview._plugin import plugin, routes
from tests.sources import files
from tests.sources.files import EVENTS, dense_graph, graph_event


@pytest.fixture(scope="module")
def logdir(tmp_path_factory):
    root = tmp_path_factory.mktemp("logs")
    for run, units in [("a", 24), ("b", 48), ("c", 24)]:
        files.write_run(root / run, graph_event(dense_graph(units)))
    files.write_run(root / "deep", graph_event(dense_graph(layers=[f"l{i}" for i in range(300)])))
    files.write(
        root / "damaged" / EVENTS, files.flip(files.records(graph_event(dense_graph())), -9)
    )
    files.write(root / "unfinished" / EVENTS, files.records(graph_event(dense_graph()))[:-9])
    return root


@pytest.fixture(scope="module")
def tab(open_tab, logdir):
    return open_tab(logdir)


@pytest.fixture(scope="module")
def ids(tab):
    return tab.ids()


def test_catalog_lists_graphs_and_problems(tab):
    catalog = tab.catalog()
    assert [graph["run"] for graph in catalog["graphs"]] == ["a", "b", "c", "damaged", "deep"]
    assert [problem["source"] for problem in catalog["problems"]] == [f"unfinished/{EVENTS}"]
    assert all(re.fullmatch(r"\w+", graph["id"]) for graph in catalog["graphs"])


def test_each_document_of_a_graph(tab, ids):
    model = tab.document(f"model/{ids['a']}")
    assert [layer["name"] for layer in model["layers"]] == ["hidden", "logits"]
    variables = tab.document(f"variables/{ids['a']}")["variables"]
    assert [variable["shape"] for variable in variables] == ["8×24", "24×3"]
    assert "hidden/MatMul" in tab.document(f"ops/{ids['a']}")["names"]
    assert len(tab.document(f"attributes/{ids['a']}/0")["ops"]) == 7


def test_compare(tab, ids):
    assert tab.document(f"compare/{ids['a']}/{ids['b']}")["verdict"] == "different"
    assert tab.document(f"compare/{ids['a']}/{ids['c']}")["verdict"] == "identical"


def test_a_scope_narrows_the_model(tab, ids):
    scope = base64.urlsafe_b64encode(b"hidden").decode().rstrip("=")
    model = tab.document(f"model/{ids['a']}~{scope}")
    assert [layer["name"] for layer in model["layers"]] == ["hidden"]


def test_overview_groups_runs_and_reports_those_that_fail(tab, ids):
    overview = tab.overview()
    groups = [group["graphs"] for group in overview["groups"]]
    assert groups == [[ids["a"], ids["c"]], [ids["b"]], [ids["deep"]]]
    assert [problem["source"] for problem in overview["problems"]] == [f"damaged/{EVENTS}"]


def test_export_is_a_download_of_both_graphs(tab, ids):
    response = tab.get(f"export?graph={ids['a']}&other={ids['b']}&view=mode%3Dcompare")
    assert response.headers["Content-Disposition"].startswith("attachment")
    packed = re.search(r'id="structview-documents">([^<]*)<', response.text)[1]
    content = json.loads(gzip.decompress(base64.b64decode(packed)))
    assert content["view"] == "mode=compare"
    assert f"compare/{ids['a']}/{ids['b']}" in content["documents"]


def test_a_damaged_graph_is_a_client_error_that_names_its_file(tab, ids):
    response = tab.get(f"model/{ids['damaged']}")
    assert response.status_code == 422
    assert re.match(f"damaged/{EVENTS}: .*checksum", response.json["error"])


def test_no_document_holds_a_local_path(tab, ids, logdir):
    keys = ["catalog", "overview", *(f"model/{graph}" for graph in ids.values())]
    assert not any(logdir.name in tab.get(key).text for key in keys)


@pytest.mark.parametrize(
    ("key", "status"),
    [
        ("", 404),
        ("model", 404),
        ("model/0123456789ab", 404),
        (f"model/a/{EVENTS}", 404),
        ("model/..%2F..%2Fgraph.pb", 404),
        ("model/{a}~", 400),
        ("model/{a}~_w", 400),
        ("model/{a}~a", 400),
        ("model/{a}~bm93aGVyZQ", 422),
        ("attributes/{a}/1", 404),
        ("attributes/{a}/-1", 404),
        ("compare/{a}", 404),
        ("export", 400),
        ("export?graph={a}&other=x", 404),
    ],
)
def test_a_bad_request_gets_a_message(tab, ids, key, status):
    response = tab.get(key.format(**ids))
    assert (response.status_code, list(response.json)) == (status, ["error"])


def test_only_get_is_allowed(tab):
    assert tab.request("v1/catalog", method="POST").status_code == 405


def test_large_documents_are_gzipped_for_clients_that_accept_it(tab, ids):
    key = f"model/{ids['deep']}"
    packed = tab.get(key, headers={"Accept-Encoding": "gzip"})
    assert packed.headers["Content-Encoding"] == "gzip"
    assert json.loads(gzip.decompress(packed.data)) == tab.document(key)


def test_many_clients_get_the_same_document(tab, ids):
    with ThreadPoolExecutor(20) as clients:
        first, *others = clients.map(tab.document, [f"ops/{ids['deep']}"] * 20)
    assert others == [first] * 19


def test_long_work_answers_with_progress(open_tab, logdir, ids, monkeypatch):
    fresh = open_tab(logdir)
    fresh.catalog()
    monkeypatch.setattr(routes, "HOLD_SECONDS", 0)
    response = fresh.request(f"v1/model/{ids['deep']}")
    assert (response.status_code, set(response.json)) == (202, {"stage", "fraction"})


def test_static_files_come_from_their_folder_alone(tab, tmp_path, monkeypatch):
    files.write(tmp_path / "static" / "index.js", "export function render() {}")
    files.write(tmp_path / "outside.js", "")
    monkeypatch.setattr(plugin, "STATIC_FOLDER", tmp_path / "static")
    response = tab.request("index.js")
    assert (response.mimetype, response.text) == ("text/javascript", "export function render() {}")
    again = tab.request("index.js", headers={"If-None-Match": response.headers["ETag"]})
    assert again.status_code == 304
    assert tab.request("..%2Foutside.js").status_code == 404


def test_an_export_waits_for_a_scan_that_has_not_found_its_graph(
    open_tab, logdir, ids, monkeypatch
):
    monkeypatch.setattr(routes, "HOLD_SECONDS", 0)
    response = open_tab(logdir).request(f"v1/export?graph={ids['a']}")
    assert response.status_code == 200
    assert response.text.startswith("<!doctype html>")
