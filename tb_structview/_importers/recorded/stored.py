"""A recording as a GraphDef, which TensorBoard's Graphs tab can draw too.

Each record is a node with its type, inputs and shapes. The rest of it is JSON in one attribute,
and the first node also holds what concerns the whole recording. Users keep these files, so what
version 1 wrote must be read for ever. docs/recordings.md describes every key.
"""

import json
from collections import Counter
from typing import Any, TypeVar

from tensorboard.compat.proto import graph_pb2

from tb_structview._errors import GraphError
from tb_structview._graph import TOP_LEVEL, Region, SourceLine, Tensor, VariableRole
from tb_structview._importers.recorded.records import (
    ROOT_CALL,
    Argument,
    Gap,
    ModuleCall,
    Record,
    Recording,
    TensorType,
)
from tb_structview._limits import MAX_NESTING, MAX_OPS
from tb_structview._sources.payload import FRAMEWORK_ATTRIBUTE

VERSION = 1
_HEADER = "_structview_v1_recording"
_RECORD = "_structview_v1_record"
_SHAPES = "_output_shapes"
_PRODUCER = 22  # The GraphDef version that PyTorch's own writer claims.
_Value = TypeVar("_Value")


def framework_of(graph_def: Any) -> str:
    """Empty for a GraphDef that is no recording."""
    first = graph_def.node[0].attr if graph_def.node else {}
    return (
        first[FRAMEWORK_ATTRIBUTE].s.decode(errors="replace")
        if FRAMEWORK_ATTRIBUTE in first
        else ""
    )


def to_graph_def(recording: Recording) -> Any:
    graph_def = graph_pb2.GraphDef()
    graph_def.versions.producer = _PRODUCER
    names = _node_names(recording)
    for name, record in zip(names, recording.records, strict=True):
        node = graph_def.node.add(name=name, op=record.type)
        node.input.extend(
            f"{names[op]}:{port}" if port else names[op] for op, port in record.operands()
        )
        for shape, _ in record.results:
            proto = node.attr[_SHAPES].list.shape.add(unknown_rank=shape is None)
            for length in shape or ():
                proto.dim.add(size=-1 if length is None else length)
        node.attr[_RECORD].s = _packed(_record_json(record))
    header = {
        "version": VERSION,
        "outputs": [[name, *tensor] for name, tensor in recording.outputs],
        "classes": recording.classes,
        "calls": recording.calls,
        "regions": [[r.kind, r.name, r.parent, r.predicate] for r in recording.regions],
        "batch_axes": list(recording.batch_axes.items()),
        "gaps": recording.gaps,
        "read_in_other_mode": recording.read_in_other_mode,
    }
    graph_def.node[0].attr[FRAMEWORK_ATTRIBUTE].s = recording.framework.encode()
    graph_def.node[0].attr[_HEADER].s = _packed(header)
    return graph_def


def _packed(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode()


def _node_names(recording: Recording) -> list[str]:
    """Only the Graphs tab reads these. It nests nodes by their "/" and takes ":" for a port."""
    counts = Counter(recording.classes.keys())
    names = []
    for record in recording.records:
        scope = recording.calls[record.call].path
        own = record.type.rpartition("::")[2]
        name = (record.name or (f"{scope}/{own}" if scope else own)).replace(":", "_")
        names.append(f"{name}#{counts[name]}" if counts[name] else name)
        counts[name] += 1
    return names


def _record_json(record: Record) -> dict[str, object]:
    optional = {
        "arguments": {name: _argument_json(value) for name, value in record.arguments.items()},
        "call": record.call,
        "source": record.source,
        "name": record.name,
        "role": record.role and record.role.value,
        "no_grad": record.no_grad,
    }
    content: dict[str, object] = {key: value for key, value in optional.items() if value}
    if record.region != TOP_LEVEL:
        content["region"] = record.region
    return content | {"dtypes": [dtype for _, dtype in record.results]}


def _argument_json(value: Argument) -> object:
    if isinstance(value, Tensor):
        return {"op": value.op, "port": value.port} if value.port else {"op": value.op}
    return [_argument_json(item) for item in value] if isinstance(value, tuple) else value


def from_graph_def(graph_def: Any, origin: str) -> Recording:
    """Raises GraphError for a recording that is damaged, or of a later version."""
    if len(graph_def.node) > MAX_OPS:
        raise GraphError(f"{origin}: the graph has more than {MAX_OPS:,} ops")
    first = graph_def.node[0].attr
    try:
        header = json.loads(first[_HEADER].s) if _HEADER in first else {"version": "unknown"}
        if header["version"] != VERSION:
            raise GraphError(
                f"{origin}: is a recording of version {ascii(header['version'])[:20]}, and this "
                f"release reads version {VERSION}; upgrade tb-structview"
            )
        recording = _recording(framework_of(graph_def), header)
        recording.records = [_record(node) for node in graph_def.node]
        _check_references(recording)
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise GraphError(f"{origin}: is a damaged recording: {cause}") from None
    return recording


def _recording(framework: str, header: dict[str, Any]) -> Recording:
    return Recording(
        framework,
        outputs=[(_typed(name, str), _tensor(op, port)) for name, op, port in header["outputs"]],
        classes={_path(path): _typed(name, str) for path, name in header["classes"].items()},
        calls=[
            ModuleCall(_path(module), _path(path), _typed(parent, int))
            for module, path, parent in header["calls"]
        ],
        regions=[
            Region(kind, _typed(name, str), _typed(parent, int), predicate and _tensor(*predicate))
            for kind, name, parent, predicate in header["regions"]
        ],
        batch_axes={_typed(op, int): _typed(axis, int) for op, axis in header["batch_axes"]},
        gaps=[Gap(_typed(why, str), tuple(map(_path, names))) for why, names in header["gaps"]],
        read_in_other_mode=list(map(_path, header["read_in_other_mode"])),
    )


def _record(node: Any) -> Record:
    content = json.loads(node.attr[_RECORD].s if _RECORD in node.attr else b"{}")
    shapes = [
        None if shape.unknown_rank else tuple(d.size if d.size >= 0 else None for d in shape.dim)
        for shape in (node.attr[_SHAPES].list.shape if _SHAPES in node.attr else ())
    ]
    dtypes = [dtype if dtype is None else _typed(dtype, str) for dtype in content["dtypes"]]
    file, line = content.get("source", ("", 0))
    return Record(
        node.op,
        {name: _argument(value) for name, value in content.get("arguments", {}).items()},
        [TensorType(*pair) for pair in zip(shapes, dtypes, strict=True)],
        _typed(content.get("call", ROOT_CALL), int),
        SourceLine(_typed(file, str), _typed(line, int)) if file else None,
        _path(content.get("name", "")),
        VariableRole(content["role"]) if "role" in content else None,
        _typed(content.get("region", TOP_LEVEL), int),
        _typed(content.get("no_grad", False), bool),
    )


def _argument(value: Any) -> Argument:
    if isinstance(value, dict):
        return _tensor(value["op"], value.get("port", 0))
    return tuple(map(_argument, value)) if isinstance(value, list) else value


def _tensor(op: object, port: object) -> Tensor:
    return Tensor(_typed(op, int), _typed(port, int))


def _path(value: object) -> str:
    path = _typed(value, str)
    if path.count("/") > MAX_NESTING:
        raise ValueError(f"modules are nested more than {MAX_NESTING} deep")
    return path


def _typed(value: object, kind: type[_Value]) -> _Value:
    if not isinstance(value, kind):
        raise TypeError(f"{ascii(value)[:40]} is not of type {kind.__name__}")
    return value


def _check_references(recording: Recording) -> None:
    records, calls, regions = recording.records, recording.calls, recording.regions
    tensors = [tensor for _, tensor in recording.outputs]
    tensors += [tensor for record in records for tensor in record.operands()]
    tensors += [region.predicate for region in regions if region.predicate]
    if not all(
        0 <= op < len(records) and 0 <= port < len(records[op].results) for op, port in tensors
    ):
        raise ValueError("an op reads a result that no op gives")
    if not all(0 <= r.call < len(calls) and TOP_LEVEL <= r.region < len(regions) for r in records):
        raise ValueError("an op lies in a module or region that is not listed")
    if not all(0 <= call.parent < max(index, 1) for index, call in enumerate(calls)):
        raise ValueError("a module is called before its caller")
    for index, region in enumerate(regions):
        if region.kind not in ("loop", "cond", "branch") or not TOP_LEVEL <= region.parent < index:
            raise ValueError("a region is of no known kind, or lies in a later one")
