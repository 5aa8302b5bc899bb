"""What only the tab has to do."""

import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import urljoin

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import write_graph
from tests.browser.hosts import tensorboard
from tests.sources.files import dense_graph

MIN_CONTRAST = 4.5


def press_reload(viewer):
    viewer.page.locator("app-header-reload button").click()


def contrast(*colours):
    def luminance(colour):
        digits = colour[1:] if len(colour) == 7 else "".join(2 * digit for digit in colour[1:])
        levels = [level / 255 for level in bytes.fromhex(digits)]
        linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in levels]
        return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


def unreadable_pairs(viewer):
    def colour(name):
        read = "(root, name) => getComputedStyle(root).getPropertyValue(name)"
        return viewer.find("html").evaluate(read, f"--{name}")

    surfaces = [
        "panel",
        "stage",
        "card",
        "inner-frame",
        "group",
        "accent-fill",
        "added-fill",
        "removed-fill",
        "changed-fill",
    ]
    pairs = [(ink, surface) for ink in ("text", "muted", "link") for surface in surfaces]
    pairs += [("on-badge", fill) for fill in ("badge", "added", "removed", "changed")]
    pairs += [("accent-text", "accent-fill"), ("shared", "card"), ("text", "match")]
    return [pair for pair in pairs if contrast(*map(colour, pair)) < MIN_CONTRAST]


def test_it_follows_the_theme_and_is_readable_in_both(tab):
    for theme in ("Dark", "Light"):
        tab.page.locator("app-header-dark-mode-toggle button").click()
        tab.page.get_by_role("menuitem", name=theme).click()
        expect(tab.find("html")).to_have_attribute("data-theme", theme.lower())
        assert unreadable_pairs(tab) == []


def test_an_edited_address_changes_the_view(tab):
    tab.open_run("fold_style")
    tab.page.wait_for_function("location.hash.includes('graph=')")
    tab.page.evaluate("location.hash += '&p.structview.mode=variables'")
    expect(tab.button("Save CSV")).to_be_visible()


@pytest.fixture
def notebook(address, tmp_path):
    """A page on another port that frames TensorBoard, as Jupyter does."""
    frame = f'<iframe src="{address}#structview" width="1200" height="800"></iframe>'
    (tmp_path / "index.html").write_text(frame)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_it_works_in_a_notebooks_frame(new_window, address, notebook):
    window = new_window(address, notebook)
    window.page.goto(notebook)
    board = window.page.locator("iframe").element_handle().content_frame()
    viewer = window.viewer_in(board).open_run("rnn_unrolled")
    assert viewer.export("SVG").suggested_filename == "rnn_unrolled.svg"


def test_it_works_under_tensorboards_flags(new_window, logdir):
    flags = (f"--logdir_spec=named:{logdir}", "--path_prefix=/a/b", "--load_fast=false")
    with tensorboard(*flags) as address:
        # TensorBoard's own page asks for its fonts outside the prefix.
        window = new_window(address, urljoin(address, "/font-roboto/"))
        viewer = window.tab(f"{address}#structview").open_run("named/rnn_unrolled")
        viewer.click(viewer.box("topic"), times=2)
        expect(viewer.box("MatMul")).to_be_visible()
        window.page.close()


def test_reloading_follows_graphs_that_come_change_and_go(new_window, tmp_path):
    with tensorboard(f"--logdir={tmp_path}") as address:
        window = new_window(address)
        viewer = window.tab(f"{address}#structview")
        expect(viewer.find(".message")).to_contain_text("sv.log_graph")

        write_graph(tmp_path / "first", dense_graph(24))
        press_reload(viewer)
        viewer.click(viewer.box("hidden"))

        write_graph(tmp_path / "an_earlier_name", dense_graph(8))
        write_graph(tmp_path / "first", dense_graph(480))
        press_reload(viewer)
        expect(viewer.find(".picker option", has_text="an_earlier_name")).to_have_count(1)
        expect(viewer.box("hidden")).to_contain_text("Dense 480")
        expect(viewer.box("hidden")).to_have_class(re.compile("selected"))

        expect(viewer.find(".inspector")).to_contain_text("raw graph")
        shutil.rmtree(tmp_path / "first")
        press_reload(viewer)
        expect(viewer.find(".message")).to_contain_text("That graph is not here")
        viewer.open_run("an_earlier_name")
        window.page.close()
    # A request for the graph's cost may cross its removal.
    assert [fault for fault in window.take_faults() if "status of 404" not in fault] == []


def test_an_unreadable_file_is_named_and_the_next_run_opens(new_window, tmp_path):
    (tmp_path / "broken.pbtxt").write_text("node { name: 'x' op: ")
    write_graph(tmp_path / "sound", dense_graph())
    with tensorboard(f"--logdir={tmp_path}") as address:
        window = new_window(address)
        viewer = window.tab(f"{address}#structview")
        expect(viewer.box("hidden")).to_be_visible()
        expect(viewer.find(".notice")).to_contain_text("broken.pbtxt")
        window.page.close()
    # The browser itself logs the server's refusal.
    assert [fault for fault in window.take_faults() if "status of 4" not in fault] == []
