"""Which runs repeat one setting, and how two settings differ."""

import re
from collections.abc import Hashable, Iterable, Mapping
from typing import NamedTuple

from tb_structview._results.logdir import Results
from tb_structview._results.logged import Hparam
from tb_structview._results.metrics import words_of
from tb_structview._views.sweep.models import Setup

_SEED_IN_NAME = re.compile(r"(?<![a-z])(seed|rep|repeat)[-_=:]?[0-9]+", re.I)
_NUMBER_IN_NAME = re.compile(r"(?<![a-z])(seed|rep|repeat|trial|run|version)[-_=:]?[0-9]+", re.I)
# These differ for every run, and change no result.
_BOOKKEEPING = re.compile(
    r"(.*[/.])?((log|logging|output|out|save|checkpoint|ckpt|run|work)[-_]?(dir|path)"
    r"|(run|exp|experiment|job|trial)[-_]?(name|id)|timestamp|hub_model_id|model_dir)",
    re.I,
)


class Run(NamedTuple):
    graph: str
    name: str
    setup: Setup
    results: Results | None
    faults: frozenset[str]  # The kinds of its findings.

    @property
    def hparams(self) -> Mapping[str, Hparam]:
        return self.results.hparams if self.results else {}

    @property
    def has_diverged(self) -> bool:
        return "not-finite" in self.faults


def _is_seed(name: str) -> bool:
    """`data_seed` is one, and `seed_size` is not."""
    words = [word for word in words_of(name) if word not in ("value", "everything", "id")]
    return words[-1:] == ["seed"] or name.endswith("random_state")


def _setting(hparams: Mapping[str, Hparam]) -> dict[str, Hparam]:
    return {
        name: value
        for name, value in hparams.items()
        if not _is_seed(name) and not _BOOKKEEPING.fullmatch(name)
    }


def group_repeats(runs: Iterable[Run]) -> list[list[Run]]:
    """Runs share a row only where something shows that they differ in no more than the seed.

    `lr_0.1` and `lr_0.5` without hparams hold one model, but their gap is no seed's doing. Nor is
    that of two runs with the same seed. A run with a fault would widen the spread, so it is apart.
    """
    rows: dict[Hashable, list[Run]] = {}
    seen: dict[Hashable, int] = {}
    for run in runs:
        key: Hashable = run.setup, run.faults
        if setting := _setting(run.hparams):
            key = key, tuple(setting.items())
        elif run.results and run.results.metrics:
            numbering = _NUMBER_IN_NAME if run.hparams else _SEED_IN_NAME
            key = key, numbering.sub(r"\1", run.name)
        if seeds := tuple(value for name, value in run.hparams.items() if _is_seed(name)):
            seen[key, seeds] = seen.get((key, seeds), 0) + 1
            key = key, seen[key, seeds]
        rows.setdefault(key, []).append(run)
    return list(rows.values())


def hparam_changes(baseline: Run, run: Run) -> list[str]:
    before, after = _setting(baseline.hparams), _setting(run.hparams)
    if not after:
        return ["no hparams logged"] if before and run.results and run.results.metrics else []
    changes = []
    for name in {**after, **before}:
        if name not in before:
            changes.append(f"{name} {_text(after[name])}")
        elif name not in after:
            changes.append(f"{name} not logged")
        elif before[name] != after[name]:
            old, new = _text(before[name]), _text(after[name])
            if old == new:
                old, new = repr(before[name]), repr(after[name])
            changes.append(f"{name} {old} → {new}")
    return changes


def _text(value: Hparam) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
