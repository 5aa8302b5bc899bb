"""Finds v1 loops and conds by following their Enter, Switch, Merge and Exit edges."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from tb_structview._errors import GraphError
from tb_structview._graph import TOP_LEVEL, Merge, Region, Tensor
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._limits import MAX_NESTING
from tb_structview._names import last_part, parent_scope
from tb_structview._ops import OpKind
from tb_structview._walks import postorder

_ENTERS = frozenset({"Enter", "RefEnter"})
_EXITS = frozenset({"Exit", "RefExit"})
_MERGES = frozenset({"Merge", "RefMerge"})
NEXT_ITERATIONS = frozenset({"NextIteration", "RefNextIteration"})
_SWITCHES = frozenset({"Switch", "RefSwitch", "_SwitchN"})
_OPENERS = _ENTERS | _SWITCHES


@dataclass(eq=False)
class _Frame:
    """A loop, cond or branch. Each Switch starts a cond; those that prove to be one are joined."""

    kind: Literal["top", "loop", "cond", "branch"]
    parent: _Frame | None = None
    name: str = ""
    predicate: Tensor | None = None
    depth: int = 0
    port: int = 0  # Of a branch: which output of its Switches leads into it.
    is_case: bool = False
    joined: _Frame | None = None
    branches: dict[int, _Frame] = field(default_factory=dict)

    def root(self) -> _Frame:
        root = self
        while root.joined is not None:
            root = root.joined
        frame = self
        while frame.joined is not None:
            frame.joined, frame = root, frame.joined
        return root

    def outer(self) -> _Frame:
        return self.parent or self

    def branch(self, port: int) -> _Frame:
        if port not in self.branches:
            name = f"case {port}" if self.is_case else "true" if port else "false"
            self.branches[port] = _Frame("branch", self, name, depth=self.depth + 1, port=port)
        return self.branches[port]

    def canonical(self) -> _Frame:
        if self.kind == "branch":
            return self.outer().root().branch(self.port)
        return self.root()

    def loop(self) -> _Frame:
        frame = self
        while frame.kind not in ("loop", "top"):
            frame = frame.outer()
        return frame


def mark_frames(draft: Draft, ops: range, region: int = TOP_LEVEL) -> None:
    """Adds the regions and merges among `ops`, which all lie in `region`."""
    has_openers = not _OPENERS.isdisjoint(draft.types_present)
    if has_openers and not _OPENERS.isdisjoint(draft.graph.types[ops.start : ops.stop]):
        _FrameFinder(draft, ops, region).run()


class _FrameFinder:
    def __init__(self, draft: Draft, ops: range, region: int) -> None:
        self._draft = draft
        self._graph = draft.graph
        self._ops = ops
        self._top = _Frame("top")
        self._regions = {self._top: region}
        self._frames: dict[int, _Frame] = {}  # Where each op lies; no entry at the top.
        self._passed_on: dict[int, _Frame] = {}  # Where its readers lie, if not there too.
        self._cond_switches: set[int] = set()
        self._scoped_conds: dict[tuple[Tensor, str], _Frame] = {}
        self._loops: dict[int, _Frame] = {}  # By LoopCond.
        self._conditions: dict[int, int] = {}  # The LoopCond of each loop's Merges and Enters.
        self._named_conditions: dict[bytes, dict[int, None]] = {}
        self._readers: dict[int, list[int]] = {}

    def run(self) -> None:
        self._find_loop_variables()
        for op in self._in_order():
            self._place(op)
        region_of, regions = self._graph.region_of, self._regions
        for op, frame in self._frames.items():
            region_of[op] = regions[frame] if frame in regions else self._add_regions(frame)

    def _find_loop_variables(self) -> None:
        types, inputs = self._graph.types, self._graph.inputs
        for op in self._ops:
            if types[op] in _SWITCHES and len(inputs[op]) == 2:
                merge, condition = inputs[op]
                if types[condition] != "LoopCond":
                    self._cond_switches.add(op)
                elif types[merge] in _MERGES:
                    self._add_loop_variable(merge, condition)

    def _add_loop_variable(self, merge: int, condition: int) -> None:
        graph = self._graph
        self._conditions[merge] = condition
        operands = graph.operands(merge)
        enters = [tensor for tensor in operands if graph.types[tensor.op] in _ENTERS]
        others = [tensor for tensor in operands if graph.types[tensor.op] not in _ENTERS]
        for enter, _ in enters:
            self._conditions[enter] = condition
            self._named_conditions.setdefault(self._frame_name(enter), {})[condition] = None
        if len(enters) == 1 and len(others) <= 1:
            # A gradient loop leaves a variable that it never updates with two copies of its Enter.
            inputs = (enters[0], others[0] if others else Tensor(merge, 0), Tensor(condition, 0))
            graph.merges[merge] = Merge(OpKind.LOOP_VARIABLE, inputs)

    def _frame_name(self, enter: int) -> bytes:
        value = self._draft.nodes[enter].attr.get("frame_name")
        return b"" if value is None else bytes(value.s)

    def _in_order(self) -> Iterator[int]:
        """The ops that follow an Enter or a Switch, each after its inputs."""
        graph, ops, readers = self._graph, self._ops, self._readers
        for op in ops:
            for source in graph.inputs[op] + graph.controls.get(op, ()):
                readers.setdefault(source, []).append(op)

        def followers(op: int) -> Iterable[int]:
            return () if graph.types[op] in NEXT_ITERATIONS else readers.get(op, ())

        openers = [op for op in reversed(ops) if graph.types[op] in _OPENERS]
        return reversed(list(postorder(openers, followers)))

    def _place(self, op: int) -> None:
        op_type = self._graph.types[op]
        if op_type in _MERGES and op not in self._conditions:
            frame = self._place_choice(op)
        else:
            frame = self._deepest(self._input_frames(op))
        if op_type in _ENTERS:
            frame = self._enter(op, frame)
        elif op_type in _EXITS:
            frame = frame.loop().outer()
        elif op in self._cond_switches:
            frame = self._open_cond(op, frame)
        elif op_type == "ControlTrigger":  # Runs whichever branches its inputs took.
            frame = frame.loop()
        if frame is not self._top:
            self._frames[op] = frame

    def _frame_of(self, source: int, port: int | None) -> _Frame:
        frame = self._frames.get(source, self._top)
        if source in self._cond_switches and frame.kind == "cond":
            return frame.outer() if port is None else frame.branch(port)
        return self._passed_on.get(source, frame)

    def _input_frames(self, op: int) -> list[_Frame]:
        graph = self._graph
        ports = graph.ports.get(op)
        frames = [
            self._frame_of(source, ports[position] if ports else 0)
            for position, source in enumerate(graph.inputs[op])
        ]
        if op in graph.controls:
            frames += [self._frame_of(source, None) for source in graph.controls[op]]
        return frames

    def _deepest(self, frames: list[_Frame]) -> _Frame:
        deepest = self._top
        for frame in frames:
            if frame.depth > deepest.depth:
                deepest = frame
            elif frame is not deepest and frame.kind == deepest.kind == "branch":
                self._join(deepest.outer(), frame.outer())
        return deepest

    def _join(self, first: _Frame, second: _Frame) -> bool:
        """Makes two conds one, if they are at one depth and test one value."""
        first, second = first.root(), second.root()
        if first is not second:
            if first.depth != second.depth or self._tested(first) != self._tested(second):
                return False
            second.joined = first
            # Gradients and lowering name their Switches under the cond's own, shorter name.
            first.name = min(first.name, second.name, key=len)
        return True

    def _tested(self, cond: _Frame) -> Tensor | None:
        return cond.predicate and self._draft.source(cond.predicate)

    def _nested(self, frame: _Frame) -> _Frame:
        if frame.depth > 2 * MAX_NESTING:
            raise GraphError(
                f"{self._graph.origin}: loops and conds are nested more than {MAX_NESTING} deep"
            )
        return frame

    def _condition_of_constant(self, enter: int) -> int | None:
        """No edge ties a loop's constant to the loop; at run time the frame name does.

        A graph that was imported twice has each name twice. Then the loop that it feeds tells.
        """
        named = self._named_conditions.get(self._frame_name(enter), {})
        if len(named) > 1:
            found, seen = [enter], {enter}
            for op in found:
                if self._conditions.get(op) in named:
                    return self._conditions[op]
                found += [reader for reader in self._readers.get(op, ()) if reader not in seen]
                seen.update(self._readers.get(op, ()))
        return next(iter(named), None)

    def _enter(self, op: int, outside: _Frame) -> _Frame:
        condition = self._conditions.get(op)
        if condition is None:
            condition = self._condition_of_constant(op)
        if condition is None:
            return outside
        if condition not in self._loops:
            name = _scope(self._graph.names[condition])
            loop = _Frame("loop", outside, name, Tensor(condition, 0), outside.depth + 2)
            self._loops[condition] = self._nested(loop)
        return self._loops[condition]

    def _open_cond(self, switch: int, outside: _Frame) -> _Frame:
        names = self._graph.names
        predicate = self._draft.operand(switch, 1)
        has_own_copy = last_part(names[predicate.op]).startswith("pred_id")
        name = _scope(names[predicate.op if has_own_copy else switch])
        cond = self._nested(_Frame("cond", outside, name, predicate, outside.depth + 1))
        cond.is_case = self._graph.types[switch] == "_SwitchN"
        if name:
            # No edge joins the separate results of one cond, so their shared scope has to.
            key = (self._draft.source(predicate), name)
            self._join(self._scoped_conds.setdefault(key, cond), cond)
        return cond.root()

    def _place_choice(self, merge: int) -> _Frame:
        operands = self._graph.operands(merge)
        frames = [self._frame_of(*tensor) for tensor in operands]
        ports = [frame.port for frame in frames if frame.kind == "branch"]
        is_choice = len(frames) > 1 and sorted(ports) == list(range(len(frames)))
        if not is_choice or not all(self._join(frames[0].outer(), f.outer()) for f in frames):
            return min(frames, key=lambda frame: frame.depth, default=self._top)
        cond = frames[0].outer().root()
        if cond.predicate is not None:
            branches = [tensor for _, tensor in sorted(zip(ports, operands, strict=True))]
            self._graph.merges[merge] = Merge(OpKind.CHOICE, (cond.predicate, *branches))
        self._passed_on[merge] = cond.outer()
        return cond

    def _add_regions(self, frame: _Frame) -> int:
        missing = []
        ancestor = frame.canonical()
        while ancestor not in self._regions:
            missing.append(ancestor)
            ancestor = ancestor.outer().canonical()
        region = self._regions[ancestor]
        for new in reversed(missing):
            if new.kind != "top":
                region = self._draft.add_region(Region(new.kind, new.name, region, new.predicate))
                self._regions[new] = region
        self._regions[frame] = region
        return region


def _scope(name: str) -> str:
    scope, _, last = name.rpartition("/")
    # Lowering a While or an If numbers the ops that it adds: "while/LoopCond/_15".
    return parent_scope(scope) if last[:1] == "_" and last[1:].isdecimal() else scope
