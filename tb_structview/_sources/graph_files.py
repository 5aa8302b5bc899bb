"""Locates the graphs in a file that is written whole: any but an event log."""

from collections.abc import Iterator
from dataclasses import replace
from io import BytesIO
from pathlib import PurePosixPath

from tb_structview import _limits
from tb_structview._sources.containers import InFile, InMemory
from tb_structview._sources.decoding.hdf5_files import check_holds_model
from tb_structview._sources.decoding.opening import check_size
from tb_structview._sources.decoding.parsing import keras_model, parse_json, saved_model_class
from tb_structview._sources.decoding.sniffing import SAVED_MODEL_META_GRAPH, Kind, Sniffed
from tb_structview._sources.decoding.tensorflow_js import graph_def_bytes, is_graph_model
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.entry import Entry, Priority
from tb_structview._sources.events import event_entries
from tb_structview._sources.keras_files import archived_config
from tb_structview._sources.payload import Format
from tb_structview._sources.pytorch_archives import exported_programs

_META_INFO, _SIGNATURE = 1, 5  # MetaGraphDef
_META_INFO_TAG = 4
_MAP_KEY = 1
_DEFAULT_SIGNATURE = "serving_default"
_SERVING_TAG = "serve"


def file_entries(
    content: Span, sniffed: Sniffed, container: InFile
) -> tuple[list[Entry], list[str]]:
    """The graphs, and warnings that hold for them all."""
    whole = Entry(
        Format.META_GRAPH if sniffed.kind is Kind.META_GRAPH else Format.GRAPH_DEF,
        container,
        start=0,
        size=content.size,
        priority=Priority.SAVED,
        wall_time=container.stamp.modified_ns / 1e9,
        is_text=sniffed.is_text,
    )
    keras = replace(whole, format=Format.KERAS_JSON, priority=Priority.KERAS_JSON)
    if sniffed.kind is Kind.ZIP and (programs := exported_programs(content)):
        exported = replace(whole, format=Format.EXPORTED_PROGRAM)
        names = [PurePosixPath(member).stem if len(programs) > 1 else "" for member in programs]
        return [
            replace(exported, name=n, signature=m) for n, m in zip(names, programs, strict=True)
        ], []
    if sniffed.kind is Kind.ZIP:
        config = InMemory(archived_config(content))
        return [replace(keras, container=config, size=len(config.data), weights_file=container)], []
    if sniffed.kind is Kind.HDF5:
        check_holds_model(content)
        return [replace(keras, weights_file=container)], []
    if sniffed.kind is Kind.ONNX:
        return [replace(whole, format=Format.ONNX)], []
    if sniffed.kind is Kind.KERAS_JSON:
        check_size(content.size, _limits.MAX_JSON_BYTES, "JSON")
        document, _ = parse_json(content.read())
        if is_graph_model(document):
            graph_def = InMemory(graph_def_bytes(document))
            return [
                replace(whole, container=graph_def, size=len(graph_def.data), is_text=False)
            ], []
        keras_model(document)  # Most JSON is something else.
        return [keras], []
    if sniffed.is_text:
        check_size(content.size, _limits.MAX_TEXT_BYTES, "a graph as text")
    check_size(content.size, _limits.MAX_GRAPH_BYTES, "a graph")
    if sniffed.kind is Kind.BARE_EVENT:
        return list(event_entries(content, container)), []
    if sniffed.kind is Kind.SAVED_MODEL and sniffed.is_text:
        return _text_signatures(content, whole)
    if sniffed.kind is Kind.SAVED_MODEL:
        return list(_signatures(content, whole)), []
    return [whole], []


def _signatures(saved_model: Span, whole: Entry) -> Iterator[Entry]:
    meta_graphs = [(meta, _tags(meta)) for meta in saved_model.children(SAVED_MODEL_META_GRAPH)]
    meta_graphs.sort(key=lambda pair: (_SERVING_TAG not in pair[1], len(pair[1])))
    priority = Priority.SAVED
    for meta, tags in meta_graphs:
        for signature in _signature_names(meta) or [""]:
            name = ", ".join(filter(None, [*(tags if len(meta_graphs) > 1 else ()), signature]))
            yield replace(
                whole,
                format=Format.SAVED_MODEL,
                start=meta.start,
                size=meta.size,
                priority=priority,
                name=name,
                signature=signature or None,
            )
            priority = Priority.SIDE


def _text_signatures(content: Span, whole: Entry) -> tuple[list[Entry], list[str]]:
    from tb_structview._sources.decoding.text_proto import parse_text

    message = saved_model_class()()
    warnings = parse_text(content.read(), message)
    data = message.SerializeToString(deterministic=True)
    binary = replace(whole, container=InMemory(data), is_text=False)
    return list(_signatures(Span(BytesIO(data), 0, len(data)), binary)), warnings


def _tags(meta_graph: Span) -> list[str]:
    info = meta_graph.child(_META_INFO)
    return [] if info is None else [tag.text() for tag in info.children(_META_INFO_TAG)]


def _signature_names(meta_graph: Span) -> list[str]:
    """The default comes first. TensorFlow's own, which set up and train, start with `__`."""
    names = {signature.child_text(_MAP_KEY) for signature in meta_graph.children(_SIGNATURE)}
    public = (name for name in names if not name.startswith("__"))
    return sorted(public, key=lambda name: (name != _DEFAULT_SIGNATURE, name))
