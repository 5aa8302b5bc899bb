"""The results under one logdir, kept up to date as its files grow."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from tb_structview._results.event_file import EventFile
from tb_structview._results.logged import Hparam, Series, joined
from tb_structview._results.trials import Trial, find_trials
from tb_structview._sources.locations import Location, kind_of, relative_path
from tb_structview._sources.walking import is_event_file_name, walk


class Tagged(NamedTuple):
    folder: str  # Relative to the logdir: what TensorBoard calls the run.
    tag: str
    series: Series


@dataclass(eq=False)
class Results:
    """All that one trial logged. It is replaced, never changed, when its files grow."""

    trial: Trial
    hparams: dict[str, Hparam] = field(default_factory=dict)
    # By folder within the trial and tag: "validation/epoch_loss", "Loss/val".
    metrics: dict[str, Tagged] = field(default_factory=dict)
    histograms: list[Tagged] = field(default_factory=list)
    faults: dict[str, str] = field(default_factory=dict)  # By file, relative to the logdir.


class Logdir:
    def __init__(self, root: Location) -> None:
        self.root = root
        self.trials: dict[str, Trial] = {}  # By folder.
        self._files: dict[str, list[EventFile]] = {}  # By folder.
        self._results: dict[str, tuple[object, Results]] = {}  # By graph folder.

    def search(self, logged: Collection[str], saved: Collection[str]) -> None:
        """Finds the event files and trials around the folders with logged and with saved graphs.

        A checkpoint such as `t/best.keras` leads a trial only where no logged graph does.
        """
        known = {file.path: file for files in self._files.values() for file in files}
        if kind_of(self.root) == "folder":
            listed = {
                relative_path(folder, self.root): paths
                for folder, paths in walk(self.root, lambda folder, error: None)
            }
        else:
            listed = {".": [self.root]}
        self._files = {
            folder: [known.get(path) or EventFile(path) for path in wanted]
            for folder, paths in listed.items()
            if (wanted := [path for path in paths if is_event_file_name(path.name)])
        }
        trials = find_trials(logged, self._files, also=saved)
        rest = {folder for folder in self._files if folder not in trials}
        self.trials = trials | find_trials([each for each in saved if each not in trials], rest)
        self._results = {key: kept for key, kept in self._results.items() if key in self.trials}

    def files(self, folder: str) -> list[EventFile]:
        return self._files.get(folder, [])

    @property
    def folders_without_graph(self) -> list[str]:
        return [folder for folder in self._files if folder not in self.trials and folder != "."]

    def read(self, trial: Trial) -> Results:
        files = [file for folder in trial.folders for file in self._files[folder]]
        for file in files:
            file.refresh()
        version = trial, [(file.path, file.stamp) for file in files]
        kept = self._results.get(trial.graph_folder)
        if kept is None or kept[0] != version:
            kept = self._results[trial.graph_folder] = version, self._join(trial)
        return kept[1]

    def _join(self, trial: Trial) -> Results:
        results = Results(trial)
        hparams_depth = None
        for folder in trial.folders:
            logged = joined(file.logged for file in self._files[folder])
            prefix = trial.relative(folder)
            # Of two calls of add_hparams the later counts, as its graph does.
            if logged.hparams and hparams_depth in (None, prefix.count("/") + bool(prefix)):
                results.hparams, hparams_depth = logged.hparams, prefix.count("/") + bool(prefix)
            if logged.hparams and folder != trial.graph_folder and _is_named_by_time(prefix):
                prefix = ""
            for tag, series in logged.scalars.items():
                key = f"{prefix}/{tag}" if prefix else tag
                # The final values that add_hparams repeats must not displace a whole curve.
                if key not in results.metrics or len(results.metrics[key].series.steps) == 1:
                    results.metrics[key] = Tagged(folder, tag, series)
            results.histograms += [Tagged(folder, *item) for item in logged.histograms.items()]
            for file in self._files[folder]:
                if file.fault:
                    results.faults[f"{folder}/{file.path.name}".removeprefix("./")] = file.fault
        return results


def _is_named_by_time(folder: str) -> bool:
    return folder[:1].isdigit() and not folder.strip("0123456789.-_:T ")
