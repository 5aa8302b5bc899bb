"""Builds an op graph one op at a time, for files small enough to hold every detail in memory."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tb_structview._dialect import Dialect
from tb_structview._graph import Attribute, Constant, OpGraph, Shape, StoredVariable, Tensor

_DIGEST_CHARACTERS = 32
_MAX_SHOWN_CHARACTERS = 200


def digest(text: str) -> str:
    """Stands for a value that is too long, or too private, to keep as an attribute."""
    hashed = hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()
    return f"sha256:{hashed[:_DIGEST_CHARACTERS]}"


def _shown(value: Attribute) -> str:
    text = f"[{', '.join(map(_shown, value))}]" if isinstance(value, tuple) else str(value)
    return text if len(text) <= _MAX_SHOWN_CHARACTERS else text[:_MAX_SHOWN_CHARACTERS] + "…"


@dataclass
class RecordedDetails:
    deciding: list[Mapping[str, Attribute]] = field(default_factory=list)
    # Shown in the inspector, but no part of the computation.
    remarks: dict[int, Mapping[str, Attribute]] = field(default_factory=dict)
    recorded_options: dict[int, Mapping[str, Attribute]] = field(default_factory=dict)
    shapes: dict[Tensor, Shape] = field(default_factory=dict)
    dtypes: dict[Tensor, str] = field(default_factory=dict)

    def attributes(self, op: int) -> Mapping[str, Attribute]:
        return self.deciding[op]

    def options(self, op: int) -> Mapping[str, Attribute]:
        return self.recorded_options.get(op, {})

    def content(self, op: int) -> object:
        return self.attributes(op), self.options(op)

    def shown_attributes(self, op: int) -> Mapping[str, str]:
        both = {**self.remarks.get(op, {}), **self.deciding[op]}
        return {key: _shown(both[key]) for key in sorted(both)}

    def stored(self, op: int) -> object:
        return repr((self.deciding[op], self.remarks.get(op), self.shape(op)))

    def constant(self, op: int) -> Constant | None:
        """Literals are folded into their users' attributes, so no op is a Const."""
        return None

    def shape(self, op: int, port: int = 0) -> Shape | None:
        return self.shapes.get(Tensor(op, port))

    def dtype(self, op: int, port: int = 0) -> str | None:
        return self.dtypes.get(Tensor(op, port))

    def device(self, op: int) -> str:
        return ""


class GraphBuilder:
    def __init__(self, origin: str, dialect: Dialect) -> None:
        self.details = RecordedDetails()
        self.graph = OpGraph(origin, dialect, [], [], [], self.details, forward_only=True)
        self._used: set[str] = set()
        self._reserved: set[str] = set()
        self._last_suffix: dict[str, int] = {}

    def reserve(self, name: str) -> None:
        """Keeps made-up names clear of one that the author chose."""
        self._reserved.add(name)

    def spare_name(self, name: str) -> str:
        """`name`, with a suffix if it is used or reserved."""
        spare = name
        while spare in self._used or spare in self._reserved:
            self._last_suffix[name] = self._last_suffix.get(name, 0) + 1
            spare = f"{name}_{self._last_suffix[name]}"
        return spare

    def claim(self, name: str) -> str:
        """Marks `name` as used, or a suffixed one if it is used already."""
        claimed = self.spare_name(name) if name in self._used else name
        self._used.add(claimed)
        return claimed

    def add(
        self,
        name: str,
        op_type: str,
        operands: Sequence[Tensor] = (),
        attributes: Mapping[str, Attribute] | None = None,
    ) -> int:
        op = len(self.graph)
        self.graph.names.append(self.claim(name))
        self.graph.types.append(op_type)
        self.graph.inputs.append(tuple(operand.op for operand in operands))
        if any(operand.port for operand in operands):
            self.graph.ports[op] = tuple(operand.port for operand in operands)
        self.details.deciding.append(dict(sorted((attributes or {}).items())))
        return op

    def add_attributes(self, op: int, attributes: Mapping[str, Attribute]) -> None:
        self.details.deciding[op] = dict(
            sorted({**self.details.deciding[op], **attributes}.items())
        )

    def add_options(self, op: int, options: Mapping[str, Attribute]) -> None:
        known = self.details.options(op)
        self.details.recorded_options[op] = dict(sorted({**known, **options}.items()))

    def add_variable(self, variable: StoredVariable) -> Tensor:
        tensor = Tensor(self.add(variable.name, "Variable"), 0)
        self.graph.variables[tensor.op] = variable
        self.describe(tensor, variable.shape, variable.dtype)
        return tensor

    def describe(self, tensor: Tensor, shape: Shape | None, dtype: str | None = None) -> None:
        if shape is not None:
            self.details.shapes[tensor] = shape
        if dtype is not None:
            self.details.dtypes[tensor] = dtype

    def shape(self, tensor: Tensor) -> Shape | None:
        return self.details.shapes.get(tensor)
