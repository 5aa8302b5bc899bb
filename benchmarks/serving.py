"""A real TensorBoard on loopback, for the benchmarks of the plugin. Memory is read on Linux."""

import contextlib
import gzip
import http.client
import json
import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HOST = "127.0.0.1"
START_SECONDS = 120


class Server:
    def __init__(self, port: int, pid: int) -> None:
        self._port, self._pid = port, pid
        self.address = f"http://{HOST}:{port}"

    def get(self, path: str) -> tuple[int, bytes]:
        with contextlib.closing(http.client.HTTPConnection(HOST, self._port, timeout=300)) as link:
            link.request("GET", path, headers={"Accept-Encoding": "gzip"})
            response = link.getresponse()
            body = response.read()
        gzipped = response.getheader("Content-Encoding") == "gzip"
        return response.status, gzip.decompress(body) if gzipped else body

    def ask(self, key: str) -> tuple[int, bytes]:
        """Asks the plugin until the work is done."""
        while (reply := self.get(f"/data/plugin/structview/v1/{key}"))[0] == 202:
            pass
        return reply

    def document(self, key: str) -> Any:
        status, body = self.ask(key)
        assert status == 200, body
        return json.loads(body)

    def graph_ids(self) -> list[str]:
        while (catalog := self.document("catalog"))["scanning"]:
            pass
        return [graph["id"] for graph in catalog["graphs"]]

    def _pids(self) -> list[str]:
        tasks = Path(f"/proc/{self._pid}/task")
        pids = [str(self._pid)]
        for children in tasks.glob("*/children"):
            with contextlib.suppress(OSError):
                pids += children.read_text().split()
        return pids

    def processor_seconds(self) -> float:
        """Used so far by TensorBoard and its worker, but not by its data server."""
        stats = [Path(f"/proc/{pid}/stat").read_text() for pid in self._pids()]
        times = [stat.rpartition(")")[2].split()[11:13] for stat in stats if "(server)" not in stat]
        return sum(int(ticks) for pair in times for ticks in pair) / os.sysconf("SC_CLK_TCK")

    def megabytes(self) -> float:
        """Resident in TensorBoard and its child processes."""
        pids = self._pids()
        pages = sum(int(Path(f"/proc/{pid}/statm").read_text().split()[1]) for pid in pids)
        return pages * 4096 / 1e6


@contextlib.contextmanager
def tensorboard(logdir: Path) -> Iterator[Server]:
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        port = probe.getsockname()[1]
    flags = [f"--logdir={logdir}", f"--host={HOST}", f"--port={port}"]
    process = subprocess.Popen(
        [sys.executable, "-m", "tensorboard.main", *flags], stderr=subprocess.DEVNULL
    )
    server, deadline = Server(port, process.pid), time.monotonic() + START_SECONDS
    try:
        while True:
            with contextlib.suppress(OSError):
                server.get("/data/environment")
                break
            if process.poll() is not None or time.monotonic() > deadline:
                sys.exit("TensorBoard did not start")
            time.sleep(0.05)
        yield server
    finally:
        process.terminate()
        process.wait()
