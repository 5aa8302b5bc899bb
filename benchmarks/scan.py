"""Times finding the graph at the end of a large event file, beside TensorBoard's Python reader.

Target: 20 times faster, in constant memory, and a reload reads only what is new. Times are
processor seconds. TensorBoard's reader is timed on a sample of the file and scaled up; it is much
faster where TensorFlow is installed.
"""

import argparse
import random
import tempfile
import time
import tracemalloc
from pathlib import Path

from logs import DEMO_LOGS, framed, graph_records, scalars, write_run
from tensorboard.backend.event_processing.event_file_loader import EventFileLoader
from tensorboard.compat.proto.event_pb2 import Event

from tb_structview._sources.search import FileSearch

SAMPLE_BYTES = 10**7


def one_step(scalar_count: int, image_bytes: int) -> bytes:
    event = Event(wall_time=1.0, step=1000)
    image = event.summary.value.add(tag="samples").image
    image.encoded_image_string = random.Random(0).randbytes(image_bytes)
    return scalars(1000, scalar_count) + (framed(event) if image_bytes else b"")


def write_log(folder: Path, step: bytes, size: int, graph: bytes) -> Path:
    path = write_run(folder, b"")
    with path.open("ab") as file:
        file.writelines(step for _ in range(size // len(step)))
        file.write(graph)
    return path


def search_seconds(search: FileSearch, expected_graphs: int) -> float:
    start = time.process_time()
    assert sum(len(run.graphs) for run in search.runs()) == expected_graphs
    return time.process_time() - start


def tensorboard_seconds(path: Path) -> float:
    loader = EventFileLoader(str(path))
    start = time.process_time()
    for _ in loader.Load():
        pass
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--scalars", type=int, default=100, help="for each image")
    parser.add_argument("--image-bytes", type=int, default=20_000, help="0 for scalars alone")
    parser.add_argument("--graphs", type=Path, default=DEMO_LOGS, help="where to take a graph from")
    args = parser.parse_args()
    step, graph = one_step(args.scalars, args.image_bytes), graph_records(args.graphs)[0]

    with tempfile.TemporaryDirectory() as folder:
        path = write_log(Path(folder, "log"), step, args.megabytes * 10**6, graph)
        sample = write_log(Path(folder, "sample"), step, SAMPLE_BYTES, b"")
        theirs = tensorboard_seconds(sample) * path.stat().st_size / sample.stat().st_size
        search = FileSearch(path)
        ours = search_seconds(search, 1)
        with path.open("ab") as file:
            file.write(step * 10 + graph)
        reload = search_seconds(search, 2)
        tracemalloc.start()
        search_seconds(FileSearch(path), 2)
        peak = tracemalloc.get_traced_memory()[1]

    print(f"TensorBoard's reader  {theirs:.1f} s")
    print(f"tb-structview         {ours:.2f} s  {theirs / ours:.0f}× faster")
    print(f"peak memory           {peak / 1e6:.1f} MB")
    print(f"reload                {reload * 1000:.1f} ms")


if __name__ == "__main__":
    main()
