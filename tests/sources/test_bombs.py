"""Small files that unpack to huge ones are refused under a cap on processor time and memory."""

import gzip
import subprocess
import sys
import zipfile

import pytest

from tests.sources import files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")

MEBIBYTE = 1024**2
CAPPED_READ = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
import tb_structview as sv
try:
    sv.load(sys.argv[1])
except sv.GraphError as error:
    print(error)
"""


def refusal(path):
    return subprocess.check_output([sys.executable, "-c", CAPPED_READ, path], text=True)


def test_gzip_of_a_gigabyte(tmp_path):
    path = files.write(tmp_path / "graph.pb.gz", gzip.compress(bytes(8 * MEBIBYTE)) * 128)
    assert "unpacks to more than" in refusal(path)


def test_keras_archive_with_a_huge_config(tmp_path):
    path = tmp_path / "model.keras"
    with (
        zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("config.json", "w") as config,
    ):
        for _ in range(130):
            config.write(b" " * MEBIBYTE)
    assert "too large" in refusal(path)


def test_record_that_claims_an_exabyte(tmp_path):
    length = (2**60).to_bytes(8, "little")
    path = files.write(tmp_path / files.EVENTS, length + files.checksum(length) + b"\x22\x01")
    assert "cut short" in refusal(path)


def test_calls_that_double_at_each_of_forty_levels(tmp_path):
    def add_call(nodes, name, level, operand):
        node = nodes.add(name=name, op="PartitionedCall", input=[operand])
        node.attr["f"].func.name = f"level{level}"

    graph = files.dense_graph()
    add_call(graph.node, "call", 40, "x")
    for level in range(41):
        function = graph.library.function.add(ret={"y": "second:output:0" if level else "x"})
        function.signature.name = f"level{level}"
        function.signature.input_arg.add(name="x")
        function.signature.output_arg.add(name="y")
        if level:
            add_call(function.node_def, "first", level - 1, "x")
            add_call(function.node_def, "second", level - 1, "first:output:0")
    assert "3,000,000 ops" in refusal(files.write(tmp_path / "graph.pb", graph.SerializeToString()))


@pytest.mark.parametrize("form", ["binary", "meta", "text"])
def test_a_flat_graph_of_too_many_ops_is_refused_unparsed(tmp_path, form):
    graph = files.dense_graph()
    graph.node.add(name="long" * 5000, op="NoOp")
    content = graph.SerializeToString() + b"\x0a\x09\x0a\x01n\x12\x04NoOp" * 3_000_000
    if form == "meta":
        size = bytes(len(content) >> shift & 0x7F | 0x80 for shift in (0, 7, 14, 21))
        content = b"\x12" + size + b"\x00" + content
    elif form == "text":
        content = 'node {name:"n" op:"A"}' * 3_000_001
    assert "3,000,000 ops" in refusal(files.write(tmp_path / "graph.pb", content))
