import gzip
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.summary.writer.record_writer import RecordWriter

from tb_structview import GraphError
from tb_structview._sources import find_graphs, list_graphs, read_source
from tb_structview._sources.decoding.records import RecordScanner
from tb_structview._sources.payload import Format
from tb_structview._sources.search import FileSearch
from tests.sources import files
from tests.sources.files import EVENTS, dense_graph, graph_event, meta_graph_event, records

SMALL, WIDE = dense_graph(24), dense_graph(48)


def contents(source):
    return [graph.read().content for graph in find_graphs(source)]


def found(search):
    return [graph for run in search.runs() for graph in run.graphs]


def test_reads_what_tensorboard_writes(tmp_path):
    with (tmp_path / EVENTS).open("wb") as file:
        RecordWriter(file).write(graph_event(SMALL, step=7).SerializeToString())
    (graph,) = find_graphs(tmp_path)
    assert (graph.run, graph.label, graph.step) == (".", "graph, step 7", 7)
    assert graph.read().content == SMALL


def test_every_graph_at_one_step_is_kept(tmp_path):
    files.write_run(tmp_path, graph_event(SMALL), graph_event(WIDE), graph_event(SMALL))
    assert contents(tmp_path) == [SMALL, WIDE, SMALL]
    assert [graph.label for graph in find_graphs(tmp_path)][1] == "graph (2 of 3)"


def test_a_graph_and_its_meta_graph_are_one(tmp_path):
    files.write_run(tmp_path, graph_event(SMALL), files.scalar_event(1), meta_graph_event(SMALL))
    (graph,) = find_graphs(tmp_path)
    assert graph.read().format is Format.META_GRAPH
    assert "train_op" in graph.read().content.collection_def


def test_another_graph_of_equal_size_is_no_twin(tmp_path):
    assert SMALL.ByteSize() == WIDE.ByteSize()
    files.write_run(tmp_path, graph_event(SMALL), meta_graph_event(WIDE))
    assert [graph.format for graph in find_graphs(tmp_path)] == ["GraphDef", "MetaGraph"]


def test_logging_a_graph_again_does_not_lose_its_collections(tmp_path):
    files.write_run(tmp_path, graph_event(SMALL), meta_graph_event(SMALL), graph_event(SMALL, 2.0))
    assert read_source(tmp_path).format is Format.META_GRAPH
    files.append(tmp_path / EVENTS, records(graph_event(WIDE, 3.0)))
    assert read_source(tmp_path).content == WIDE


def test_a_damaged_meta_graph_falls_back_on_its_twin(tmp_path):
    files.write(
        tmp_path / EVENTS, files.flip(records(graph_event(SMALL), meta_graph_event(SMALL)), -6)
    )
    payload = read_source(tmp_path)
    assert payload.content == SMALL
    assert "MetaGraph is damaged" in payload.warnings[0]


def test_a_trace_gives_each_function_and_prefers_the_largest(tmp_path):
    deep = dense_graph(layers=("a", "b", "c"))
    files.write_run(tmp_path, files.trace_event(*[files.eager_op()] * 5000, deep, SMALL))
    assert [function.pre_optimization_graph for function in contents(tmp_path)] == [deep, SMALL]
    assert read_source(tmp_path).content.pre_optimization_graph == deep


@pytest.mark.parametrize(
    ("event", "preferred"),
    [
        (graph_event(SMALL), Format.GRAPH_DEF),
        (files.trace_event(SMALL), Format.TRACE),
        (files.trace_event(files.eager_op()), Format.KERAS_JSON),
    ],
    ids=["graph", "trace", "eager op"],
)
def test_an_op_graph_of_the_model_comes_before_newer_keras_json(tmp_path, event, preferred):
    files.write_run(tmp_path, event, files.keras_event(time=9.0))
    assert len(find_graphs(tmp_path)) == 2
    assert read_source(tmp_path).format is preferred


def test_a_scalar_named_like_a_graph_plugin_is_no_graph(tmp_path):
    files.write_run(tmp_path, files.scalar_event(1, tag="graph_keras_model"))
    assert find_graphs(tmp_path) == []
    with pytest.raises(GraphError, match="holds no graph"):
        read_source(tmp_path)


def test_an_empty_graph_is_explained(tmp_path):
    files.write_run(tmp_path, graph_event(type(SMALL)(versions={"producer": 1})))
    with pytest.raises(GraphError, match="empty graph"):
        read_source(tmp_path)


def test_a_wrong_bit_in_the_newest_graph_is_an_error_not_an_older_graph(tmp_path):
    data = records(graph_event(WIDE), graph_event(SMALL, time=2.0))
    files.write(tmp_path / EVENTS, files.flip(data, data.rindex(b"Relu") + 3))
    with pytest.raises(GraphError, match=f"{EVENTS}#2.*checksum"):
        read_source(tmp_path)


@pytest.mark.parametrize(
    "damaged",
    [files.flip(records(files.scalar_event(1)), 2), bytes(10_000), b"stray"],
    ids=["length", "zeros", "junk"],
)
@pytest.mark.parametrize("before", [b"", records(files.scalar_event(0))], ids=["first", "later"])
def test_graphs_after_damage_are_found_with_a_warning(tmp_path, before, damaged):
    files.write(tmp_path / EVENTS, before + damaged + records(graph_event(SMALL)))
    payload = read_source(tmp_path)
    assert payload.content == SMALL
    assert payload.warnings == (
        f"The event file is damaged at byte {len(before)}; records were skipped.",
    )


def test_a_graph_that_is_still_being_written_appears_when_it_is_whole(tmp_path):
    data = records(graph_event(SMALL))
    path = files.write(tmp_path / EVENTS, data[:100])
    with pytest.raises(GraphError, match="still being written"):
        read_source(tmp_path)
    search = FileSearch(tmp_path)
    assert found(search) == []
    files.append(path, data[100:])
    (graph,) = found(search)
    assert (graph.read().content, graph.read().warnings) == (SMALL, ())


def test_ids_hold_as_the_file_grows(tmp_path):
    path = files.write_run(tmp_path, graph_event(SMALL))
    search = FileSearch(tmp_path)
    (first,) = found(search)
    files.append(path, records(meta_graph_event(SMALL), graph_event(WIDE)))
    assert [graph.id for graph in found(search)] == [first.id, f"{path}#2"]
    assert first.read().content == SMALL


def test_a_replaced_file_is_read_again(tmp_path):
    scalars = [files.scalar_event(step) for step in range(9)]
    files.write_run(tmp_path, graph_event(SMALL), *scalars)
    search = FileSearch(tmp_path)
    (stale,) = found(search)
    files.write_run(tmp_path, graph_event(WIDE), *scalars, *scalars)
    assert [graph.read().content for graph in found(search)] == [WIDE]
    with pytest.raises(GraphError, match="has changed"):
        stale.read()


def test_a_gzip_file_that_is_cut_short_gives_what_it_has(tmp_path):
    scalars = [files.scalar_event(step) for step in range(500)]
    files.write(
        tmp_path / f"{EVENTS}.gz", gzip.compress(records(graph_event(SMALL), *scalars))[:-99]
    )
    assert contents(tmp_path) == [SMALL]
    assert "cut short" in list_graphs(tmp_path).problems[0].message


class CountingFile(io.BytesIO):
    bytes_read = 0

    def read(self, size=-1):
        data = super().read(size)
        self.bytes_read += len(data)
        return data


def test_scanning_skips_large_records_and_what_it_has_seen():
    image = files.blob_event("images", "sample", b"\xff" * 1_000_000)
    old, new = records(image, image, graph_event(SMALL)), records(graph_event(WIDE))
    file, scanner = CountingFile(old + new), RecordScanner()
    assert len(list(scanner.scan(file, len(old)))) == 1
    assert file.bytes_read < len(old) / 100
    file.bytes_read = 0
    assert len(list(scanner.scan(file, len(old + new)))) == 1
    assert file.bytes_read == len(new)


@settings(max_examples=60)
@given(
    st.lists(st.tuples(st.sampled_from("gki"), st.integers(0, 9000)), max_size=12),
    st.lists(st.floats(0, 1), max_size=4),
)
def test_scanning_finds_every_graph_wherever_the_writer_pauses(kinds, pauses):
    make = {
        "g": lambda size: graph_event(dense_graph(layers=("a" * (size // 9 + 1),)), step=size),
        "k": lambda size: files.blob_event("graph_keras_model", "keras", b" " * size),
        "i": lambda size: files.blob_event("images", "sample", b" " * size),
    }
    events = [make[kind](size) for kind, size in kinds]
    data, scanner = records(*events), RecordScanner()
    ends = sorted(int(pause * len(data)) for pause in [*pauses, 1])
    got = [record for end in ends for record in scanner.scan(io.BytesIO(data), end)]
    assert [data[start : start + size] for start, size in got] == [
        event.SerializeToString()
        for event, (kind, _) in zip(events, kinds, strict=True)
        if kind != "i"
    ]
    assert scanner.first_damage is None
