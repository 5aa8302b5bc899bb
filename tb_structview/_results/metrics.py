"""Which scalars are results, which way is better, and a series' best value."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from tb_structview._errors import GraphError
from tb_structview._results.logdir import Results
from tb_structview._results.logged import Series
from tb_structview._wording import listed, printable


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_LOWER = _words(
    "loss losses cost error err mse mae rmse mape msle nll xent crossentropy perplexity ppl wer "
    "cer fid bpc bpd kl kld divergence distance regret brier lpips ece rmsle smape"
)
_HIGHER = _words(
    "accuracy acc auc auroc auprc f1 precision recall iou miou dice bleu rouge rougel reward "
    "rew return returns score map ap ndcg mrr r2 psnr ssim top1 top5 likelihood elbo "
    "correlation mcc matthews pearson spearmanr spearman kappa exact meteor cider sensitivity "
    "specificity success"
)
# These turn a measure round, or tell of its spread: error_reduction, accuracy_drop, reward_std.
_DERIVED = _words("skill reduction improvement gain drop decrease gap std stddev variance")
_HELD_OUT = frozenset(["val", "valid", "validation", "eval", "evaluation", "dev"])
# Settings, counters and speeds. They can be chosen, but are never the first choice.
_NO_RESULT = _words(
    "lr learning momentum sec second seconds runtime time norm iterations hparam memory"
)
_COUNTERS = frozenset({"epoch", "step", "global_step"})


class Metric(NamedTuple):
    key: str
    higher_is_better: bool
    is_guess: bool = False  # Neither its name nor its curves tell the direction.


class Score(NamedTuple):
    best: float | None  # None if no value is finite.
    best_step: int | None
    last: float
    last_step: int


def words_of(name: str) -> list[str]:
    """`valTop1Acc` and `val/top1_acc` give val, top1 and acc."""
    return re.findall(r"[a-z]+[0-9]*", re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])", " ", name).lower())


def _words_and_stems(name: str) -> set[str]:
    """`acc1` is an accuracy too."""
    return {form for word in words_of(name) for form in (word, word.rstrip("0123456789"))}


def is_result(key: str) -> bool:
    """Whether the name says that it measures how well the model does."""
    words = _words_and_stems(key)
    return bool(words & (_LOWER | _HIGHER)) and not words & _NO_RESULT


def offered_metrics(runs: Iterable[Results]) -> list[Metric]:
    """Likeliest first: a result that most runs log, on held-out data, and a loss before a score."""
    by_key: defaultdict[str, list[Series]] = defaultdict(list)
    for results in runs:
        for key, (_, tag, series) in results.metrics.items():
            # Lightning logs hp_metric as -1 until the author gives it a value.
            if not (tag == "hp_metric" and set(series.values) == {-1}):
                by_key[key].append(series)
    most = max(map(len, by_key.values()), default=0)

    def rank(key: str) -> tuple[object, ...]:
        words = set(words_of(key))
        return (
            not is_result(key),
            key.rpartition("/")[2] in _COUNTERS or bool(words & _NO_RESULT),
            2 * len(by_key[key]) <= most,
            not words & _HELD_OUT,
            "test" not in words,
            "loss" not in words,
            -len(by_key[key]),
            len(words - {"total"}),
            key,
        )

    return [_with_direction(key, by_key[key]) for key in sorted(by_key, key=rank)]


def _with_direction(key: str, curves: Sequence[Series]) -> Metric:
    """By its name, or else by the way that training moved it."""
    *groups, last = map(_words_and_stems, key.split("/"))
    # A group such as "Loss and accuracy" holds both kinds, and so tells nothing.
    telling = (words for words in groups if not (words & _LOWER and words & _HIGHER))
    for words in () if last & _DERIVED else (last.union(*telling), last.union(*groups)):
        is_negated = bool(words & {"neg", "negative"})
        if words & _LOWER:  # dice_loss is a loss, and so is the loss on negative samples.
            return Metric(key, is_negated and all(series.values[-1] <= 0 for series in curves))
        if words & _HIGHER:
            return Metric(key, not is_negated)
    moves = [series.values[-1] - series.values[0] for series in curves]
    return Metric(key, 2 * sum(move > 0 for move in moves) > len(moves), not any(moves))


def metric_key(name: str, runs: Sequence[Results]) -> str:
    """The key that a user means. A tag alone means the one beside the graph, or the only one."""
    if any(name in results.metrics for results in runs):
        return name
    found = {
        (key, folder == results.trial.graph_folder)
        for results in runs
        for key, (folder, tag, _) in results.metrics.items()
        if tag == name
    }
    keys = sorted({key for key, is_beside in found if is_beside} or {key for key, _ in found})
    if len(keys) == 1:
        return keys[0]
    if keys:
        raise GraphError(printable(f"{name} is logged in several folders: {listed(keys, 8)}"))
    offered = [metric.key for metric in offered_metrics(runs)]
    choices = f"they have {listed(offered, 12)}" if offered else "they have no scalars"
    raise GraphError(printable(f"no run with a graph logs {name}; {choices}"))


def score_of(series: Series, higher_is_better: bool) -> Score:
    values = series.values
    finite = values if math.isfinite(sum(values)) else filter(math.isfinite, values)
    best = (max if higher_is_better else min)(finite, default=None)
    best_step = None if best is None else series.steps[values.index(best)]
    return Score(best, best_step, values[-1], series.steps[-1])


def spaced(count: int, most: int) -> list[int]:
    """At most so many evenly spaced indices, with the first and the last."""
    if count <= most:
        return list(range(count))
    return [round(place * (count - 1) / (most - 1)) for place in range(most)]
