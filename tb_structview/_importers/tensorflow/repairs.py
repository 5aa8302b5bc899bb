"""Collects what an import had to repair, as one warning for each kind of fault."""

from enum import Enum

_NAMES_SHOWN = 3


class Repair(Enum):
    MISSING_INPUT = (
        "Inputs that name no op in the graph are shown as placeholders or as stripped constants"
    )
    MISSING_TYPE = "Nodes that have no op type are shown as Unknown"
    CYCLE = "These ops feed each other outside any while loop, so the graph cannot run"
    MISSING_FUNCTION = "Functions that are missing from the file are compared by name alone"
    RECURSIVE_FUNCTION = "Recursive calls are left closed"
    MISMATCHED_CALL = "Calls whose inputs do not fit their function are left closed"
    UNKNOWN_OUTPUTS = "Outputs of custom ops in functions are numbered in the order they are read"
    MISSING_OUTPUT = "Signature outputs that name no op in the graph were skipped"
    BAD_COLLECTION = "Collections that cannot be read were skipped"
    BAD_LOOM = "Loom metadata that cannot be read was skipped"


class Repairs:
    def __init__(self, origin: str) -> None:
        self.origin = origin
        self._names: dict[Repair, set[str]] = {}

    def note(self, repair: Repair, name: str) -> None:
        self._names.setdefault(repair, set()).add(name)

    def warnings(self) -> tuple[str, ...]:
        return tuple(
            f"{repair.value}: {list_names(self._names[repair])}."
            for repair in Repair
            if repair in self._names
        )


def list_names(names: set[str]) -> str:
    shown = ", ".join(map(repr, sorted(names)[:_NAMES_SHOWN]))
    rest = len(names) - _NAMES_SHOWN
    return f"{shown} and {rest:,} more" if rest > 0 else shown
