import gzip
import json
import subprocess
import sys
import tempfile

import pytest

from tb_structview import GraphError
from tb_structview._sources import choose_graph, find_graphs, list_graphs, read_source
from tb_structview._sources.decoding.opening import open_content
from tests.sources import files
from tests.sources.files import EVENTS, dense_graph, graph_event

SMALL, WIDE = dense_graph(24), dense_graph(48)


def test_runs_come_in_natural_order(tmp_path):
    for run in ("run-10", "run-2/eval", "run-2", "."):
        files.write_run(tmp_path / run, graph_event(SMALL))
    assert [graph.run for graph in find_graphs(tmp_path)] == [".", "run-2", "run-2/eval", "run-10"]


def test_an_id_reads_its_graph(tmp_path):
    files.write_run(tmp_path / "lr=0.1 #2 [old]", graph_event(SMALL), graph_event(WIDE))
    first, second = find_graphs(tmp_path)
    assert [read_source(graph.id).content for graph in (first, second)] == [SMALL, WIDE]
    with pytest.raises(GraphError, match="no graph 3: it holds 2 graphs"):
        read_source(f"{first.path}#3")


def test_a_file_named_like_an_id_is_that_file(tmp_path):
    files.write(tmp_path / "graph", SMALL.SerializeToString())
    assert read_source(files.write(tmp_path / "graph#1", WIDE.SerializeToString())).content == WIDE


def test_a_run_opens_with_its_newest_logged_graph(tmp_path):
    files.write_run(tmp_path, graph_event(WIDE, time=5.0), name=f"{EVENTS}.a")
    files.write_run(tmp_path, graph_event(SMALL, time=2.0), name=f"{EVENTS}.b")
    files.write(tmp_path / "graph.pbtxt", files.as_text(SMALL))
    assert [graph.preferred for graph in find_graphs(tmp_path)] == [True, False, False]
    assert read_source(tmp_path).content == WIDE
    assert read_source(tmp_path).warnings == ("The run holds 3 graphs; this is the newest.",)


def test_choosing_among_runs_is_said_in_a_warning(tmp_path):
    files.write_run(tmp_path / "new", graph_event(WIDE, time=5.0))
    files.write_run(tmp_path / "old", graph_event(SMALL, time=2.0))
    assert read_source(tmp_path).warnings == (
        "The folder holds 2 runs with graphs; this is the newest, new.",
    )
    files.write_run(tmp_path, graph_event(SMALL, time=1.0))
    assert choose_graph(tmp_path).run == "."


def test_a_bad_file_is_a_problem_and_hides_no_other_run(tmp_path):
    files.write_run(tmp_path / "good", graph_event(SMALL))
    files.write(tmp_path / "bad" / EVENTS, files.records(graph_event(SMALL))[:-50])
    listing = list_graphs(tmp_path)
    assert [graph.run for graph in listing.graphs] == ["good"]
    assert [problem.source for problem in listing.problems] == [f"bad/{EVENTS}"]


def test_the_other_files_of_a_run_are_passed_over(tmp_path):
    files.write_run(tmp_path, graph_event(SMALL))
    for name, content in {
        f"._{EVENTS}": b"\0\x05\x16\x07" + bytes(99),
        f"{EVENTS}.later": b"",
        "checkpoint": 'model_checkpoint_path: "model.ckpt-2"',
        "projector_config.pbtxt": 'embeddings { tensor_name: "e" }',
        "fingerprint.pb": b"\x08\x01\x10\x02",
        "args.json": '{"lr": 1}',
        "lines.json": '{"a": 1}\n{"a": 2}',
        "tokenizer.json": '{"class_name": "Tokenizer", "config": {"num_words": 9}}',
        "notes.txt": "each node {of the tree} is a word",
    }.items():
        files.write(tmp_path / name, content)
    listing = list_graphs(tmp_path)
    assert ([graph.path.name for graph in listing.graphs], listing.problems) == ([EVENTS], [])


def test_links_are_followed_once(tmp_path):
    logs = tmp_path / "logs"
    files.write_run(logs / "run", graph_event(SMALL))
    files.write_run(tmp_path / "elsewhere", graph_event(SMALL))
    for name, target in [("latest", "run"), ("far", "../elsewhere"), ("up", "."), ("me", "me")]:
        (logs / name).symlink_to(target)
    assert [graph.run for graph in find_graphs(logs)] == ["run", "far"]


@pytest.mark.parametrize(
    ("source", "cause"),
    [("missing", "no such file"), ("", "not a path"), ("nowhere://bucket/logs", "nowhere")],
)
def test_a_source_that_is_not_there_is_an_error(source, cause):
    with pytest.raises(GraphError, match=cause):
        find_graphs(source)


def test_reading_never_imports_tensorflow(tmp_path):
    files.write_run(tmp_path, graph_event(SMALL), files.trace_event(SMALL), files.keras_event())
    files.write(tmp_path / "graph.pbtxt", files.as_text(SMALL))
    program = (
        "import sys, tb_structview as sv;"
        "print(len([graph.read() for graph in sv.find_graphs(sys.argv[1])]),"
        "{'tensorflow', 'numpy'} & sys.modules.keys())"
    )
    output = subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True)
    assert output.strip() == "4 set()"


def test_the_corpus_is_listed_whole(shared):
    for path in sorted(shared.glob("corpus/*/truth.json")):
        truth = json.loads(path.read_text())
        listing = list_graphs(path.parent / truth["source"])
        assert listing.problems == []
        expected = truth.get("graphs", 1)  # A trace counts once there, and here for each function.
        assert len(listing.graphs) >= expected > 0 or len(listing.graphs) == expected, path


def test_a_gzipped_keras_archive_is_read_with_its_folder(tmp_path):
    """zipfile needs `seekable`, which a spooled file lacks on Python 3.10."""
    files.write(tmp_path / "model.keras.gz", gzip.compress(files.keras_archive()))
    with open_content(tmp_path / "model.keras.gz") as content:
        assert not isinstance(content.span.file, tempfile.SpooledTemporaryFile)
    assert [graph.format for graph in list_graphs(tmp_path).graphs] == ["Keras JSON"]


def test_a_saved_models_fingerprint_is_named_and_is_no_graph(tmp_path):
    hashes = b"".join(bytes([number << 3]) + b"\x9c" * 8 + b"\x01" for number in range(1, 6))
    path = files.write(
        tmp_path / "fingerprint.pb", hashes + b"\x32\x00\x3a\x141234567890123456789A"
    )
    listing = list_graphs(tmp_path)
    assert (listing.graphs, listing.problems) == ([], [])
    assert "SavedModel's fingerprint" in list_graphs(path).problems[0].message
