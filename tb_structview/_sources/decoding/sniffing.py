"""Tells what a file holds from its content."""

import re
from enum import Enum, auto
from itertools import islice
from typing import NamedTuple

from tb_structview._sources.decoding.hdf5_files import HDF5_MAGIC
from tb_structview._sources.decoding.onnx_files import is_onnx
from tb_structview._sources.decoding.parsing import NOT_KERAS_JSON
from tb_structview._sources.decoding.records import record_size
from tb_structview._sources.decoding.tensorflow_js import MANIFEST, TOPOLOGY
from tb_structview._sources.decoding.text_encoding import encoding_of
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.faults import NotAGraph, Unreadable

GRAPH_DEF_NODE = 1
META_GRAPH_GRAPH_DEF = 2
SAVED_MODEL_META_GRAPH = 2
_NODE_NAME, _NODE_OP = 1, 2
_EVENT_GRAPH_DEF, _EVENT_META_GRAPH = 4, 9

_HEAD_BYTES = 64 * 1024
_SAMPLED_FIELDS = 16
_MAX_FINGERPRINT_BYTES = 256  # TensorFlow writes under 100.
_OP_TYPE = re.compile(r"[A-Za-z_][\w:>. -]*")
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x19]")
_COMMENT_OR_STRING = re.compile(r"""#[^\r\n]*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'""")


class Kind(Enum):
    EVENT_LOG = auto()
    BARE_EVENT = auto()
    GRAPH_DEF = auto()
    META_GRAPH = auto()
    SAVED_MODEL = auto()
    KERAS_JSON = auto()
    ZIP = auto()
    HDF5 = auto()
    ONNX = auto()


class Sniffed(NamedTuple):
    kind: Kind
    is_text: bool = False


_TEXT_FIELDS = {
    "node": Kind.GRAPH_DEF,
    "library": Kind.GRAPH_DEF,
    "meta_info_def": Kind.META_GRAPH,
    "graph_def": Kind.META_GRAPH,
    "meta_graphs": Kind.SAVED_MODEL,
}
_TEXT_FIELD = re.compile(rf"\b({'|'.join(_TEXT_FIELDS)})\s*(?::\s*\[?\s*)?[{{<]")

_FIRST_FIELD = re.compile(r"\s*\w+\s*[:{<]")
# Other formats have nodes too, but none with an `op`.
_OP_FIELD = re.compile(r"\bop\s*[:{<]")

_SUPPORTED = "an event file, GraphDef, MetaGraph, SavedModel, Keras model or ONNX model"
_CHECKPOINT = "is part of a checkpoint, which holds weights and no graph; give its .meta file"
_CHECKPOINT_INDEX_END = bytes.fromhex("57fb808b247547db")
_OTHER_KINDS = (
    (rb"\x89PNG|\xff\xd8\xff|GIF8[79]a", "is an image, not a graph"),
    (rb"%PDF", "is a PDF document, not a graph"),
    (rb"(?:<\?xml[^>]*>)?\s*<net ", "is an OpenVINO model, which is not supported; give its ONNX"),
    (rb"\s*<(?:!|\?xml|html|svg)", "is a web page or SVG image, not a graph"),
    (rb"....ORTM", "is in ONNX Runtime's own format, which is not supported; give its .onnx file"),
    (rb"....ET\d\d", "is an ExecuTorch program, which is not supported"),
    (rb"GGUF", "is a GGUF file, which holds weights and no graph"),
    (rb'....\0\0\0\0\{"', "is a safetensors file, which holds weights and no graph"),
    (rb"\x93NUMPY", "is a NumPy array, not a graph"),
    (rb"....TFL3", "is a TensorFlow Lite model, which is not supported; give its SavedModel"),
    (rb"\x80[\x02-\x05]", "is a pickle, which is never loaded; log the model's graph instead"),
    (rb"BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|.{257}ustar", "is an archive; unpack it first"),
    (rb"model_checkpoint_path:", _CHECKPOINT),
)


def sniff(content: Span) -> Sniffed:
    """Raises NotAGraph, saying what the file is, if it holds no kind of graph."""
    if record_size(content.read(16)) is not None:
        return Sniffed(Kind.EVENT_LOG)
    head = content.read(_HEAD_BYTES)
    if head.startswith(b"PK\x03\x04"):
        return Sniffed(Kind.ZIP)
    if head.startswith(HDF5_MAGIC):
        return Sniffed(Kind.HDF5)
    content = content._replace(max_fields=_SAMPLED_FIELDS)
    text = head.decode(encoding_of(head), errors="replace")
    is_text = not _NOT_TEXT.search(text)
    kind = _text_kind(text) if is_text else _binary_kind(content)
    if kind is not None:
        return Sniffed(kind, is_text)
    if text.startswith("version https://git-lfs"):
        raise Unreadable("is a Git LFS pointer, not the file itself; run git lfs pull")
    raise NotAGraph(_other_kind(content, head) if text.strip() else "is empty")


def _text_kind(text: str) -> Kind | None:
    mentions_keras = "class_name" in text
    if text.lstrip().startswith(("{", '"')):
        if '"schema"' in text and '"fingerprint"' in text and not mentions_keras:
            raise NotAGraph("is a stored description, which holds no graph; only diff takes it")
        is_tensorflow_js = f'"{TOPOLOGY}"' in text or f'"{MANIFEST}"' in text
        if not mentions_keras and not is_tensorflow_js:
            # A run may hold much other JSON, which is slow to parse.
            raise NotAGraph(NOT_KERAS_JSON)
        return Kind.KERAS_JSON
    bare = _COMMENT_OR_STRING.sub("", text)
    field = _TEXT_FIELD.search(bare)
    kind = _TEXT_FIELDS[field[1]] if field and _OP_FIELD.search(bare) else None
    if kind and _FIRST_FIELD.match(bare):
        return kind
    if kind or mentions_keras or f'"{TOPOLOGY}"' in text or '"fingerprint": "sv' in text:
        raise NotAGraph("has other text before or around its graph; remove that")
    return None


def _binary_kind(content: Span) -> Kind | None:
    if _is_saved_model_fingerprint(content):
        raise NotAGraph("is a SavedModel's fingerprint, which holds no graph; give its folder")
    if _is_graph_def(content):
        return Kind.GRAPH_DEF
    if _is_meta_graph(content):
        return Kind.META_GRAPH
    if _is_meta_graph(content.child(SAVED_MODEL_META_GRAPH)):
        return Kind.SAVED_MODEL
    if _is_graph_def(content.child(_EVENT_GRAPH_DEF)) or _is_meta_graph(
        content.child(_EVENT_META_GRAPH)
    ):
        return Kind.BARE_EVENT
    return Kind.ONNX if is_onnx(content) else None


def _is_saved_model_fingerprint(content: Span) -> bool:
    """It starts with hashes in fields 1 to 3. ONNX starts with one number, and then strings."""
    start = [(number, type(value)) for number, value in islice(content.fields(), 3)]
    return content.size <= _MAX_FINGERPRINT_BYTES and start == [(1, int), (2, int), (3, int)]


def _is_graph_def(span: Span | None) -> bool:
    nodes = () if span is None else span.children(GRAPH_DEF_NODE)
    return any(
        node.child(_NODE_NAME) is not None and _OP_TYPE.fullmatch(node.child_text(_NODE_OP))
        for node in nodes
    )


def _is_meta_graph(span: Span | None) -> bool:
    return span is not None and _is_graph_def(span.child(META_GRAPH_GRAPH_DEF))


def _other_kind(content: Span, head: bytes) -> str:
    for magic, description in _OTHER_KINDS:
        if re.match(magic, head, re.S):
            return description
    tail_size = min(content.size, len(_CHECKPOINT_INDEX_END))
    if Span(content.file, content.size - tail_size, tail_size).read() == _CHECKPOINT_INDEX_END:
        return _CHECKPOINT
    return f"holds no graph: it is not {_SUPPORTED}, or it is empty or cut short"
