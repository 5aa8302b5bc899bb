import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from tb_structview._plugin import analyses, tasks
from tb_structview._plugin.cache import BoundedCache
from tb_structview._plugin.catalog import Catalog
from tb_structview._plugin.roots import Root
from tb_structview._plugin.worker import Job, Worker
from tb_structview._sources.search import FileSearch
from tests.sources import files
from tests.sources.files import dense_graph, graph_event


@pytest.fixture
def subjects(tmp_path):
    for run, units in enumerate([24, 48, 24, 48]):
        files.write_run(tmp_path / str(run), graph_event(dense_graph(units), time=run + 1))
    catalog = Catalog([Root("", FileSearch(tmp_path))])
    catalog.refresh(timeout=None)
    return [tasks.Subject(listed.id, listed) for listed in catalog.graphs()]


def test_equal_graphs_are_analysed_once(subjects):
    shared = analyses.Analyses()
    with (
        mock.patch.object(analyses, "analyse", wraps=analyses.analyse) as analyse,
        ThreadPoolExecutor(8) as requests,
    ):
        documents = list(requests.map(lambda s: shared.documents(s, mock.Mock()), subjects * 5))
    assert analyse.call_count == 2
    assert documents[0] is documents[2] is not documents[1]


def test_the_cache_drops_what_was_used_longest_ago():
    cache = BoundedCache(capacity=10)
    cache.put("a", 1, weight=4)
    cache.put("b", 2, weight=4)
    cache.get("a")
    cache.put("c", 3, weight=4)
    assert [cache.get(key) for key in "abc"] == [1, None, 3]
    cache.put("d", 4, weight=99)
    assert [cache.get(key) for key in "acd"] == [None, None, 4]


def test_a_worker_that_dies_fails_its_job_and_is_replaced(subjects):
    worker, job, task = Worker(), Job(), tasks.GraphTask("model", subjects[0])
    worker.submit(task, job)
    worker.close()
    assert "stopped" in job.reply.result().document()["error"]
    assert worker.run(task).document()["op_count"] == 7
    worker.close()


def test_the_entry_point_imports_nothing_that_could_fail():
    program = (
        "import sys, tb_structview._plugin.loader;"
        "print(*sorted(name for name in sys.modules if name.startswith('tb_structview')))"
    )
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert modules == ["tb_structview", "tb_structview._plugin", "tb_structview._plugin.loader"]


def test_tensorboards_process_imports_no_stage_after_reading():
    program = "import sys, tb_structview._plugin.plugin; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    packages = {name.split(".")[1] for name in modules if name.startswith("tb_structview.")}
    assert packages.isdisjoint({"_importers", "_analysis", "_compare", "_views"})


class Fatal:
    """A task that ends the worker when it arrives."""

    def __reduce__(self):
        return os._exit, (1,)


def test_a_task_is_tried_again_when_another_kills_the_worker(subjects):
    worker, sound = Worker(), Job()
    worker.submit(Fatal(), fatal := Job())
    worker.submit(tasks.GraphTask("model", subjects[0]), sound)
    assert sound.reply.result().document()["op_count"] == 7
    assert "stopped" in fatal.reply.result().document()["error"]
    worker.close()


def test_a_print_at_the_workers_start_is_no_reply(subjects, tmp_path, monkeypatch):
    files.write(tmp_path / "site/sitecustomize.py", "print('Welcome\\nto the cluster', end='')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    worker = Worker()
    assert worker.run(tasks.GraphTask("model", subjects[0])).document()["op_count"] == 7
    assert worker.starts == 1
    worker.close()


def test_ctrl_c_during_the_workers_imports_does_not_end_it(subjects, tmp_path, monkeypatch):
    interrupt = (
        "import signal, sys\n"
        "def hook(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'tb_structview':\n"
        "        signal.raise_signal(signal.SIGINT)\n"
        "sys.addaudithook(hook)"
    )
    files.write(tmp_path / "site/sitecustomize.py", interrupt)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    worker = Worker()
    assert worker.run(tasks.GraphTask("model", subjects[0])).document().get("op_count") == 7
    worker.close()


def test_the_first_drawing_imports_no_other_framework_and_no_comparison(subjects):
    program = (
        "import pickle, sys; from tb_structview._plugin.task_runner import TaskRunner;"
        "reply = TaskRunner().run(pickle.load(sys.stdin.buffer), lambda *progress: None);"
        "print(reply.document()['op_count'], *sys.modules)"
    )
    task = pickle.dumps(tasks.GraphTask("model", subjects[0]))
    output = subprocess.check_output([sys.executable, "-c", program], input=task).decode()
    op_count, *modules = output.split()
    assert op_count == "7"
    unused = ["_compare.verdict", "_importers.onnx", "_importers.pytorch.lowering", "_export"]
    assert {f"tb_structview.{name}" for name in unused}.isdisjoint(modules)
