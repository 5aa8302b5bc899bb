"""An ONNX model as one list of nodes, which each step of the import reads and amends."""

from dataclasses import dataclass, field
from typing import Any

from tb_structview._graph import Region, Shape
from tb_structview._importers.onnx import paths
from tb_structview._importers.onnx.tensors import Stored


@dataclass(eq=False)
class Node:
    """Values are numbers, since a function's names are used anew in each call."""

    type: str
    path: paths.Path
    name: str
    inputs: list[int | None]  # None for an operand that is left out.
    outputs: list[int]
    attributes: dict[str, Any]
    region: int
    has_folded_norm: bool = False

    def input(self, slot: int | None) -> int | None:
        return self.inputs[slot] if slot is not None and slot < len(self.inputs) else None


@dataclass
class FlatModel:
    nodes: list[Node] = field(default_factory=list)  # Each after its inputs, but for loops.
    names: list[str] = field(default_factory=list)  # Of each value.
    stored: dict[int, Stored] = field(default_factory=dict)
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    missing: list[int] = field(default_factory=list)  # Read, but made by nothing.
    shapes: dict[int, Shape] = field(default_factory=dict)
    numbers: dict[int, tuple[Any, ...]] = field(default_factory=dict)  # Worked out, not stored.
    dtypes: dict[int, str] = field(default_factory=dict)
    metadata: dict[int, dict[str, str]] = field(default_factory=dict)
    regions: list[Region] = field(default_factory=list)
    predicates: dict[int, int] = field(default_factory=dict)  # By region.
