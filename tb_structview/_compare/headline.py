"""A comparison in one line, for lists of runs."""

from tb_structview._compare.results import Change, Comparison
from tb_structview._wording import counted

# Changes are added while the line stays this short; the first is always given.
_LINE_LENGTH = 100


def headline(comparison: Comparison) -> str:
    if comparison.verdict == "identical":
        return "identical"
    if comparison.verdict == "undecided":
        return comparison.reason
    if comparison.verdict == "same-model":
        messages = [change.message for change in comparison.changes]
        return f"same model; {_joined(messages)}" if messages else "same model"
    changes = [change for change in comparison.changes if change.part == "model"]
    changes.sort(key=_priority)
    return _joined([change.message for change in changes])


def _priority(change: Change) -> tuple[bool, bool]:
    """Sorts added layers first and ops between layers last, since the line may hold only one."""
    return not (change.kind == "added" and change.layers_b), not (
        change.layers_a or change.layers_b
    )


def _joined(messages: list[str]) -> str:
    shown = 1
    while shown < len(messages) and len("; ".join(messages[: shown + 1])) <= _LINE_LENGTH:
        shown += 1
    line, rest = "; ".join(messages[:shown]), len(messages) - shown
    return f"{line}; {counted(rest, 'more change')}" if rest else line
