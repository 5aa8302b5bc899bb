"""A comparison as text: the verdict, then the changes."""

from collections.abc import Iterator

from tb_structview._views.diff_description import (
    ChangeDescription,
    DiffDescription,
    DifferenceDescription,
)
from tb_structview._views.text.tables import Tone, paragraphs, section, styled
from tb_structview._wording import counted

_HEADLINES: dict[str, tuple[str, Tone]] = {
    "identical": ("Identical", "good"),
    "same-model": ("Same model", "good"),
    "different": ("Different", "bad"),
    "undecided": ("Undecided", "notice"),
}
_MARKS: dict[str, tuple[str, Tone]] = {"added": ("+", "good"), "removed": ("-", "bad")}
_EDIT_MARK: tuple[str, Tone] = ("~", "notice")
# Of renames and knock-on changes, a few show the pattern.
_BRIEF_LINES = 5


def diff_text(description: DiffDescription, verbose: bool = False) -> str:
    inside = [change for change in description["changes"] if change["part"] == "model"]
    outside = [change for change in description["changes"] if change["part"] != "model"]
    renames = [f"{rename['a']} → {rename['b']}" for rename in description["renames"]]
    return paragraphs(
        heading_lines(description),
        section("Model", (line for change in inside for line in _lines(change, verbose))),
        section(
            "Outside the model", (line for change in outside for line in _lines(change, verbose))
        ),
        section("Renamed", map(styled, _abridged(renames, verbose))),
        section("Warnings", map(styled, description["warnings"])),
    )


def heading_lines(description: DiffDescription) -> list[str]:
    change_count = sum(change["part"] == "model" for change in description["changes"])
    headline = styled(*_HEADLINES[description["verdict"]])
    same_layers = description["same_layers"]
    if description["compared_by"] == "layers" and same_layers:
        headline = styled("Same layers", "good")
    elif description["compared_by"] == "layers" and same_layers is False:
        headline = f"{styled('Different layers', 'bad')}: {counted(change_count, 'change')}"
    elif description["verdict"] == "different":
        headline += f": {counted(change_count, 'change')} to the model"
        headline += ", but the same layers" if same_layers else ""
    elif description["unseen"] and description["verdict"] != "undecided":
        headline += ", as far as the files tell"
    notes = [description["reason"], *description["caveats"]]
    return [
        headline,
        *filter(None, [description["parameters_text"]]),
        *filter(None, [styled(description["flops"]["message"])]),
        *(f"{styled('Note:', 'notice')} {styled(note)}" for note in notes if note),
    ]


def _lines(change: ChangeDescription, verbose: bool) -> Iterator[str]:
    mark = styled(*_MARKS.get(change["kind"], _EDIT_MARK))
    detail = f"  {styled('(' + change['detail'] + ')', 'faint')}" if change["detail"] else ""
    yield f"{mark} {styled(change['message'])}{detail}"
    for consequence in _abridged([f"so {line}" for line in change["consequences"]], verbose):
        yield f"    {styled(consequence, 'faint')}"
    if verbose:
        for difference in change["differences"]:
            yield f"    {styled(_difference_line(difference))}"


def _difference_line(difference: DifferenceDescription) -> str:
    names = dict.fromkeys(name for name in (difference["op_a"], difference["op_b"]) if name)
    before, after = (
        "(none)" if value is None else value
        for value in (difference["before"], difference["after"])
    )
    return f"{' → '.join(names)}  {difference['field']}: {before} → {after}".lstrip()


def _abridged(lines: list[str], verbose: bool) -> list[str]:
    if verbose or len(lines) <= _BRIEF_LINES + 1:
        return lines
    return [*lines[:_BRIEF_LINES], f"… and {len(lines) - _BRIEF_LINES:,} more"]
