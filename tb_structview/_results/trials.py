"""Works out which folders of a logdir belong to one training run, here called a trial.

    Keras           t (hparams), t/train (graph), t/validation
    SummaryWriter   r (graph), r/Accuracy_val (add_scalars), r/1798197673.67 (add_hparams)
    Estimator       m (graph), m/eval (another graph of the same model)

Folders are relative to the logdir, which is ".".
"""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from posixpath import basename, dirname

_TRAINING = re.compile(r"train(ing)?([-_]?(logs?|summar(y|ies)))?", re.I)
_EVALUATION = re.compile(r"(val|valid|validation|eval|evaluation|test|testing|dev)([-_].*)?", re.I)
# Beside one of these, the folder with the graph is not a trial by itself.
_PART = re.compile(f"{_TRAINING.pattern}|val|valid|validation|eval|evaluation|test|dev", re.I)


@dataclass
class Trial:
    name: str  # The folder that holds all the others.
    graph_folder: str
    folders: list[str] = field(default_factory=list)  # Those with event files, outermost first.

    def relative(self, folder: str) -> str:
        if folder == self.name:
            return ""
        return folder if self.name == "." else folder[len(self.name) + 1 :]


def find_trials(
    graph_folders: Collection[str], event_folders: Collection[str], also: Collection[str] = ()
) -> dict[str, Trial]:
    """The trial of each of these folders that has one. Every folder with a graph does."""
    with_graph = set(graph_folders)
    children: defaultdict[str, list[str]] = defaultdict(list)
    for folder in sorted({*with_graph, *event_folders} - {"."}):
        children[_parent(folder)].append(folder)
    trained_in = {_parent(f) for f in with_graph if _TRAINING.fullmatch(basename(f))}
    logged_in = with_graph.intersection(event_folders)
    leading = {
        folder
        for folder in with_graph
        if not _EVALUATION.fullmatch(basename(folder))
        or not (_parent(folder) in trained_in or _parent(folder) in logged_in)
    }
    by_top = {folder: Trial(folder, folder) for folder in leading}
    for parent, inside in children.items():
        leaders = [folder for folder in inside if folder in leading]
        has_one_graph = len(leaders) == 1 and parent not in leading
        if has_one_graph and _is_one_trial(parent, inside, event_folders):
            trial = by_top[parent] = by_top[leaders[0]]
            trial.name = parent
    found = {}
    for folder in sorted(
        {*with_graph, *event_folders, *also}, key=lambda f: (f.count("/"), f != ".", f)
    ):
        top = folder
        while top not in by_top and top != ".":
            top = _parent(top)
        if top in by_top:
            found[folder] = by_top[top]
            if folder in event_folders:
                by_top[top].folders.append(folder)
    return found


def _is_one_trial(parent: str, inside: list[str], event_folders: Collection[str]) -> bool:
    """`exp1` with a graph and `exp2` without are two trials. `train` and `validation` are one."""
    return any(_PART.fullmatch(basename(folder)) for folder in inside) or (
        len(inside) == 1 and parent in event_folders
    )


def _parent(folder: str) -> str:
    return dirname(folder) or "."
