import json
import re
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager

import pytest

from tests.api.models import saved
from tests.sources.files import dense_graph

POLLS = 600


@contextmanager
def served(*arguments):
    command = [sys.executable, "-m", "tb_structview", *arguments, "--port=0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            line = server.stdout.readline()
            address = re.search(r"(http://localhost:\d+/)#structview", line)
            assert address, line
            assert ("run=torch_transformer" in line) == (arguments == ("demo",))
            yield address[1]
        finally:
            server.terminate()
    assert server.returncode == 0


def listed_runs(address):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    for _ in range(POLLS):
        with direct.open(f"{address}data/plugin/structview/v1/catalog") as reply:
            catalog = json.load(reply)
        if catalog.get("scanning") is False:
            return {graph["run"] for graph in catalog["graphs"]}
        time.sleep(0.1)
    pytest.fail("the scan never finished")


def test_demo_serves_the_demo_logs():
    with served("demo") as address:
        assert len(listed_runs(address)) >= 7


def test_view_serves_folders_and_files_together(runs):
    saved(runs.parent / "a,b:c.pb", dense_graph())
    with served("view", "logs/base", "a,b:c.pb") as address:
        assert listed_runs(address) == {"base", "a,b:c.pb"}


def test_a_port_in_use_is_one_message(runs):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        command = [sys.executable, "-m", "tb_structview", "view", "logs", "--port", port]
        done = subprocess.run(
            [*command, "--no-browser"], capture_output=True, text=True, timeout=60
        )
    assert done.returncode == 2
    assert port in done.stderr
    assert "Traceback" not in done.stderr
