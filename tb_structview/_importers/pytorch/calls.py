"""One op with its named arguments: tensors, literals, and lists of either."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from tb_structview._graph import Attribute, Shape, Tensor
from tb_structview._importers.pytorch import op_tables
from tb_structview._importers.pytorch.modules import Module

TENSOR = "<tensor>"
_BATCH = "<batch>"
_NO_END = 2**63 - 1


@dataclass(frozen=True)
class Packed:
    """A list or tuple that holds a tensor. Nested ones are flattened into it."""

    items: "tuple[Tensor | Attribute, ...]"


Value: TypeAlias = "Tensor | Packed | Attribute"


@dataclass(frozen=True)
class Call:
    op: str
    module: Module
    arguments: dict[str, Value]
    shapes: list[Shape | None]  # Of its outputs.

    def tensor(self, name: str) -> Tensor | None:
        value = self.arguments.get(name)
        return value if isinstance(value, Tensor) else None

    def operands(self) -> list[Tensor]:
        return [tensor for value in self.arguments.values() for tensor in tensors_in(value)]

    def is_stuck_in_training(self) -> bool:
        """Whether its `train` flag is on, and changes what it computes."""
        given = self.arguments
        effects = (given.get(name) for name in ("p", "dropout", "running_mean"))
        return bool(given.get("train")) and any(effects)

    def gradient_options(self) -> dict[str, Attribute]:
        """They decide no result, so a diff lists them outside the model."""
        return {name: True for name in ("sparse", "scale_grad_by_freq") if self.arguments.get(name)}

    def literals(self, hints_kept: Set[str] = frozenset()) -> dict[str, Attribute]:
        """With the place of each tensor in a list, unless that list holds all the operands."""
        operands = tuple(self.operands())
        literals: dict[str, Attribute] = {}
        for name, value in self.arguments.items():
            if isinstance(value, Packed):
                if value.items != operands:
                    literals[name] = tuple(
                        TENSOR if isinstance(i, Tensor) else i for i in value.items
                    )
            elif not isinstance(value, Tensor) and (
                name not in op_tables.HINTS or name in hints_kept
            ):
                literals[name] = value
        return literals


def tensors_in(value: Value) -> Iterator[Tensor]:
    items = value.items if isinstance(value, Packed) else (value,)
    return (item for item in items if isinstance(item, Tensor))


def named_arguments(op: str, values: list[Value]) -> dict[str, Value]:
    names = op_tables.argument_names(op, len(values))
    if op in op_tables.CELLS and "params" in names and isinstance(values[3], Packed):
        names = op_tables.PACKED_ARGUMENT_NAMES
    return dict(zip(names, values, strict=True))


def under_usual_name(call: Call) -> Call:
    """nn.ReLU6 is traced as the hardtanh that it is built on."""
    given = call.arguments
    if call.op == "aten::hardtanh" and (given.get("min"), given.get("max")) == (0, 6):
        return replace(call, op="aten::relu6", arguments={"input": given["input"]})
    return call


def in_usual_spelling(call: Call) -> Call:
    """One spelling for each op: `F.max_pool2d(x, 2)` gets the stride of `nn.MaxPool2d(2)`."""
    given = dict(call.arguments)
    if call.op == "aten::hardtanh" and (given.get("min_val"), given.get("max_val")) == (0, 6):
        return replace(call, op="aten::relu6", arguments={"input": given.get("input")})
    if call.op == "aten::slice":
        for name, usual in (("start", 0), ("end", None)):
            if name in given and given[name] in (None, _NO_END):
                given[name] = usual
    if rank := op_tables.SPATIAL_RANKS.get(call.op):
        if given.get("stride") == () and "kernel_size" in given:
            given["stride"] = given["kernel_size"]
        if given.get("padding") == "valid":
            given["padding"] = (0,)
        for name in op_tables.PER_AXIS_ARGUMENTS & given.keys():
            if type(value := given[name]) is tuple and len(value) == 1:
                given[name] = value * rank
    return replace(call, arguments=given)


def without_batch(op: str, size: Any, source: Shape | None, batch: int | None) -> Any:
    """Marks the batch size in a literal shape, where tracing froze `len(x)` into one."""
    if not isinstance(size, tuple) or batch is None or batch not in size:
        return size
    keeps_batch = op in op_tables.RESHAPES and size[0] == batch and (source or (None,))[0] == batch
    # A 1 in the shape of a new tensor is more often there to broadcast.
    fills_batch = op in op_tables.FILLS and size.count(batch) == 1 and len(size) > 1 and batch > 1
    if not keeps_batch and not fills_batch:
        return size
    axis = size.index(batch)
    return (*size[:axis], _BATCH, *size[axis + 1 :])
