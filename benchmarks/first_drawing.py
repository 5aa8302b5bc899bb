"""Times a page's load up to the first drawn graph, in a new TensorBoard and browser for each run.

Targets at 100,000 ops: 4.7× as fast as the Graphs tab, and at most 1.25× a tiny graph's time. Times
are wall seconds, the median of the runs. Needs Playwright and Chromium.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from graphs import TRAINED, read_graph_def, training_graph
from logs import framed, write_run
from playwright.sync_api import Browser, sync_playwright
from serving import tensorboard
from tensorboard.compat.proto.event_pb2 import Event

TINY_OPS = 300
TIMEOUT_MS = 300_000


def seconds_to_draw(browser: Browser, logdir: Path, tab: str) -> float:
    with tensorboard(logdir) as server, browser.new_context() as context:
        while server.get("/data/plugin/graphs/info")[1].strip() == b"{}":
            time.sleep(0.05)
        context.route(lambda url: not url.startswith(server.address), lambda route: route.abort())
        page = context.new_page()
        start = time.perf_counter()
        page.goto(f"{server.address}/#{tab}", wait_until="commit")
        if tab == "graphs":
            drawn = page.locator("tf-graph-scene #root g.node")
        else:
            drawn = page.frame_locator("iframe").locator("[data-box]")
        deadline = start + TIMEOUT_MS / 1000
        while not drawn.count():  # `wait_for` looks only twice a second.
            assert time.perf_counter() < deadline, f"nothing was drawn in the {tab} tab"
            time.sleep(0.025)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", type=Path, help="default: two that are made")
    parser.add_argument("--ops", type=int, default=100_000, help="size to make, if none are given")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--tabs", nargs="+", default=["structview", "graphs"])
    options = parser.parse_args()
    sources = options.graphs or [training_graph(kind, options.ops) for kind in TRAINED]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for source in (training_graph("stacked", TINY_OPS), *sources):
            with tempfile.TemporaryDirectory() as logdir:
                graph_def = read_graph_def(source).SerializeToString()
                write_run(Path(logdir), framed(Event(wall_time=1.0, graph_def=graph_def)))
                for tab in options.tabs:
                    runs = (
                        seconds_to_draw(browser, Path(logdir), tab) for _ in range(options.runs)
                    )
                    print(f"{source.name:24}{tab:12}{statistics.median(runs):6.2f} s", flush=True)


if __name__ == "__main__":
    main()
