"""Reads the JSON of a `torch.export` program as a recording, which it nearly is."""

import re
from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from tb_structview._errors import GraphError
from tb_structview._graph import OpGraph, SourceLine, Tensor, VariableRole
from tb_structview._importers.pytorch import recorded_ops
from tb_structview._importers.pytorch.buffers import note_saved_values, written_variables
from tb_structview._importers.pytorch.calls import without_batch
from tb_structview._importers.pytorch.dialect import EXPORTED
from tb_structview._importers.pytorch.exported_values import (
    argument_of,
    output_names,
    returns_dict,
    tensor_type,
    value_names,
)
from tb_structview._importers.pytorch.recordings import lower_recording
from tb_structview._importers.recorded.records import (
    INPUT,
    ROOT_CALL,
    VARIABLE,
    Argument,
    Gap,
    ModuleCall,
    Record,
    Recording,
    TensorType,
    tensors_of,
)
from tb_structview._limits import MAX_NESTING
from tb_structview._sources.payload import Payload

_NEWEST_SCHEMA = 8
_CHECK = re.compile("assert|constrain")
_FRAME = re.compile(r'File "([^"\n]*)", line (\d{1,9})')
# They run their one graph once, on their last arguments, with gradients or autocast switched.
_AUTOCAST = "higher_order::wrap_with_autocast"  # Takes a device, a dtype, and whether it is on.
_WRAPPERS = ("higher_order::wrap_with_set_grad_enabled", _AUTOCAST)
_COND = "higher_order::cond"
_ARGUMENT = "prim::Argument"  # What a loop or another higher-order op passes to its body.
_SCALAR = TensorType((), None)


def import_exported(payload: Payload) -> OpGraph:
    origin = payload.origin
    try:
        version = payload.content["program"]["schema_version"]["major"]
        if version > _NEWEST_SCHEMA:
            raise GraphError(f"{origin}: has export schema {version:d}; upgrade tb-structview")
        recording = _Reader(payload.content).read()
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise GraphError(f"{origin}: is a damaged exported program: {cause}") from None
    return lower_recording(recording, origin, EXPORTED)


class _Reader:
    def __init__(self, content: dict[str, Any]) -> None:
        self._module = content["program"]["graph_module"]
        self._weights = content.get("weights", {}).get("config", {})
        self._recording = Recording(recorded_ops.FRAMEWORK)
        self._calls: dict[tuple[int, str], int] = {}
        self._stored: dict[object, Tensor] = {}  # Each variable, by where its values lie.
        self._variables: dict[str, Tensor] = {}
        self._constants: list[str] = []
        self._batches: set[int | None] = set()

    def read(self) -> Recording:
        graph, signature, recording = (
            self._module["graph"],
            self._module["signature"],
            self._recording,
        )
        values: dict[str, Argument] = {}
        for spec in signature["input_specs"]:
            ((kind, entry),) = spec.items()
            for name in value_names(entry["arg"]) if "arg" in entry else ():
                result = tensor_type(graph["tensor_values"].get(name))
                values[name] = self._input(kind, entry, name, result)
        returned = []
        for spec, value in zip(signature["output_specs"], self._run(graph, values), strict=True):
            ((kind, entry),) = spec.items()
            if kind == "buffer_mutation":
                arguments = {"variable": self._variables[entry["buffer_name"]], "value": value}
                recording.add(Record(recorded_ops.ASSIGN, arguments, [_SCALAR]))
            elif kind in ("user_output", "loss_output"):
                returned.append(value)
        names = output_names(self._module, len(returned))
        pairs = list(zip(names, returned, strict=True))
        if returns_dict(self._module):  # Ordered by key, as a live model's is.
            pairs.sort(key=lambda pair: pair[0].partition(".")[0])
        recording.outputs = [(name, t) for name, value in pairs for t in tensors_of(value)]
        if not recording.outputs:
            raise ValueError("it gives no tensor")
        if self._constants:
            recording.gaps.append(Gap(recorded_ops.UNKNOWN_VALUES, tuple(self._constants)))
        note_saved_values(recording, written_variables([recording]).union(self._constants))
        if not self._weights and self._variables:
            recording.gaps.append(Gap(recorded_ops.UNKNOWN_TIES))
        return recording

    def _input(self, kind: str, entry: dict[str, Any], name: str, result: TensorType) -> Argument:
        if kind == "user_input":
            self._batches.update((result.shape or ())[:1])
            return self._recording.add(Record(INPUT, {}, [result], name=name))
        if kind not in ("parameter", "buffer", "tensor_constant"):
            return recorded_ops.PACKED if kind == "custom_obj" else None
        dotted = entry[f"{kind}_name"]
        path, role = _path(dotted), VariableRole.STATE
        # Tied weights are listed under each name, and lie in one file of the archive.
        stored = self._weights.get(dotted, {})
        meta = stored.get("tensor_meta") or self._module["graph"]["tensor_values"][name]
        if kind == "parameter":
            role = VariableRole.TRAINABLE if meta["requires_grad"] else VariableRole.FROZEN
        elif not entry.get("persistent"):
            self._constants.append(path)
        place = repr((stored.get("path_name", dotted), meta["storage_offset"], result))
        if place not in self._stored:
            self._stored[place] = self._recording.add(
                Record(VARIABLE, {}, [result], name=path, role=role)
            )
        self._variables[dotted] = self._stored[place]
        return self._stored[place]

    def _run(self, graph: dict[str, Any], values: dict[str, Argument]) -> list[Argument]:
        for node in graph["nodes"]:
            names = [name for output in node["outputs"] for name in value_names(output)]
            if names or not _CHECK.search(node["target"]):
                types = [tensor_type(graph["tensor_values"].get(name)) for name in names]
                values.update(zip(names, self._node(node, values, types), strict=False))
        return [argument_of(output, values) for output in graph["outputs"]]

    def _node(
        self, node: dict[str, Any], values: dict[str, Argument], types: list[TensorType]
    ) -> list[Argument]:
        parts = node["target"].removeprefix("torch.ops.").split(".")
        op_type, metadata = "::".join(parts[:2]), node["metadata"]
        call = self._call(metadata.get("nn_module_stack", ""))
        line = _source_line(metadata.get("stack_trace", ""))
        bodies = [i["arg"]["as_graph"]["graph"] for i in node["inputs"] if "as_graph" in i["arg"]]
        arguments = {
            str(each["name"] or f"argument_{index}"): argument_of(each["arg"], values)
            for index, each in enumerate(node["inputs"])
            if "as_graph" not in each["arg"]
        }
        operands = list(tensors_of(tuple(arguments.values())))
        for number, body in enumerate(bodies):
            names = [name for each in body["inputs"] for name in value_names(each)]
            if op_type in (*_WRAPPERS, _COND) and len(names) <= len(operands):
                given: list[Argument] = list(operands[len(operands) - len(names) :])
            else:
                given = list(self._body_arguments(body, names, operands, call))
            results = self._run(body, dict(zip(names, given, strict=True)))
            if op_type == _AUTOCAST and arguments["argument_2"]:
                dtype = arguments["argument_1"]
                casts = (
                    Record("prim::Autocast", {"self": value, "dtype": dtype}, [kind], call, line)
                    for value, kind in zip(results, types, strict=False)
                )
                return list(map(self._recording.add, casts))
            if op_type in _WRAPPERS:
                return results
            arguments[f"body_{number}"] = tuple(results)
        if len(self._batches) == 1:
            (batch,) = self._batches
            source = operands and self._recording.records[operands[0].op].results[operands[0].port]
            for name in {"size", "shape"} & arguments.keys():
                arguments[name] = without_batch(
                    op_type, arguments[name], source.shape if source else None, batch
                )
        op = self._recording.add(Record(op_type, arguments, types, call, line)).op
        return [Tensor(op, port) for port in range(len(types))]

    def _body_arguments(
        self, body: dict[str, Any], names: list[str], operands: list[Tensor], call: int
    ) -> Iterator[Tensor]:
        for index, name in enumerate(names):
            arguments: dict[str, Argument] = {"inputs": tuple(operands), "index": index}
            result = tensor_type(body["tensor_values"].get(name))
            yield self._recording.add(Record(_ARGUMENT, arguments, [result], call))

    def _call(self, stack: str) -> int:
        """From "key,path,package.Class;…", outermost first. Each call has its own key."""
        recording, call = self._recording, ROOT_CALL
        for entry in stack.split(";") if stack else ():
            key, _, rest = entry.partition(",")
            dotted, _, class_path = rest.rpartition(",")
            if "." not in class_path:  # Export's own ops lie in a made-up module.
                continue
            path = _path(dotted)
            recording.classes[path] = class_path.rpartition(".")[2]
            if path and (call, key) not in self._calls:
                recording.calls.append(ModuleCall(path, path, call))
                self._calls[call, key] = len(recording.calls) - 1
            call = self._calls[call, key] if path else call
        return call


def _path(dotted: str) -> str:
    if dotted.count(".") > MAX_NESTING:
        raise ValueError(f"modules are nested more than {MAX_NESTING} deep")
    return dotted.replace("/", "_").replace(".", "/")


def _source_line(trace: str) -> SourceLine | None:
    """The innermost line outside PyTorch. The archive holds absolute paths, so most is cut off."""
    found = None
    for file, line in _FRAME.findall(trace):
        parts = PureWindowsPath(file).parts
        top = max((i + 1 for i, part in enumerate(parts) if part.endswith("-packages")), default=-1)
        if parts and not file.startswith("<") and (found is None or parts[top:][:1] != ("torch",)):
            found = SourceLine("/".join(parts[top:]), int(line))
    return found
