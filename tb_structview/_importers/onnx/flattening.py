"""Writes a model as one list of nodes: functions are inlined, and Loop, Scan and If are regions."""

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tb_structview import _limits
from tb_structview._graph import TOP_LEVEL, Constant, Region
from tb_structview._importers.onnx import paths, tensors
from tb_structview._importers.onnx.dialect import SCAN_LENGTH, SCAN_READ, SCAN_WRITE
from tb_structview._importers.onnx.flat_model import FlatModel, Node
from tb_structview._importers.onnx.tensors import Stored
from tb_structview._ops import COMMON_OPS
from tb_structview._walks import postorder

_STANDARD_DOMAINS = ("", "ai.onnx")
_SCALAR_DTYPES = {float: "float32", int: "int64", str: "string"}


class MalformedError(Exception):
    """The message gives the cause."""


class _Scope(NamedTuple):
    values: MutableMapping[str, int | None]
    path: paths.Path = ()  # Of the enclosing call, loop or If.
    region: int = TOP_LEVEL
    arguments: Mapping[str, Any] = {}  # The attributes of the enclosing call.
    depth: int = 0


def flatten(model: Any) -> FlatModel:
    return _Flattener(model).run(model.graph)


class _Flattener:
    def __init__(self, model: Any) -> None:
        self._flat = FlatModel()
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._sizes: dict[tuple[str, str, str], int] = {}

    def run(self, graph: Any) -> FlatModel:
        if self._size(graph.node, 0) > _limits.MAX_OPS:
            raise MalformedError(f"it has more than {_limits.MAX_OPS:,} ops once calls are inlined")
        stored = {t.name for t in graph.initializer} | {
            t.values.name for t in graph.sparse_initializer
        }
        fed = {v.name: self._value(v.name) for v in graph.input if v.name not in stored}
        self._flat.inputs = list(fed.values())
        self._flat.outputs = self._graph(graph, _Scope(dict(fed)), ())
        return self._flat

    def _size(self, nodes: Iterable[Any], depth: int) -> int:
        """Counted before inlining, since nested calls multiply."""
        if depth > _limits.MAX_NESTING:
            raise MalformedError(
                f"a function calls itself, or calls are nested more than {_limits.MAX_NESTING} deep"
            )
        total = 0
        for node in nodes:
            key = (node.domain, node.op_type, node.overload)
            if key in self._functions and key not in self._sizes:
                self._sizes[key] = self._size(self._functions[key].node, depth + 1)
            bodies = (a.g.node for a in node.attribute if a.HasField("g"))
            total += 1 + self._sizes.get(key, 0) + sum(self._size(b, depth + 1) for b in bodies)
        return total

    def _value(self, name: str) -> int:
        self._flat.names.append(name)
        return len(self._flat.names) - 1

    def _store(self, name: str, constant: Constant, is_initializer: bool = False) -> int:
        value = self._value(name)
        shape = None if min(constant.shape, default=0) < 0 else constant.shape
        self._flat.stored[value] = Stored(name, shape, constant, is_initializer)
        return value

    def _read(self, scope: _Scope, name: str) -> int:
        value = scope.values.get(name)
        if value is None:
            value = scope.values[name] = self._value(name)
            self._flat.missing.append(value)
        return value

    def _graph(self, graph: Any, scope: _Scope, arguments: Sequence[int]) -> list[int]:
        """A body reads outer values by name."""
        scope = scope._replace(values=ChainMap({}, scope.values), depth=scope.depth + 1)
        for tensor in graph.initializer:
            scope.values[tensor.name] = self._store(tensor.name, tensors.read_tensor(tensor), True)
        for sparse in graph.sparse_initializer:
            name = sparse.values.name
            scope.values[name] = self._store(name, tensors.read_sparse(sparse), True)
        scope.values.update(zip((v.name for v in graph.input), arguments, strict=False))
        self._nodes(graph.node, scope)
        results = [self._read(scope, output.name) for output in graph.output]
        for info in (*graph.value_info, *graph.output, *graph.input):
            if (value := scope.values.get(info.name)) is not None:
                if (shape := tensors.read_shape(info)) is not None:
                    self._flat.shapes[value] = shape
                if info.type.tensor_type.elem_type:
                    self._flat.dtypes[value] = tensors.dtype_name(info.type.tensor_type.elem_type)
                self._flat.metadata.setdefault(value, {}).update(paths.metadata(info))
        return results

    def _nodes(self, listed: Iterable[Any], scope: _Scope) -> None:
        if scope.depth > _limits.MAX_NESTING or len(self._flat.nodes) > _limits.MAX_OPS:
            raise MalformedError("its calls are too many, or nested too deeply")
        nodes = list(listed)
        makers: dict[str, int] = {}
        for index, node in enumerate(nodes):
            for name in filter(None, node.output):
                if makers.setdefault(name, index) != index:
                    raise MalformedError(f"two nodes give the value {name!r}")

        def sources(index: int) -> list[int]:
            return [makers[name] for name in _names_read(nodes[index]) if name in makers]

        for index in postorder(range(len(nodes)), sources):
            node = nodes[index]
            scope.values.update(zip(node.output, self._node(node, scope), strict=False))
            scope.values[""] = None

    def _node(self, node: Any, scope: _Scope) -> list[int]:
        inputs = [
            None if not name or scope.values.get(name, 0) is None else self._read(scope, name)
            for name in node.input
        ]
        given: dict[str, Any] = {
            a.name: scope.arguments.get(a.ref_attr_name) if a.ref_attr_name else a
            for a in node.attribute
        }
        given = {name: attribute for name, attribute in given.items() if attribute is not None}
        path, name = paths.node_path(node)
        if path[: len(scope.path)] != scope.path and (scope.region == TOP_LEVEL or not path):
            path = scope.path + path
        scope = scope._replace(path=path)
        if function := self._functions.get((node.domain, node.op_type, node.overload)):
            return self._call(function, inputs, given, scope)
        op_type = node.op_type or "Unknown"
        if node.domain not in _STANDARD_DOMAINS or (
            op_type in COMMON_OPS and op_type != "Identity"
        ):
            op_type = f"{node.domain or 'ai.onnx'}::{op_type}"
        bodies = {key: a.g for key, a in given.items() if a.HasField("g")}
        attributes = {k: tensors.read_attribute(a) for k, a in given.items() if k not in bodies}
        if op_type == "Constant" and len(attributes) == 1 and node.output:
            return [self._store(node.output[0], _as_constant(*attributes.values()))]
        if op_type == "If" and bodies.keys() == {"then_branch", "else_branch"} and len(inputs) == 1:
            return self._branches(name, inputs[0], bodies, scope)
        if op_type in ("Loop", "Scan") and bodies.keys() == {"body"}:
            return self._loop(op_type, name, inputs, bodies["body"], attributes, scope)
        attributes |= {key: tensors.read_attribute(given[key]) for key in bodies}
        if bodies:
            inputs += [scope.values[n] for n in _names_read(node) if scope.values.get(n)]
        outputs = [self._value(output) for output in node.output]
        is_folded = op_type in ("Conv", "ConvTranspose", "Gemm") and paths.is_folded_norm(node)
        self._flat.nodes.append(
            Node(op_type, path, name, inputs, outputs, attributes, scope.region, is_folded)
        )
        return outputs

    def _call(
        self, function: Any, inputs: list[int | None], given: dict[str, Any], scope: _Scope
    ) -> list[int]:
        values: dict[str, int | None] = dict.fromkeys(function.input)
        values.update(zip(function.input, inputs, strict=False))
        arguments = {attribute.name: attribute for attribute in function.attribute_proto} | given
        inner = _Scope(values, scope.path, scope.region, arguments, scope.depth + 1)
        self._nodes(function.node, inner)
        return [self._read(inner, name) for name in function.output]

    def _add(self, op_type: str, scope: _Scope, *inputs: int | None, **attributes: Any) -> Node:
        outputs = [self._value(op_type)]
        node = Node(op_type, scope.path, op_type, list(inputs), outputs, attributes, scope.region)
        self._flat.nodes.append(node)
        return node

    def _made(self, op_type: str, scope: _Scope, *inputs: int | None, **attributes: Any) -> int:
        return self._add(op_type, scope, *inputs, **attributes).outputs[0]

    def _enter(self, region: Region, scope: _Scope) -> _Scope:
        self._flat.regions.append(replace(region, parent=scope.region))
        return scope._replace(region=len(self._flat.regions) - 1)

    def _branches(
        self, name: str, selector: int | None, bodies: dict[str, Any], scope: _Scope
    ) -> list[int]:
        if selector is None:
            raise MalformedError(f"the If {name!r} has no condition")
        cond = self._enter(Region("cond", "/".join((*scope.path, name)), TOP_LEVEL), scope)
        self._flat.predicates[cond.region] = selector
        results = [
            self._graph(bodies[key], self._enter(Region("branch", label, TOP_LEVEL), cond), ())
            for label, key in (("false", "else_branch"), ("true", "then_branch"))
        ]
        return [self._made("Choice", cond, selector, *pair) for pair in zip(*results, strict=False)]

    def _loop(
        self,
        op_type: str,
        name: str,
        inputs: list[int | None],
        body: Any,
        attributes: dict[str, Any],
        outside: _Scope,
    ) -> list[int]:
        """A Loop takes (trips, condition, *states), and a Scan (*states, *sequences)."""
        inside = self._enter(Region("loop", "/".join((*outside.path, name)), TOP_LEVEL), outside)
        variables: list[Node] = []

        def carry(initial: int | None) -> int:
            variables.append(self._add("LoopVariable", inside, initial))
            return variables[-1].outputs[0]

        def entry(key: str, index: int) -> Any:
            values = attributes.get(key)
            return values[index] if isinstance(values, tuple) and index < len(values) else 0

        kept: set[int] = set()
        counter = carry(self._store("start", _as_constant(0)))
        true = self._store("true", tensors.listed("bool", (), (True,)))
        if op_type == "Loop":
            trips, condition, *initial = [*inputs, None, None][: max(2, len(inputs))]
            arguments = [counter, carry(true if condition is None else condition)]
            kept = _unchanged_states(body)
            arguments += [
                v if i in kept and v is not None else carry(v) for i, v in enumerate(initial)
            ]
        else:
            count = attributes.get("num_scan_inputs")
            if not isinstance(count, int) or not 0 < count <= len(inputs):
                raise MalformedError(f"the Scan {name!r} has no inputs to scan")
            initial, condition = inputs[:-count], None
            trips = self._made(
                SCAN_LENGTH, outside, inputs[-count], axis=entry("scan_input_axes", 0)
            )
            arguments = list(map(carry, initial))
            for i, sequence in enumerate(inputs[-count:]):
                axis, back = entry("scan_input_axes", i), entry("scan_input_directions", i)
                step = self._made(SCAN_READ, inside, sequence, counter, axis=axis, reverse=back)
                arguments.append(step)
        results = self._graph(body, inside, arguments)
        carried = len(initial) + (op_type == "Loop")
        if len(results) < carried or len(body.input) != len(arguments) or None in initial:
            raise MalformedError(f"the body of {name!r} does not fit its inputs")
        following = [self._made("Add", inside, counter, self._store("step", _as_constant(1)))]
        following += [result for i, result in enumerate(results[:carried]) if i - 1 not in kept]
        for i, result in enumerate(results[carried:]):
            axis, back = entry("scan_output_axes", i), entry("scan_output_directions", i)
            steps = carry(self._store("empty", _as_constant(())))
            following.append(self._made(SCAN_WRITE, inside, steps, result, axis=axis, reverse=back))
        test = true if trips is None else self._made("Less", inside, counter, trips)
        if condition is not None and not self._stays_true(condition, arguments[1], results[0]):
            test = self._made("And", inside, test, arguments[1])
        self._flat.predicates[inside.region] = test
        for variable, value in zip(variables, following, strict=True):
            variable.inputs += [value, test]
        given = variables[2 if op_type == "Loop" else 1 :]
        exits = [self._made("Exit", outside, variable.outputs[0]) for variable in given]
        for index in sorted(kept):
            exits.insert(index, arguments[index + 2])
        return exits

    def _stays_true(self, first: int, current: int, following: int) -> bool:
        """A `for` loop has a condition too. Leaving it out shows the number of trips."""
        for node in reversed(self._flat.nodes):
            if node.type in ("Identity", "Cast") and node.inputs[:1] != [None] and node.inputs:
                first, following = (
                    node.inputs[0] or 0 if value in node.outputs else value
                    for value in (first, following)
                )
        stored = self._flat.stored
        values = {first, following} - {current}
        return all(value in stored and stored[value].constant.values == (1,) for value in values)


def _unchanged_states(body: Any) -> set[int]:
    """tf2onnx hands weights to a Loop as states that each trip gives back."""
    sources = {value.name: value.name for value in body.input}
    for node in body.node:
        if node.op_type == "Identity" and node.input and node.output:
            sources[node.output[0]] = sources.get(node.input[0], "")
    pairs = enumerate(zip(body.input[2:], body.output[1:], strict=False))
    return {index for index, (taken, given) in pairs if sources.get(given.name) == taken.name}


def _names_read(node: Any) -> list[str]:
    """With those that its bodies read from outside."""
    names = list(node.input)
    for body in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        own = {item.name for item in (*body.input, *body.initializer)}
        own.update(name for inner in body.node for name in inner.output)
        read = [name for inner in body.node for name in _names_read(inner)]
        names += [name for name in (*read, *(v.name for v in body.output)) if name not in own]
    return names


def _as_constant(value: Any) -> Constant:
    """A Constant node may hold a tensor, a number or a list."""
    if isinstance(value, Constant):
        return value
    values = value if isinstance(value, tuple) else (value,)
    dtype = _SCALAR_DTYPES.get(type(values[0]), "unknown") if values else "int64"
    return tensors.listed(dtype, (len(values),) if values is value else (), values)
