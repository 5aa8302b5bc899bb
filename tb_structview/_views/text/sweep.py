"""The table of a sweep for a terminal, a spreadsheet or a pull request."""

import csv
import io
import re

from tb_structview._views.cost import short_flops
from tb_structview._views.result_documents import RowScore, SweepDocument, SweepRow
from tb_structview._views.sweep.scores import value_text
from tb_structview._views.text.markdown import escaped_markdown
from tb_structview._views.text.tables import Cell, Tone, paragraphs, styled, table
from tb_structview._wording import counted, printable, short_count

_TONES: dict[str | None, Tone] = {"better": "good", "worse": "bad"}
_BLOCKS = "▁▂▃▄▅▆▇█"
_SPARKLINE_WIDTH = 10
_MOST_HPARAMS = 6
# A spreadsheet would run such text as a formula, or read it as a number or a date.
_NOT_READ_AS_TEXT = re.compile(r"[\s=+\-@].*|[\d.,:/e+-]*\d", re.I | re.S)


def sweep_text(sweep: SweepDocument) -> str:
    """The edit comes last, since it can be long. Findings follow the table."""
    lines = [[Cell(title, "faint") for title in (*_titles(sweep), "", "against the baseline")]]
    for row in sweep["rows"]:
        name, *numbers, difference = _cells(sweep, row)
        score = row["score"]
        lines.append(
            [
                Cell(name, "accent"),
                *map(Cell, numbers),
                Cell(difference, _TONES.get(score and score["effect"], "faint")),
                Cell(_sparkline(score) if score else ""),
                Cell(_description(row), "faint" if row["is_baseline"] else "plain"),
            ]
        )
    findings = [
        styled(f"! {row['runs'][0]['name']}: {finding['message']}", "bad")
        for row in sweep["rows"]
        for finding in row["findings"]
    ]
    return paragraphs(
        [styled(_heading(sweep), "strong")],
        table(lines, right_aligned=range(1, 5)),
        findings,
        [printable(line) for line in (sweep["conclusion"], *sweep["notes"]) if line],
    )


def sweep_markdown(sweep: SweepDocument) -> str:
    run, *numbers = _titles(sweep)
    lines = [[run, "against the baseline", *numbers], ["---", "---", *["---:"] * len(numbers)]]
    for row in sweep["rows"]:
        name, *values = map(escaped_markdown, _cells(sweep, row))
        findings = [f"**{escaped_markdown(finding['message'])}**" for finding in row["findings"]]
        lines.append([name, " · ".join([escaped_markdown(_description(row)), *findings]), *values])
    kept = [place for place, title in enumerate(lines[0]) if title]
    return paragraphs(
        [escaped_markdown(_heading(sweep))],
        [f"| {' | '.join(line[place] for place in kept)} |" for line in lines],
        [escaped_markdown(line) for line in (sweep["conclusion"], *sweep["notes"]) if line],
    )


def sweep_csv(sweep: SweepDocument) -> str:
    def text(value: str) -> str:
        value = printable(value)
        return f"'{value}" if _NOT_READ_AS_TEXT.fullmatch(value) else value

    output = io.StringIO()
    writer = csv.writer(output, lineterminator="\n")
    described = ("run", "runs", "baseline", "edit", "hparams", "parameters", "flops", "metric")
    figures = ("best", "last", "lowest", "highest", "difference", "effect")
    writer.writerow([*described, *figures, "findings", "fingerprint"])
    for row in sweep["rows"]:
        score = row["score"]
        values = {key: score.get(key) if score else None for key in figures}
        if score and score["last"] is None:
            values["last"] = "NaN"
        writer.writerow(
            [
                text("; ".join(run["name"] for run in row["runs"])),
                len(row["runs"]),
                "yes" if row["is_baseline"] else "no",
                text(_edit(row)),
                text("; ".join(row["hparams"])),
                row["parameters"],
                row["flops"],
                text(sweep["metric"]["key"]) if sweep["metric"] else "",
                *values.values(),
                text("; ".join(finding["message"] for finding in row["findings"])),
                row["fingerprint"],
            ]
        )
    return output.getvalue().removesuffix("\n")


def _heading(sweep: SweepDocument) -> str:
    runs = sum(len(row["runs"]) for row in sweep["rows"])
    heading = f"{counted(sweep['model_count'], 'model')} in {counted(runs, 'run')}"
    if metric := sweep["metric"]:
        heading += f", by {'highest' if metric['higher_is_better'] else 'lowest'} {metric['key']}"
    return heading


def _titles(sweep: SweepDocument) -> list[str]:
    """Empty for a column that no row fills."""
    scores = ["best", "last", "difference"] if sweep["metric"] else [""] * 3
    return ["run", "parameters", "FLOPs" if _has_flops(sweep) else "", *scores]


def _has_flops(sweep: SweepDocument) -> bool:
    return any(row["flops"] is not None for row in sweep["rows"])


def _cells(sweep: SweepDocument, row: SweepRow) -> list[str]:
    name, others, score = row["runs"][0]["name"], len(row["runs"]) - 1, row["score"]
    flops = "unknown" if row["flops"] is None else short_flops(row["flops"])
    cells = [
        f"{name} +{others}" if others else name,
        _parameters(row),
        flops if _has_flops(sweep) else "",
    ]
    if score is None:
        return [*cells, "not logged" if sweep["metric"] else "", "", ""]
    notes = []
    if (difference := score["difference"]) is not None:
        notes.append(("+" if difference > 0 else "") + value_text(difference, 2))
        if score["effect"] == "within-spread":
            notes.append("within the spread")
    if score["run_count"] > 1 and score["lowest"] is not None:
        spread = f"{value_text(score['lowest'])} to {value_text(score['highest'] or 0)}"
        notes.append(f"({score['run_count']} runs, {spread})")
    values = ["NaN" if v is None else value_text(v) for v in (score["best"], score["last"])]
    return [*cells, *values, " ".join(notes)]


def _edit(row: SweepRow) -> str:
    if row["is_baseline"]:
        return f"baseline: {row['edit']}"
    if row["like"]:
        return ", and ".join(filter(None, [f"as {row['like']}", row["edit"]]))
    return "; ".join(filter(None, ["same model" * row["same_model"], row["edit"]]))


def _description(row: SweepRow) -> str:
    hparams = row["hparams"][:_MOST_HPARAMS]
    if rest := len(row["hparams"]) - len(hparams):
        hparams.append(counted(rest, "more hparam"))
    return " · ".join(filter(None, [_edit(row), ", ".join(hparams)]))


def _sparkline(score: RowScore) -> str:
    values = score["curve"]["values"]
    if len(values) > _SPARKLINE_WIDTH:
        stride = (len(values) - 1) / (_SPARKLINE_WIDTH - 1)
        values = [values[round(place * stride)] for place in range(_SPARKLINE_WIDTH)]
    # Halved, so that no gap overflows.
    known = [value / 2 for value in values if value is not None]
    if len(values) < 2 or not known:
        return ""
    low, span = min(known), max(known) - min(known) or 1.0
    top = len(_BLOCKS) - 1
    return "".join("×" if v is None else _BLOCKS[round((v / 2 - low) / span * top)] for v in values)


def _parameters(row: SweepRow) -> str:
    least = row["least_parameters"]
    is_bound = row["parameters"] is None and least > 0
    return f"≥ {short_count(least)}" if is_bound else short_count(row["parameters"])
