"""Which ops read and write each variable, and which op a value is finally applied by."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from tb_structview._graph import Tensor
from tb_structview._importers.tensorflow.draft import FORWARDING, Draft

_READS = frozenset({"ReadVariableOp", "ResourceGather", "ResourceGatherNd"})
ASSIGNMENTS = frozenset({"AssignVariableOp", "AssignAddVariableOp", "AssignSubVariableOp"})
_OTHER_ACCESS = ("ResourceApply", "ResourceSparseApply", "ResourceScatter", "ResourceStridedSlice")
# Ops that prepare a weight for use without combining it with anything.
_PREPARING = FORWARDING | {
    "Cast",
    "ExpandDims",
    "Merge",
    "ReadVariableOp",
    "Reshape",
    "Split",
    "Squeeze",
    "StopGradient",
    "StridedSlice",
    "Transpose",
    "Unpack",
}
_NOT_APPLYING = frozenset({"Exit", "NextIteration", "Rank", "Shape", "ShapeN", "Size", "ZerosLike"})
_MAX_PREPARING_OPS = 64


class Use(NamedTuple):
    op: int
    position: int


class Uses:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft

    @cached_property
    def accesses(self) -> dict[int, list[int]]:
        """The ops that read or write the variable behind each resource handle."""
        draft, graph = self._draft, self._draft.graph
        applying = {op_type for op_type in draft.types_present if op_type.startswith(_OTHER_ACCESS)}
        accesses = defaultdict(list)
        for op in draft.ops_of_type(_READS | ASSIGNMENTS | applying):
            operands = graph.operands(op)
            for tensor in operands if graph.types[op] in applying else operands[:1]:
                accesses[draft.source(tensor).op].append(op)
        return dict(accesses)

    @cached_property
    def readers(self) -> dict[int, list[int]]:
        readers = defaultdict(list)
        for op, sources in enumerate(self._draft.graph.inputs):
            for source in sources:
                readers[source].append(op)
        return dict(readers)

    def direct(self, op: int) -> Iterator[Use]:
        inputs = self._draft.graph.inputs
        for reader in self.readers.get(op, ()):
            yield Use(reader, inputs[reader].index(op))

    def applications(self, op: int) -> Iterator[Use]:
        """Where the value of `op` meets another, nearest first."""
        graph = self._draft.graph
        prepared = [Tensor(op, 0)]
        for source, port in prepared:
            for use in self.direct(source):
                op_type = graph.types[use.op]
                is_call = graph.types[source] == "IdentityN"
                if is_call and self._draft.operand(*use).port != port:
                    continue
                if _prepares(op_type, use.position):
                    if len(prepared) < _MAX_PREPARING_OPS:
                        prepared.append(Tensor(use.op, use.position))
                elif op_type not in _NOT_APPLYING:
                    yield use


def _prepares(op_type: str, position: int) -> bool:
    data_position = 1 if op_type == "Split" else 0
    return op_type == "IdentityN" or (op_type in _PREPARING and position == data_position)
