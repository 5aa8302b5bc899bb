"""One graph of a run, and reading it into a payload."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from tb_structview._errors import GraphError
from tb_structview._sources.containers import Container, InMemory, opened
from tb_structview._sources.decoding.hdf5_files import read_h5_model
from tb_structview._sources.decoding.onnx_files import parse_onnx, without_weights
from tb_structview._sources.decoding.op_count import check_op_count
from tb_structview._sources.decoding.parsing import (
    canonical_bytes,
    keras_model,
    new_message,
    parse_binary,
    parse_json,
)
from tb_structview._sources.decoding.tensorflow_js import listed_weights
from tb_structview._sources.entry import Entry, Priority
from tb_structview._sources.faults import Unreadable, blaming
from tb_structview._sources.keras_files import archived_weights
from tb_structview._sources.locations import Location
from tb_structview._sources.payload import Format, Payload, StoredWeights
from tb_structview._sources.pytorch_archives import read_program


@dataclass(frozen=True)
class LoggedGraph:
    """A graph that `find_graphs` found. `load` and `diff` take it as a source.

    Attributes:
        id: Names this graph to `load` and to every command. It stays the same as the file grows.
        run: Its folder, relative to the path that was searched; "." for that path itself.
        label: Tells it from the other graphs of its run.
        format: "GraphDef", "MetaGraph", "SavedModel", "trace", "Keras JSON", "PyTorch",
            "PyTorch export" or "ONNX".
        path: The file that holds it. Under a URL it is no `Path`, and `str` gives the file's URL.
        step: The step that it was logged at, or None if it was saved as a file.
        preferred: Whether it is the one that `load` takes from its run.
    """

    __module__ = "tb_structview"

    id: str
    run: str
    label: str
    format: str
    path: Location
    step: int | None
    preferred: bool
    _entry: Entry = field(repr=False)
    _warnings: tuple[str, ...] = field(repr=False, default=())

    def read(self) -> Payload:
        """Parses the graph. For this package's own use."""
        return read_payload(self, self.id)


def read_payload(graph: LoggedGraph, origin: str) -> Payload:
    entry = graph._entry
    payload = _read(entry, origin, list(graph._warnings))
    if entry.sibling is None:
        return payload
    other = entry.sibling[0]
    config, ops = (entry, other) if entry.format is Format.KERAS_JSON else (other, entry)
    try:
        with blaming(origin):
            pair = f"{hashlib.sha256(config.read()).hexdigest()} {ops.size}"
    except GraphError:  # It is reported where it is opened itself.
        return payload
    return replace(payload, sibling=(pair, lambda: _read(other, origin, [])))


def op_graph_id(graph: LoggedGraph) -> str:
    """For a Keras JSON, that of the op graph that was logged with it, if any."""
    entry = graph._entry
    return entry.sibling[1] if entry.sibling and entry.format is Format.KERAS_JSON else ""


def _read(entry: Entry, origin: str, warnings: list[str]) -> Payload:
    with blaming(origin):
        if entry.format is Format.KERAS_JSON:
            file = entry.weights_file
            config, weights = _read_keras_file(entry, file) if file else (entry.read(), None)
            document, repairs = parse_json(config)
            model, weights = keras_model(document), weights or listed_weights(document)
            return Payload(origin, entry.format, model, None, (*warnings, *repairs), weights)
        try:
            content = _parse(entry, warnings)
        except Unreadable:
            if entry.fallback is None:
                raise
            entry = entry.fallback
            content = _parse(entry, warnings)
            warnings.append(
                "The MetaGraph is damaged, so its GraphDef was read, which lacks the collections."
            )
        earlier = None
        if entry.earlier is not None:
            with suppress(Unreadable):  # It is reported where it is opened itself.
                earlier = _parse(entry.earlier, [])
    return Payload(origin, entry.format, content, entry.signature, tuple(warnings), earlier=earlier)


def revision_of(graph: LoggedGraph) -> str:
    """Changes when the graph's payload does. It costs no reading."""
    entry = graph._entry
    container = entry.weights_file or entry.container
    facts = (container.revision, entry.start, entry.signature, graph._warnings, op_graph_id(graph))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:16]


def source_name(graph: LoggedGraph) -> str:
    """Its file, relative to the path that was searched."""
    return graph.path.name if graph.run == "." else f"{graph.run}/{graph.path.name}"


def is_minor(graph: LoggedGraph) -> bool:
    return graph._entry.priority is Priority.SIDE


def stored_size(graph: LoggedGraph) -> int:
    """In bytes; 0 for a graph that a data provider has not yet been asked for."""
    entry = graph._entry
    if entry.size is not None:
        return entry.size
    return len(entry.container.data) if isinstance(entry.container, InMemory) else 0


def content_digest(payload: Payload) -> str:
    """Equal for payloads that differ only in where they came from."""
    digest = hashlib.sha256(ascii((payload.format, payload.signature, payload.warnings)).encode())
    digest.update(payload.sibling[0].encode() if payload.sibling else b"")
    if payload.format in (Format.KERAS_JSON, Format.EXPORTED_PROGRAM):
        digest.update(ascii((payload.content, payload.weights)).encode())
    else:
        digest.update(canonical_bytes(payload.content))
        digest.update(b"" if payload.earlier is None else canonical_bytes(payload.earlier))
    return digest.hexdigest()


def preferred_index(entries: Sequence[Entry]) -> int:
    return max(range(len(entries)), key=lambda i: (entries[i].priority, entries[i].wall_time, i))


def _read_keras_file(entry: Entry, file: Container) -> tuple[bytes, StoredWeights | None]:
    with opened(file) as content:
        if entry.container == file:
            config, arrays = read_h5_model(content)
            return config, StoredWeights(arrays)
        config = entry.read()
        return config, archived_weights(content, config)


def _parse(entry: Entry, warnings: list[str]) -> Any:
    if entry.format is Format.EXPORTED_PROGRAM:
        with opened(entry.container) as content:
            return read_program(content, entry.signature or "")
    if entry.format is Format.ONNX:
        with opened(entry.container) as content:
            return parse_onnx(without_weights(content))
    data = entry.read()
    check_op_count(data, entry.format, entry.is_text)
    if entry.is_text:
        from tb_structview._sources.decoding.text_proto import parse_text

        message = new_message(entry.format)
        warnings += parse_text(data, message)
    else:
        message = parse_binary(data, entry.format)
    if not _graph_def(message, entry.format).node:
        raise Unreadable("the graph is empty: it has no ops")
    return message


def _graph_def(message: Any, format: Format) -> Any:
    if format is Format.GRAPH_DEF:
        return message
    return message.pre_optimization_graph if format is Format.TRACE else message.graph_def
