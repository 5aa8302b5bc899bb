"""Keys around pickers and menus, the side panels, and small windows."""

from playwright.sync_api import expect

from tests.browser.conftest import write_graph
from tests.sources.files import dense_graph


def test_a_letter_after_a_picker_is_a_shortcut_and_never_a_choice(open_export, tmp_path):
    for run, units in (("base", 8), ("other", 16), ("pruned", 4), ("wide", 32)):
        write_graph(tmp_path / "logs" / run, dense_graph(units))
    viewer = open_export(tmp_path / "logs").compare("base", "other")
    viewer.label("B").focus()
    viewer.press("w", "p")
    expect(viewer.find(".change.current")).to_contain_text("8 → 16")
    expect(viewer.find(".pane-heading").last).to_have_text("B · other")


def test_the_menu_takes_arrows_and_gives_the_focus_back(file):
    focused, button = file.find(":focus"), file.button("Export ▾")
    file.open_run("rnn_unrolled")
    button.focus()
    for key, name in (("ArrowDown", "HTML"), ("ArrowUp", "PNG"), ("ArrowUp", "SVG")):
        file.press(key)
        expect(focused.locator(".strong")).to_have_text(name)
    assert file.download(focused).suggested_filename == "rnn_unrolled.svg"
    expect(button).to_be_focused()
    file.press("Enter", "Escape")
    expect(button).to_be_focused()
    expect(file.find(".menu .popup")).to_have_count(0)


def test_the_side_panels_close_and_stay_closed_in_the_link(file):
    file.open_run("fold_style").button("Hide the left panel").click()
    file.press(".")
    file = file.refreshed(once_address_holds="hide=left,right")
    expect(file.box("summary")).to_be_visible()
    assert file.find(".stage").bounding_box()["width"] == 1440
    file.button("Show the right panel").click()
    expect(file.find(".inspector h2")).to_have_text("fold_style")


def test_totals_and_devices_are_whole_in_a_small_window(tab):
    def cut_off():
        return tab.find(".top, .totals, .row > .muted").evaluate_all(
            "all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.textContent)"
        )

    tab.page.set_viewport_size({"width": 1024, "height": 640})
    tab.open_run("cnn_train_and_validation")
    assert cut_off() == []
    tab.open_run("with_odd_names").button("Variables").click()
    expect(tab.find(".row", has_text="GPU:0")).to_be_visible()
    assert cut_off() == []
