"""A graph that has been located but not parsed."""

from dataclasses import dataclass
from enum import IntEnum

from tb_structview._sources.containers import Container
from tb_structview._sources.payload import Format


class Priority(IntEnum):
    """A graph's priority. A run opens with the newest of those that have the highest."""

    SIDE = 0  # A trace's lesser functions, a SavedModel's other signatures.
    KERAS_JSON = 1
    SAVED = 2  # Beside a logged graph, these are copies with fewer facts or slower to read.
    LOGGED = 3


@dataclass(frozen=True)
class Entry:
    format: Format
    container: Container
    start: int  # Within the container.
    size: int | None  # None for the whole of a data provider's blob, whose size it does not tell.
    priority: Priority
    name: str = ""  # A tag, function or signature, where the file gives one.
    plugin: str = ""  # TensorBoard's, for a graph in a summary.
    step: int | None = None
    wall_time: float = 0.0
    is_text: bool = False
    framework: str = ""  # Of a GraphDef that is not TensorFlow's.
    signature: str | None = None
    fallback: "Entry | None" = None  # A MetaGraph's GraphDef, logged just before it.
    earlier: "Entry | None" = None  # For a GraphDef, the last MetaGraph before it.
    # Of a Keras JSON and the op graph that its callback logged: the other, and that one's id.
    sibling: "tuple[Entry, str] | None" = None
    # The .keras or HDF5 file. With HDF5 it is the container too, and holds the JSON.
    weights_file: Container | None = None

    def read(self) -> bytes:
        end = None if self.size is None else self.start + self.size
        return self.container.read()[self.start : end]
