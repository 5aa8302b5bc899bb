import shutil
from itertools import count
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import tb_structview as sv
from tests.browser.hosts import Window, launch, tensorboard
from tests.sources.files import EVENTS, dense_graph, graph_event, records, write

DEMO_LOGS = Path(__file__).resolve().parents[2] / "demo_logs"
DEMO_RUNS = (
    "cnn_train_and_validation",
    "fold_style",
    "resnet_after",
    "resnet_before",
    "rnn_unrolled",
)
ODD_NAMES = ("__proto__", "<img src=x onerror=alert(1)>", '=cmd|"a,b"', "bell\a&amp;")

# A busy machine may take this long to analyse a graph.
expect.set_options(timeout=30_000)


def write_graph(folder, graph):
    write(folder / EVENTS, records(graph_event(graph)))


@pytest.fixture(scope="session")
def logdir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logdir")
    for run in DEMO_RUNS:
        shutil.copytree(DEMO_LOGS / run, folder / run)
    graph = dense_graph(layers=ODD_NAMES)
    for node in graph.node:
        node.device = "/device:GPU:0" if node.name.startswith(ODD_NAMES[0]) else "/device:CPU:0"
    write_graph(folder / "with_odd_names", graph)
    return folder


@pytest.fixture(scope="session")
def exported(logdir, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "runs.html"
    sv.export_html(logdir, path)
    return path


@pytest.fixture(scope="session")
def address(logdir):
    with tensorboard(f"--logdir={logdir}") as found:
        yield found


# A Playwright that outlived these tests would leave its event loop running under the others.
@pytest.fixture(scope="package")
def playwright():
    with sync_playwright() as started:
        yield started


@pytest.fixture(scope="package")
def browser(playwright):
    with launch(playwright) as launched:
        yield launched


@pytest.fixture
def new_window(browser):
    windows = []

    def open_(*origins):
        windows.append(Window(browser, *origins))
        return windows[-1]

    yield open_
    for window in windows:
        window.context.close()
    assert [fault for window in windows for fault in window.faults] == []


@pytest.fixture(scope="package")
def tab_window(browser, address):
    window = Window(browser, address)
    window.tab(f"{address}#structview")
    return window


@pytest.fixture
def tab(tab_window):
    """The tab, started afresh. Reloading only its frame saves TensorBoard's own start."""
    frame = tab_window.viewer_in(tab_window.page).frame
    frame.goto("about:blank")
    tab_window.page.evaluate("history.replaceState(history.state, '', '#structview')")
    frame.goto(frame.frame_element().evaluate("frame => frame.src"))
    yield tab_window.viewer_in(tab_window.page)
    tab_window.page.set_viewport_size({"width": 1440, "height": 900})
    assert tab_window.take_faults() == []


@pytest.fixture(params=["tab", "file"])
def viewer(request):
    if request.param == "tab":
        return request.getfixturevalue("tab")
    return request.getfixturevalue("new_window")().file(request.getfixturevalue("exported"))


@pytest.fixture
def file(new_window, exported):
    """For what does not depend on the host. A file opens sooner than the tab."""
    return new_window().file(exported)


@pytest.fixture
def open_export(new_window, tmp_path):
    numbers = count()

    def open_(source):
        path = tmp_path / f"export_{next(numbers)}.html"
        sv.export_html(source, path)
        return new_window().file(path)

    return open_
