"""Each row's result, and whether it differs from the baseline's by more than seeds explain."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, median

from tb_structview._results.logged import Series
from tb_structview._results.metrics import Metric, Score, score_of, spaced
from tb_structview._views.result_documents import Curve, RowScore, SweepRow
from tb_structview._wording import listed

_SPARKLINE_POINTS = 32
_CURVE_DIGITS = 5
_LONGEST_QUOTED_EDIT = 100  # A longer one would bury the sentence, and is in the table.


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def rounded(value: float) -> float | None:
    """For what is only drawn."""
    return finite(float(f"{value:.{_CURVE_DIGITS}g}"))


def curve_of(series: Series, metric: Metric, most: int = _SPARKLINE_POINTS) -> Curve:
    kept = spaced(len(series.steps), most)
    if (best := score_of(series, metric.higher_is_better).best) is not None:
        kept = sorted({*kept, series.values.index(best)})
    return {
        "steps": [series.steps[at] for at in kept],
        "values": [rounded(series.values[at]) for at in kept],
    }


def _mean_curve(curves: Sequence[Curve]) -> Curve:
    """At the steps that all have. One seed's curve could lie on the wrong side of the baseline."""
    by_step = [dict(zip(curve["steps"], curve["values"], strict=True)) for curve in curves]
    steps = [step for step in by_step[0] if all(step in own for own in by_step)]
    if len(curves) == 1 or 2 * len(steps) < len(by_step[0]):
        return curves[0]
    columns = ([own[step] for own in by_step] for step in steps)
    means = (_mean([math.nan if v is None else v for v in column]) for column in columns)
    return {"steps": steps, "values": list(map(rounded, means))}


def row_score(runs: Sequence[tuple[Score, Curve]]) -> RowScore:
    scores = [score for score, _ in runs]
    bests = [score.best for score in scores if score.best is not None]
    return {
        "best": _mean(bests) if bests else None,
        "last": finite(_mean([score.last for score in scores])),
        "lowest": min(bests, default=None),
        "highest": max(bests, default=None),
        "run_count": len(bests) or len(scores),
        "difference": None,
        "effect": None,
        "curve": _mean_curve([curve for _, curve in runs]),
    }


def _mean(values: Sequence[float]) -> float:
    if not all(map(math.isfinite, values)):
        return math.nan
    return fmean(values) if max(map(abs, values)) < 1e300 else sum(v / len(values) for v in values)


def _spread(score: RowScore | None) -> float | None:
    if score is None or score["run_count"] < 2 or score["lowest"] is None:
        return None
    return (score["highest"] or 0.0) - score["lowest"]


def judge(rows: Sequence[SweepRow], metric: Metric, lost_seeds: Mapping[str, list[str]]) -> str:
    """Fills in each row's difference from the first, and says which helped most.

    `lost_seeds` gives, by a run's graph, the runs of the same setting that ended in NaN.
    """
    base = rows[0]["score"]
    if base is None or base["best"] is None:
        return f"The baseline has no value of {metric.key}. Choose another baseline or metric."
    spreads = [spread for row in rows if (spread := _spread(row["score"])) is not None]
    gains = []
    for row in rows[1:]:
        score = row["score"]
        if score is None or score["best"] is None:
            continue
        difference = score["best"] - base["best"]
        gain = difference if metric.higher_is_better else -difference
        # The wider of the two rows' own spreads; without either, what is usual in this sweep.
        own = [spread for spread in (_spread(base), _spread(score)) if spread is not None]
        noise = max(own) if own else median(spreads) if spreads else 0.0
        score["difference"] = finite(difference)
        if abs(gain) > noise:
            score["effect"] = "better" if gain > 0 else "worse"
        else:
            score["effect"] = "within-spread" if gain else "equal"
        gains.append((score["effect"] == "better", gain, noise, row))
    if not gains:
        return ""
    is_clear, gain, noise, row = max(gains, key=lambda item: item[:2])
    if gain <= 0:
        return "No run did better than the baseline."
    sentences = [_lead_text(row, metric, gain, noise if spreads else None, is_clear)]
    close = [
        other["runs"][0]["name"]
        for is_gain, other_gain, _, other in sorted(gains, key=lambda item: -item[1])
        if is_gain and other is not row and spreads and gain - other_gain <= noise
    ]
    if close:
        sentences.append(f"Within that spread of it: {listed(close, 2)}.")
    if row["hparams"] and (row["like"] or not row["same_model"]):
        sentences.append(f"Its hparams differ too: {listed(row['hparams'], 3)}.")
    if not row["findings"] and (lost := lost_seeds.get(row["runs"][0]["graph"])):
        sentences.append(f"But {listed(lost, 2)}, of the same setting, ended in NaN.")
    return " ".join([*sentences, *(f"But {each['message']}." for each in row["findings"][:1])])


def _lead_text(
    row: SweepRow, metric: Metric, gain: float, noise: float | None, is_clear: bool
) -> str:
    way = "higher" if metric.higher_is_better else "lower"
    lead, edit = row["runs"][0]["name"], _edit_text(row)
    lead += f" ({edit})" if len(edit) <= _LONGEST_QUOTED_EDIT else ""
    margin = f"{metric.key} is {value_text(gain, 2)} {way} than the baseline's"
    if noise is None:
        return f"{lead} helped most: {margin}. With one seed each, chance cannot be ruled out."
    spread_text = f"the seeds' spread of {value_text(noise, 2)}"
    if not is_clear:
        return f"No edit clearly helped. {lead} leads: {margin}, within {spread_text}."
    return f"{lead} helped most: {margin}, beyond {spread_text}."


def _edit_text(row: SweepRow) -> str:
    """The edit to the model, or else to the hparams."""
    if row["like"]:
        return f"as {row['like']}, and {row['edit']}" if row["edit"] else f"as {row['like']}"
    if row["same_model"]:
        return "; ".join(filter(None, [row["edit"], *row["hparams"][:3]])) or "same model"
    return row["edit"]


def value_text(value: float, digits: int = 4) -> str:
    text = f"{value:,.0f}" if 10**digits <= abs(value) < 1e9 else f"{value:#.{digits}g}"
    return text.rstrip(".").replace("-", "−")
