"""Makes writes through views visible.

After `x[:, 0] = y` the trace goes on reading `x`, and nothing reads the write. Left so, `y` would
be no part of the model, and an edit to it would go unseen.
"""

from dataclasses import replace

from tb_structview._graph import Tensor, VariableRole
from tb_structview._importers.builder import GraphBuilder
from tb_structview._importers.pytorch import recorded_ops
from tb_structview._importers.pytorch.calls import Call
from tb_structview._importers.pytorch.schemas import ends_in_out


def out_argument(call: Call) -> Tensor | None:
    """The tensor that `out=` names. An `add_graph` file has it last, with no name."""
    last = f"argument_{len(call.arguments) - 1}"
    is_unnamed = ends_in_out(call.op, len(call.arguments))
    return call.tensor("out") or (call.tensor(last) if is_unnamed else None)


class Memory:
    def __init__(self, builder: GraphBuilder, views: frozenset[str]) -> None:
        self._builder, self.views = builder, views
        self._base: dict[Tensor, Tensor] = {}  # The tensor whose memory a view shares.
        self._writes: dict[Tensor, list[Tensor]] = {}  # By base.
        self._seen: dict[Tensor, tuple[int, Tensor]] = {}  # Writes that a value reflects, and how.

    def follow(self, op: int, call: Call, is_in_place: bool) -> None:
        target = next(iter(call.arguments.values()), None)
        if isinstance(target, Tensor) and is_in_place:
            self.write(Tensor(op, 0), target)
        elif isinstance(target, Tensor) and call.op in self.views:
            for port in range(len(call.shapes)):
                self.view(Tensor(op, port), target)

    def follow_out(self, op: int, call: Call) -> None:
        if target := out_argument(call):
            self.write(Tensor(op, 0), target)

    def view(self, result: Tensor, source: Tensor) -> None:
        base = self._base[result] = self._base.get(source, source)
        self._seen[result] = (len(self._writes.get(base, ())), result)

    def write(self, result: Tensor, target: Tensor) -> None:
        self._writes.setdefault(self._base.get(target, target), []).append(result)
        self.view(result, target)

    def keep_writes(self) -> bool:
        """Adds an op for each variable that was written: the next call reads what it holds now."""
        builder, variables = self._builder, self._builder.graph.variables
        written = [base for base in self._writes if base.op in variables]
        for base in written:
            variable = variables[base.op]
            variables[base.op] = replace(variable, role=variable.role or VariableRole.STATE)
            value = self.read(base, f"{variable.name}_")
            name = builder.spare_name(f"{variable.name}_assign")
            builder.add(name, recorded_ops.ASSIGN, [base, value])
        return bool(written)

    def read(self, tensor: Tensor, scope: str) -> Tensor:
        """`tensor`, after every write to its memory so far."""
        writes = self._writes.get(self._base.get(tensor, tensor), [])
        seen, current = self._seen.get(tensor, (0, tensor))
        if seen == len(writes):
            return current
        name = self._builder.spare_name(f"{scope}updated")
        updated = Tensor(
            self._builder.add(name, recorded_ops.UPDATED, [current, *writes[seen:]]), 0
        )
        self._builder.describe(updated, self._builder.shape(tensor))
        self.view(updated, tensor)
        self._seen[tensor] = (len(writes), updated)
        return updated
