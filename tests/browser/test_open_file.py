"""Opening a file in the tab."""

import pytest
from playwright.sync_api import expect

from tb_structview import _limits
from tests.browser.hosts import FIREFOX
from tests.sources import files
from tests.sources.files import dense_graph

DRAGGED = """text => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([text], "dropped.pbtxt"));
    return transfer;
}"""
# Answers the input's next dialog with the files of a second input, outside the frame.
ADD_RELAY = """input => {
    const relay = parent.document.createElement("input");
    parent.document.body.append(Object.assign(relay, {id: "relay", type: "file", multiple: true}));
    input.addEventListener("click", event => {
        event.preventDefault();
        input.files = relay.files;
        relay.remove();
        input.dispatchEvent(new Event("change"));
    }, {once: true});
}"""


@pytest.fixture(autouse=True)
def forget_opened_files(tab):
    yield
    tab.page.evaluate("sessionStorage.clear()")


def choose(tab, *paths):
    if FIREFOX:  # There, Playwright can set no files inside a frame.
        tab.find("input[type=file]").evaluate(ADD_RELAY)
        tab.page.locator("#relay").set_input_files(paths)
        tab.button("Open file…").click()
        return
    with tab.page.expect_file_chooser() as chooser:
        tab.button("Open file…").click()
    chooser.value.set_files(paths)


def graph_file(folder, name, units):
    return files.write(folder / name, dense_graph(units).SerializeToString())


def test_a_chosen_file_is_shown_outlives_a_reload_and_closes(tab, tmp_path):
    choose(tab, graph_file(tmp_path, "mine.pb", 24))
    expect(tab.find(".inspector h2")).to_have_text("mine.pb (opened)")
    expect(tab.box("hidden")).to_be_visible()
    tab.page.wait_for_function("() => /graph=\\w+-1/.test(location.hash)")
    tab = tab.refreshed("graph=")
    expect(tab.find(".inspector h2")).to_have_text("mine.pb (opened)")
    tab.button("Close file").click()
    expect(tab.find("option", has_text="mine.pb")).to_have_count(0)
    expect(tab.find(".inspector h2")).to_contain_text("cnn_train_and_validation")


def test_two_chosen_files_are_compared(tab, tmp_path):
    choose(tab, graph_file(tmp_path, "a.pb", 24), graph_file(tmp_path, "b.pb", 48))
    expect(tab.find(".pane-heading")).to_have_text(["A · a.pb (opened)", "B · b.pb (opened)"])
    expect(tab.find(".body")).to_contain_text("24 → 48")


def test_a_dropped_file_is_compared_with_the_run_on_screen(tab):
    tab.open_run("resnet_before")
    dragged = {"dataTransfer": tab.frame.evaluate_handle(DRAGGED, files.as_text(dense_graph()))}
    tab.find(".app").dispatch_event("dragenter", dragged)
    tab.label("Compare it with resnet_before").dispatch_event("drop", dragged)
    headings = ["A · resnet_before", "B · dropped.pbtxt (opened)"]
    expect(tab.find(".pane-heading")).to_have_text(headings)
    expect(tab.find(".drop-zones")).to_have_count(0)


def test_a_refused_file_leaves_the_view_and_says_why(tab, tab_window, tmp_path):
    tab.open_run("resnet_before")
    with (tmp_path / "big.onnx").open("wb") as file:
        file.truncate(_limits.MAX_OPENED_BYTES + 1)
    choose(tab, tmp_path / "big.onnx")
    expect(tab.find(".notice")).to_contain_text(
        f"big.onnx: is larger than {_limits.MAX_OPENED_BYTES >> 20} MiB"
    )
    choose(tab, files.write(tmp_path / "paper.pdf", "%PDF-1.7"))
    expect(tab.find(".notice")).to_contain_text("paper.pdf: is a PDF document")
    expect(tab.find(".inspector h2")).to_have_text("resnet_before")
    # Only Chromium logs the server's refusal.
    assert ["422" in fault for fault in tab_window.take_faults()] == ([] if FIREFOX else [True])
