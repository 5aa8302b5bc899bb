"""What the server and its worker process say to each other."""

from __future__ import annotations

import gzip
import json
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tb_structview._results.run_graph import RunGraph
from tb_structview._sources import LoggedGraph
from tb_structview._sources.locations import Location

if TYPE_CHECKING:
    from tb_structview._views.documents import ErrorDocument, Problem

# The fastest level takes a tenth of the time to serialise, and the cache then holds ten times more.
_GZIP_LEVEL = 1
_SMALLEST_GZIPPED_BYTES = 16 * 1024


@dataclass(frozen=True)
class ListedGraph:
    id: str
    revision: str
    source: str = field(compare=False)  # How messages name its file. Never a local path.
    graph: LoggedGraph = field(compare=False)
    # Its logdir and its folder there, if it is among a logdir's files.
    root: Location | None = field(default=None, compare=False)
    folder: str = field(default=".", compare=False)

    @property
    def run_graph(self) -> RunGraph:
        return RunGraph.of(self.graph, self.root)._replace(id=self.id, folder=self.folder)


class Subject(NamedTuple):
    """A graph, or the model under one of its name scopes."""

    key: str  # As documents name it.
    listed: ListedGraph
    scope: str | None = None


@dataclass(frozen=True)
class GraphTask:
    document: str  # "model", "variables" or "ops".
    subject: Subject


@dataclass(frozen=True)
class AttributesTask:
    subject: Subject
    page: int


@dataclass(frozen=True)
class CompareTask:
    a: Subject
    b: Subject


@dataclass(frozen=True)
class ExportTask:
    subjects: tuple[Subject, ...]
    view: str | None
    graphs: tuple[RunGraph, ...] = ()  # All of the catalog's, which decide whose results are whose.
    # For an export of Runs: the graphs that its table lists, and the table's baseline and metric.
    listed: tuple[ListedGraph, ...] = ()
    table: tuple[str, str] = ("", "")
    training: bool = False
    # Results grow, so an export is never answered with an earlier one.


@dataclass(frozen=True)
class AddToOverviewTask:
    listed: ListedGraph
    is_first: bool  # Starts a new overview.


@dataclass(frozen=True)
class OverviewGroupsTask:
    pass


@dataclass(frozen=True)
class AddToSweepTask:
    listed: ListedGraph
    is_first: bool  # Starts a new sweep.


@dataclass(frozen=True)
class SweepTask:
    graphs: tuple[RunGraph, ...]
    failed: frozenset[str]  # The ids of those that will not be added.
    problems: tuple[Problem, ...]
    baseline: str
    metric: str
    seconds: float


@dataclass(frozen=True)
class RunTask:
    document: str  # "curves" or "training".
    subject: Subject
    graphs: tuple[RunGraph, ...]  # All the others decide which folders are its own.


ResultTask: TypeAlias = AddToSweepTask | SweepTask | RunTask
Task: TypeAlias = (
    ResultTask
    | GraphTask
    | AttributesTask
    | CompareTask
    | ExportTask
    | AddToOverviewTask
    | OverviewGroupsTask
)


# The worker's first output. What comes before it was printed as Python started, and is no reply.
READY_LINE = b"tb-structview worker ready\n"


class StoreAnswer(NamedTuple):
    result: object


class Reply(NamedTuple):
    status: int
    body: bytes
    gzipped: bool = False

    @classmethod
    def of_text(cls, text: str, status: int = HTTPStatus.OK) -> Reply:
        body = text.encode(errors="backslashreplace")
        if len(body) < _SMALLEST_GZIPPED_BYTES:
            return cls(status, body)
        return cls(status, gzip.compress(body, _GZIP_LEVEL, mtime=0), gzipped=True)

    @classmethod
    def of_document(cls, document: object, status: int = HTTPStatus.OK) -> Reply:
        text = json.dumps(document, separators=(",", ":"), check_circular=False)
        return cls.of_text(text, status)

    @classmethod
    def of_error(cls, message: str, status: int = HTTPStatus.UNPROCESSABLE_ENTITY) -> Reply:
        document: ErrorDocument = {"error": message}
        return cls.of_document(document, status)

    def plain_body(self) -> bytes:
        return gzip.decompress(self.body) if self.gzipped else self.body

    def document(self) -> Any:
        return json.loads(self.plain_body())


class Refusal(Exception):
    """Ends a request with a 4xx and a message."""

    def __init__(self, message: str, status: int = HTTPStatus.BAD_REQUEST) -> None:
        self.reply = Reply.of_error(message, status)
