"""The op graph while it is being built, beside the NodeDefs that it comes from."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from itertools import chain
from typing import Any

from tb_structview._graph import TOP_LEVEL, OpGraph, Region, Tensor
from tb_structview._importers.tensorflow.bodies import BodyReader, Nodes
from tb_structview._importers.tensorflow.details import NodeDetails
from tb_structview._importers.tensorflow.dialect import TENSORFLOW
from tb_structview._importers.tensorflow.functions.library import Library
from tb_structview._importers.tensorflow.repairs import Repairs

# Ops that hand on their first input as it is.
FORWARDING = frozenset(
    {"Identity", "RefIdentity", "Enter", "RefEnter", "Switch", "RefSwitch", "_SwitchN"}
)


class UniqueNames:
    def __init__(self, taken: Container[str]) -> None:
        self._taken = taken
        self._suffixes: dict[str, int] = {}

    def free(self, name: str) -> str:
        """The name itself if it is not taken, or with a suffix as TensorFlow would add."""
        candidate = name
        while candidate in self._taken:
            suffix = self._suffixes[name] = self._suffixes.get(name, 0) + 1
            candidate = f"{name}_{suffix}"
        return candidate


class Draft:
    def __init__(
        self, graph_def: Any, origin: str, first_release: bool, added_nodes: Sequence[Any] = ()
    ) -> None:
        self.first_release = first_release
        self.used_later_rule = False  # See `OpGraph.as_first_released`.
        self.has_saved_objects = False  # Of a TF2 SavedModel.
        self.repairs = Repairs(origin)
        self.library = Library(graph_def.library, self.repairs)
        self.body = body = BodyReader(Nodes(graph_def.node, added_nodes), self.repairs).body
        self.nodes = body.nodes
        self.top_level_ops = range(len(graph_def.node) + len(added_nodes))
        self.details = NodeDetails(body, self.library, graph_def.versions.producer, first_release)
        self.graph = OpGraph(
            origin=origin,
            dialect=TENSORFLOW,
            names=body.names,
            types=body.types,
            inputs=body.inputs,
            details=self.details,
            ports=body.ports,
            controls=body.controls,
            weavers=self.details.weavers,
        )
        # What callees say of the resources passed to them: each with a dtype and a shape.
        self.described_handles: list[tuple[Tensor, Any]] = []
        self.callers: dict[int, int] = {}  # The call, loop or cond that each inlined op came from.
        self._of_type: dict[str, list[int]] = defaultdict(list)
        for op, op_type in enumerate(body.types):
            self._of_type[op_type].append(op)
        self.types_present = self._of_type.keys()
        self._sources: dict[Tensor, Tensor] = {}
        self._names = UniqueNames(body.index)

    def ops_of_type(self, wanted: Iterable[str]) -> list[int]:
        types, present = self.graph.types, self.types_present & wanted
        listed = chain.from_iterable(map(self._of_type.__getitem__, present))
        return sorted({op for op in listed if types[op] in present})

    def retype(self, op: int, op_type: str) -> None:
        """The op stays listed under its old type too, where `ops_of_type` passes it over."""
        self.graph.types[op] = op_type
        self._of_type[op_type].append(op)

    def add_op(self, name: str, op_type: str, region: int, node: Any = None) -> int:
        graph = self.graph
        op = len(graph.names)
        name = self._names.free(name)
        self.body.index[name] = op
        self.nodes.append(node)
        graph.names.append(name)
        graph.types.append(op_type)
        self._of_type[op_type].append(op)
        graph.inputs.append(())
        if region != TOP_LEVEL:
            graph.region_of[op] = region
        return op

    def connect(self, op: int, operands: Sequence[Tensor]) -> None:
        self._sources.clear()
        self.graph.inputs[op] = tuple([source for source, _ in operands])
        ports = tuple([port for _, port in operands])
        if any(ports):
            self.graph.ports[op] = ports
        else:
            self.graph.ports.pop(op, None)

    def add_region(self, region: Region) -> int:
        self.graph.regions.append(region)
        return len(self.graph.regions) - 1

    def operand(self, op: int, position: int) -> Tensor:
        ports = self.graph.ports.get(op)
        return Tensor(self.graph.inputs[op][position], ports[position] if ports else 0)

    def source(self, tensor: Tensor) -> Tensor:
        """Where a value starts, looking through calls and the ops that only hand it on."""
        graph, known = self.graph, self._sources
        path = set()
        while tensor not in path and tensor not in known:
            path.add(tensor)
            op, port = tensor
            if graph.types[op] == "IdentityN" and port < len(graph.inputs[op]):
                tensor = self.operand(op, port)
            elif graph.types[op] in FORWARDING and graph.inputs[op]:
                tensor = self.operand(op, 0)
        found = known.get(tensor, tensor)
        known.update(dict.fromkeys(path, found))
        return found
