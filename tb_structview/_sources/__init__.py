"""Finds graphs in files and logdirs, and reads them into payloads."""

from tb_structview._sources.faults import Problem
from tb_structview._sources.logged_graph import LoggedGraph, content_digest
from tb_structview._sources.resolving import choose_graph, find_graphs, list_graphs, read_source
from tb_structview._sources.runs import Listing

__all__ = [
    "Listing",
    "LoggedGraph",
    "Problem",
    "choose_graph",
    "content_digest",
    "find_graphs",
    "list_graphs",
    "read_source",
]
