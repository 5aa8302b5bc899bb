"""A comparison in one line, for lists of runs."""

from tb_structview._compare.results import Comparison
from tb_structview._wording import counted

# Changes are added while the line stays this short; the first is always given.
_LINE_LENGTH = 100


def headline(comparison: Comparison) -> str:
    doubt = " as far as the files tell" if comparison.unseen else ""
    if comparison.verdict == "identical":
        return f"identical{doubt}"
    if comparison.is_by_layers and comparison.same_layers:
        return "same layers"
    if comparison.verdict == "undecided" and not (
        comparison.is_by_layers and comparison.same_layers is False
    ):
        return comparison.reason
    if comparison.verdict == "same-model":
        messages = [change.message for change in comparison.changes]
        return f"same model{doubt}; {_joined(messages)}" if messages else f"same model{doubt}"
    return _joined([change.message for change in comparison.changes if change.part == "model"])


def _joined(messages: list[str]) -> str:
    shown = 1
    while shown < len(messages) and len("; ".join(messages[: shown + 1])) <= _LINE_LENGTH:
        shown += 1
    line, rest = "; ".join(messages[:shown]), len(messages) - shown
    return f"{line}; {counted(rest, 'more change')}" if rest else line
