"""Times a page's load up to the first drawn graph, in a new TensorBoard and browser for each run.

Each round times every case once, so that a slow minute of the machine hits all alike. A time is the
median of the rounds' wall seconds, and a ratio the median of their ratios. The target at 100,000
ops is at most 1.25× a tiny graph's time. Needs Playwright and Chromium.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from itertools import product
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


def median_ratio(slower: list[float], quicker: list[float]) -> float:
    return statistics.median(a / b for a, b in zip(slower, quicker, strict=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("graphs", nargs="*", type=Path, help="default: two that are made")
    parser.add_argument("--ops", type=int, default=100_000, help="size to make, if none are given")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--tabs", nargs="+", default=["structview", "graphs"])
    options = parser.parse_args()
    tiny = training_graph("stacked", TINY_OPS)
    sources = [tiny, *(options.graphs or [training_graph(kind, options.ops) for kind in TRAINED])]
    seconds: dict[tuple[Path, str], list[float]] = defaultdict(list)
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder:
        logdirs = {source: Path(folder, str(index)) for index, source in enumerate(sources)}
        for source, logdir in logdirs.items():
            graph_def = read_graph_def(source).SerializeToString()
            write_run(logdir, framed(Event(wall_time=1.0, graph_def=graph_def)))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _, tab, source in product(range(options.runs), options.tabs, logdirs):
            seconds[source, tab].append(seconds_to_draw(browser, logdirs[source], tab))
    for (source, tab), times in seconds.items():
        line = f"{source.name:24}{tab:12}{statistics.median(times):6.2f} s"
        line += f" ({min(times):.2f} to {max(times):.2f})"
        if tab == "structview":
            line += f", {median_ratio(times, seconds[tiny, tab]):.2f}× the tiny graph's"
            if graphs_tab := seconds.get((source, "graphs")):
                line += f", {median_ratio(graphs_tab, times):.1f}× as fast as the Graphs tab"
        print(line)


if __name__ == "__main__":
    main()
