"""See a logged graph as the model its author wrote, and what changed between two graphs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tb_structview._api.diffs import Diff, assert_same_model, diff
    from tb_structview._api.exports import export_html, export_image
    from tb_structview._api.structures import Structure, load
    from tb_structview._api.tracing import trace
    from tb_structview._errors import GraphError
    from tb_structview._live import log_graph
    from tb_structview._sources import LoggedGraph, find_graphs

__all__ = [
    "Diff",
    "GraphError",
    "LoggedGraph",
    "Structure",
    "assert_same_model",
    "diff",
    "export_html",
    "export_image",
    "find_graphs",
    "load",
    "log_graph",
    "trace",
]

# TensorBoard imports this package at every start, so nothing loads until it is used.
_MODULES = {
    "Diff": "_api.diffs",
    "GraphError": "_errors",
    "LoggedGraph": "_sources",
    "Structure": "_api.structures",
    "assert_same_model": "_api.diffs",
    "diff": "_api.diffs",
    "export_html": "_api.exports",
    "export_image": "_api.exports",
    "find_graphs": "_sources",
    "load": "_api.structures",
    "log_graph": "_live",
    "trace": "_api.tracing",
}

# Hidden from type checkers, which would otherwise accept any misspelt name.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
