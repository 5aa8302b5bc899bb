import gzip
import io
import json
import os
import zipfile

import pytest
from google.protobuf import text_format

from tb_structview import GraphError, _limits
from tb_structview._sources import content_digest, find_graphs, read_source
from tb_structview._sources.decoding.printed_nodes import parse_printed
from tb_structview._sources.payload import Format
from tests.sources import files
from tests.sources.files import as_text

GRAPH = files.dense_graph(layers=("caché", "logits"))
META = files.meta_graph(GRAPH)
TEXT = text_format.MessageToString(GRAPH, as_utf8=True)
KERAS = files.keras_json()
CONFIG = json.loads(KERAS)["config"]


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    return lambda content: read_source(files.write(tmp_path / "model.onnx", content))


FORMATS = {
    "binary GraphDef": (GRAPH.SerializeToString(), Format.GRAPH_DEF, GRAPH),
    "text GraphDef": (TEXT.encode(), Format.GRAPH_DEF, GRAPH),
    "binary MetaGraph": (META.SerializeToString(), Format.META_GRAPH, META),
    "text MetaGraph": (as_text(META).encode(), Format.META_GRAPH, META),
    "binary SavedModel": (files.saved_model(META).SerializeToString(), Format.SAVED_MODEL, META),
    "text SavedModel": (as_text(files.saved_model(META)).encode(), Format.SAVED_MODEL, META),
    "event file": (files.records(files.graph_event(GRAPH)), Format.GRAPH_DEF, GRAPH),
    "unframed event": (files.graph_event(GRAPH).SerializeToString(), Format.GRAPH_DEF, GRAPH),
    "Keras JSON": (KERAS.encode(), Format.KERAS_JSON, json.loads(KERAS)),
    "JSON encoded twice": (json.dumps(KERAS).encode(), Format.KERAS_JSON, json.loads(KERAS)),
    "Keras config": (json.dumps(CONFIG).encode(), Format.KERAS_JSON, json.loads(KERAS)),
    "Keras archive": (zipped({"config.json": KERAS}), Format.KERAS_JSON, json.loads(KERAS)),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress], ids=["plain", "gzip"])
@pytest.mark.parametrize("name", FORMATS)
def test_content_tells_the_format(read, name, pack):
    data, format, content = FORMATS[name]
    payload = read(pack(data))
    assert (payload.format, payload.content, payload.warnings) == (format, content, ())


@pytest.mark.parametrize("name", FORMATS)
def test_half_a_file_is_an_error(read, name):
    data = FORMATS[name][0]
    with pytest.raises(GraphError, match=r"model\.onnx.*(cut short|truncated)"):
        read(data[: len(data) // 2 + 1])


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_text_as_editors_save_it(read, encoding, line_end):
    text = f"# not meta_graphs {{ }}\n{TEXT}".replace("\n", line_end)
    assert read(text.encode(encoding)).content == GRAPH
    assert read(KERAS.encode(encoding)).content == json.loads(KERAS)


def test_a_windows_code_page_is_read_with_a_warning(read):
    payload = read(TEXT.encode("cp1252"))
    assert payload.content == GRAPH
    assert "Windows-1252" in payload.warnings[0]


def test_unknown_fields_are_skipped_with_a_warning(read):
    payload = read(f"{TEXT}provenance {{ tool: 'x' }}")
    assert payload.content == GRAPH
    assert f"provenance on line {len(TEXT.splitlines()) + 1}" in payload.warnings[0]


def test_unknown_dtypes_stay_distinct(read):
    node = 'node {{ name: "{0}" op: "Cast" attr {{ key: "T" value {{ type: {0} }} }} }}\n'
    payload = read(node.format("DT_FLOAT3") + node.format("DT_FLOAT2"))
    first, second = payload.content.node
    assert (first.name, second.name) == ("DT_FLOAT3", "DT_FLOAT2")
    assert first.attr["T"].type != second.attr["T"].type
    assert len(payload.warnings) == 2


def test_a_typo_is_reported_with_its_line(read):
    line = TEXT[: TEXT.index('"MatMul"')].count("\n") + 1
    with pytest.raises(GraphError, match=f"line {line}:"):
        read(TEXT.replace('"MatMul"', '"MatMul', 1))


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("  attr {", '  device: "/cpu:0"\n  attr {', 1),
        TEXT.replace("caché", r"a\"b\303\251"),
        TEXT.replace("\n  }\n}\n", '\n  }\n  input: "^x"  # late\n}\n', 2),
        TEXT + "versions {\n  producer: 3\n}\n",
    ],
    ids=["plain", "device", "escapes", "late input", "versions"],
)
def test_the_short_cut_for_printed_text_agrees_with_protobuf(text):
    graph = type(GRAPH)()
    assert parse_printed(text, graph)
    assert graph == text_format.Parse(text, type(GRAPH)())


def test_the_short_cut_leaves_mixed_layouts_to_protobuf(read):
    text = TEXT.replace("}\nnode {\n", '}\nnode { name: "a" op: "NoOp" }\nnode {\n', 1)
    assert read(text).content == text_format.Parse(text, type(GRAPH)())


def test_each_signature_is_listed_and_serving_is_the_default(tmp_path):
    training = files.meta_graph(GRAPH, ["train"], tags=["train"])
    serving = files.meta_graph(GRAPH, ["encode", "serving_default", "__saved_model_init_op"])
    data = files.saved_model(training, serving).SerializeToString()
    files.write(tmp_path / "1" / "saved_model.pb", data)
    signatures = [graph.read().signature for graph in find_graphs(tmp_path)]
    assert signatures == ["serving_default", "encode", "train"]
    assert read_source(tmp_path).signature == "serving_default"


OTHER_FILES = {
    "empty": b"",
    "image": b"\x89PNG\r\n\x1a\n\0\0",
    "HDF5": b"\x89HDF\r\n\x1a\n\0\0",
    "TensorFlow Lite": b"\x1c\0\0\0TFL3\0\0",
    "ONNX Runtime": b"\x14\0\0\0ORTM\0\0",
    "OpenVINO": b'<?xml version="1.0"?>\n<net name="m" version="11">',
    "GGUF": b"GGUF\3\0\0\0",
    "safetensors": b'\x10\0\0\0\0\0\0\0{"w":{}}',
    "checkpoint": bytes(40) + bytes.fromhex("57fb808b247547db"),
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "web page": b"<!DOCTYPE html><pre>node { }</pre>",
    "other text before": f"In [1]: print(graph)\n{TEXT}".encode(),
    "holds no graph": b'graph { node { input: "x" op_type: "Relu" } }',
    "around its graph": f"```json\n{KERAS}\n```".encode(),
    "stored description": b'{"fingerprint": "sv1-0", "schema": 1}',
    "PyTorch": zipped({"model/data.pkl": ""}),
    "zip archive": zipped({"notes.txt": ""}),
    "not a Keras model": b'{"learning_rate": 0.1}',
    "damaged gzip": files.flip(gzip.compress(TEXT.encode()), -6),
    "nested too deeply": b'{"class_name":' * 100_000,
    "text is nested": b"node { op: 'A' " + b"attr { value { func { " * 2000,
}


@pytest.mark.parametrize("cause", OTHER_FILES)
def test_other_files_are_named_for_what_they_are(read, cause):
    with pytest.raises(GraphError, match=rf"model\.onnx: .*{cause}"):
        read(OTHER_FILES[cause])


@pytest.mark.parametrize(
    ("limit", "data"),
    [
        ("MAX_GRAPH_BYTES", FORMATS["binary GraphDef"][0]),
        ("MAX_GRAPH_BYTES", FORMATS["event file"][0]),
        ("MAX_TEXT_BYTES", TEXT),
        ("MAX_JSON_BYTES", KERAS),
        ("MAX_JSON_BYTES", FORMATS["Keras archive"][0]),
        ("MAX_UNPACKED_BYTES", gzip.compress(TEXT.encode())),
    ],
    ids=["binary", "record", "text", "JSON", "archive", "gzip"],
)
def test_a_file_past_a_limit_is_refused(read, monkeypatch, limit, data):
    monkeypatch.setattr(_limits, limit, 100)
    with pytest.raises(GraphError, match="limit"):
        read(data)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "graph.pb")
    assert find_graphs(tmp_path) == []
    with pytest.raises(GraphError, match="not a regular file"):
        read_source(tmp_path / "graph.pb")


def test_the_digest_follows_content_not_encoding(read):
    digest = content_digest(read(TEXT))
    assert content_digest(read(GRAPH.SerializeToString())) == digest
    assert content_digest(read(TEXT.replace("Relu", "Tanh"))) != digest
