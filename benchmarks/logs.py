"""Event files for the benchmarks, written without TensorFlow."""

from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event

from tb_structview._sources import find_graphs
from tb_structview._sources.decoding.records import checksum

EVENTS = "events.out.tfevents.1700000000.host"
DEMO_LOGS = Path(__file__).resolve().parents[1] / "demo_logs"


def framed(event: Event) -> bytes:
    data = event.SerializeToString()
    length = len(data).to_bytes(8, "little")
    return length + checksum(length) + data + checksum(data)


def scalars(step: int, count: int) -> bytes:
    events = [Event(wall_time=1.0, step=step) for _ in range(count)]
    for number, event in enumerate(events):
        event.summary.value.add(tag=f"metrics/metric_{number}", simple_value=0.5)
    return b"".join(map(framed, events))


def graph_records(source: Path = DEMO_LOGS) -> list[bytes]:
    """A record for each GraphDef and MetaGraph under `source`, the largest first."""
    fields = {"GraphDef": "graph_def", "MetaGraph": "meta_graph_def"}
    events = [
        Event(wall_time=1.0, **{fields[graph.format]: graph.read().content.SerializeToString()})
        for graph in find_graphs(source)
        if graph.format in fields
    ]
    return sorted(map(framed, events), key=len, reverse=True)


def write_run(folder: Path, content: bytes) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / EVENTS).write_bytes(content)
    return folder / EVENTS
