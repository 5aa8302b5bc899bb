"""Tells which module ran each equation, and from which line.

JAX keeps only a stack of scope names, so each call of a module opens a scope that marks it.
"""

import inspect
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import jax

from tb_structview._graph import SourceLine
from tb_structview._importers.recorded.records import ROOT_CALL, ModuleCall, Recording
from tb_structview._names import parent_scope

_MARK = "structview|"
_UNKNOWN_PATH = "?"
_LIBRARIES = ("jax", "flax", "equinox", "jaxtyping")
_call_numbers = count()


class Mark(NamedTuple):
    number: str  # Tells two calls of one module apart.
    class_name: str
    path: str


def marks_of(equation: Any) -> list[Mark]:
    names = (scope.name for scope in equation.source_info.name_stack.stack)
    return [Mark(*name.split("|", 3)[1:]) for name in names if name.startswith(_MARK)]


def class_name(kind: type) -> str:
    """Linen's transforms derive `ScanCheckpointBlock` from `Block`."""
    base = kind.__mro__[1]
    is_derived = kind.__module__.startswith("flax.") and base.__name__ not in ("Module", "object")
    prefix = kind.__name__.removesuffix(base.__name__)
    is_lifted = prefix in ("Scan", "Checkpoint", "Vmap", "Jit", "Remat_scan", "Map_variables")
    return class_name(base) if is_derived and is_lifted else kind.__name__


def _scope(kind: type, path: str) -> Any:
    return jax.named_scope(f"{_MARK}{next(_call_numbers)}|{class_name(kind)}|{path}")


@contextmanager
def marking_calls(classes: Iterable[type]) -> Iterator[None]:
    """Linen tells each call's path. The other libraries' classes are wrapped for the while."""

    def intercept(method: Any, args: Any, kwargs: Any, context: Any) -> Any:
        if context.module.scope is None or context.method_name == "setup":
            return method(*args, **kwargs)
        with _scope(type(context.module), "/".join(context.module.path)):
            return method(*args, **kwargs)

    with ExitStack() as stack:
        if linen := sys.modules.get("flax.linen"):
            stack.enter_context(linen.intercept_methods(intercept))
        for kind in set(classes):
            if any("__call__" in vars(base) for base in kind.__mro__):
                stack.enter_context(_wrapped(kind))
        yield


@contextmanager
def _wrapped(kind: type) -> Iterator[None]:
    original, is_own = inspect.getattr_static(kind, "__call__"), "__call__" in vars(kind)

    def call(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        method = original.__get__(self, type(self))
        if type(self) is not kind:
            return method(*args, **kwargs)
        with _scope(kind, _UNKNOWN_PATH):
            return method(*args, **kwargs)

    call.__wrapped__ = original  # type: ignore[attr-defined]  # Keeps its signature.
    type.__setattr__(kind, "__call__", call)
    try:
        yield
    finally:
        if is_own:
            type.__setattr__(kind, "__call__", original)
        else:
            type.__delattr__(kind, "__call__")


class Calls:
    """Adds the calls of modules to a recording.

    Transforms rebuild NNX and Equinox modules, and JAX reuses one trace for equal ones. So neither
    an object nor a mark tells their path. The variables that a call reads do.
    """

    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._marks = [Mark("", "", "")]
        self._parents = [ROOT_CALL]
        self._known: dict[tuple[int, object, Mark], int] = {}
        self._read: list[Counter[str]] = [Counter()]

    def inside(self, call: int, marks: list[Mark], visit: object) -> int:
        """`visit` tells apart the uses of one jaxpr, which all have the same marks."""
        for mark in marks:
            if (call, visit, mark) not in self._known:
                self._known[call, visit, mark] = len(self._marks)
                self._marks.append(mark)
                self._parents.append(call)
                self._read.append(Counter())
            call = self._known[call, visit, mark]
        return call

    def reads(self, call: int, variable: str) -> None:
        scopes = []
        while variable := parent_scope(variable):
            scopes.append(variable)
        while call != ROOT_CALL:
            self._read[call].update(scopes)
            call = self._parents[call]

    def finish(self) -> None:
        """A call whose path is its caller's, or cannot be told, becomes part of its caller."""
        recording, kept = self._recording, [ROOT_CALL]
        for mark, caller, read in zip(
            self._marks[1:], self._parents[1:], self._read[1:], strict=True
        ):
            parent, path = kept[caller], mark.path
            outer = recording.calls[parent].path
            if path == _UNKNOWN_PATH:
                fitting = [p for p in read if recording.classes.get(p) == mark.class_name]
                is_root = caller == ROOT_CALL and mark.class_name == recording.classes[""]
                others = [] if is_root else [p for p in fitting if p != outer]
                path = max(others, key=lambda p: (read[p], -len(p)), default=outer)
            if path and path != outer:
                recording.classes.setdefault(path, mark.class_name)
                recording.calls.append(ModuleCall(path, path, parent))
                parent = len(recording.calls) - 1
            kept.append(parent)
        for record in recording.records:
            record.call = kept[record.call]


def source_line(equation: Any) -> tuple[SourceLine | None, SourceLine | None]:
    """The innermost line of the author's code, and that of a library's module."""
    traceback, fallback = equation.source_info.traceback, None
    for code, offset in zip(*(traceback.raw_frames() if traceback else ((), ())), strict=True):
        file = _short_path(code.co_filename)
        package = file.partition("/")[0]
        if file == "tb_structview/_live/jax/capture.py":
            break
        if package not in (*_LIBRARIES, "tb_structview", "contextlib.py"):
            return SourceLine(file, traceback.code_addr2line(code, offset)), fallback
        if (
            fallback is None
            and code.co_name == "__call__"
            and "/nn/" in file.replace("linen", "nn")
        ):
            fallback = SourceLine(file, traceback.code_addr2line(code, offset))
    return None, fallback


@cache
def _short_path(file: str) -> str:
    """From the top of its package down, so that it tells nothing of the author's machine."""
    path = Path(file)
    packages = [p for p in path.parents if p.name and (p / "__init__.py").is_file()]
    top = path
    for package in packages:
        # Some folders of JAX have no __init__.py. Those of an author's home may have one by chance.
        top = package if package == top.parent or package.name in _LIBRARIES else top
    return path.relative_to(top.parent).as_posix()
