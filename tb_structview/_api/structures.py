"""Loading one model."""

import os
from functools import cached_property
from typing import Any

from tb_structview._analysis import analyse
from tb_structview._analysis.results import Analysis
from tb_structview._collector import collector_paused
from tb_structview._importers import import_graph
from tb_structview._sources import LoggedGraph, read_source


class Structure:
    """One graph, understood as a model. `load` makes these."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    @cached_property
    def fingerprint(self) -> str:
        """A short string that is equal for the same model and different otherwise."""
        from tb_structview._compare import fingerprint

        with collector_paused():
            return fingerprint(self._analysis)

    def to_dict(self) -> dict[str, Any]:
        from tb_structview._views.description import describe

        with collector_paused():
            return describe(self._analysis, self.fingerprint)


def load(source: object, scope: str | None = None) -> Structure:
    with collector_paused():
        if isinstance(source, str | os.PathLike | LoggedGraph):
            payload = read_source(source)
        else:
            from tb_structview._live import payload_of

            payload = payload_of(source)
        return Structure(analyse(import_graph(payload), scope))
