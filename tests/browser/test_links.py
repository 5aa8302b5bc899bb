"""Back, links, and what an exported file holds."""

import re

from playwright.sync_api import expect

from tests.browser.hosts import Viewer, tab_frame
from tests.export.test_export import runs_of, unpack


def address_with(viewer, text):
    viewer.page.wait_for_function("text => location.hash.includes(text)", arg=text)
    return viewer.page.url


def test_back_and_forward_go_through_the_views(viewer):
    address_with(viewer, "graph=")
    viewer.open_run("fold_style").click(viewer.box("summary"))
    address_with(viewer, "summary")
    viewer.click(viewer.box("logits"), times=2)
    expect(viewer.box("MatMul")).to_be_visible()
    viewer.button("Variables").click()
    address_with(viewer, "variables")

    viewer.page.evaluate("history.back()")
    expect(viewer.box("MatMul")).to_be_visible()
    viewer.page.evaluate("history.back()")
    expect(viewer.box("MatMul")).to_have_count(0)
    expect(viewer.find(".chosen")).to_have_text("fold_style")
    viewer.page.evaluate("history.back()")
    expect(viewer.find(".chosen")).not_to_have_text("fold_style")
    viewer.page.evaluate("history.go(3)")
    expect(viewer.button("Save CSV")).to_be_visible()


def test_back_undoes_the_first_box_that_is_opened(file):
    address_with(file.open_run("fold_style"), "graph=g2")
    file.box("logits").locator("[data-action=toggle]").click()
    address_with(file, "open=")
    file.page.evaluate("history.back()")
    expect(file.box("MatMul")).to_have_count(0)
    expect(file.find(".chosen")).to_have_text("fold_style")


def test_a_link_shows_its_selection_side_and_search_in_a_smaller_window(file, new_window):
    file.compare("resnet_before", "resnet_after").button("Zoom in").click()
    file.label("Search").fill("logits")
    file.find(".results h4", has_text="B ·").first.locator("+ button").click()
    link = address_with(file, "side=b")
    assert "at=" in address_with(file, "at=")

    page = new_window().page
    page.set_viewport_size({"width": 900, "height": 480})
    page.goto(link)
    reader = Viewer(page, page.main_frame)
    expect(reader.box("logits", 1).locator(".outline")).to_be_in_viewport(ratio=0.99)
    expect(reader.find(".sides [aria-pressed=true]")).to_have_text("B")
    expect(reader.label("Search")).to_have_value("logits")
    expect(reader.box("logits", 1)).to_have_class(re.compile("selected.*matched"))


def test_a_link_may_name_a_run(new_window, address):
    window = new_window(address)
    viewer = window.tab(f"{address}#structview&p.structview.run=fold_style")
    expect(viewer.box("word_lstm")).to_be_visible()
    assert "run=" not in address_with(viewer, "graph=")


def test_a_file_saved_from_a_file_holds_only_what_is_on_screen(file, new_window, tmp_path):
    file.compare("resnet_before", "resnet_after").export("HTML").save_as(tmp_path / "pair.html")
    text = (tmp_path / "pair.html").read_text(encoding="utf-8")
    documents, view = unpack(text)
    assert sorted(runs_of(documents)) == ["resnet_after", "resnet_before"]
    assert set(re.findall(r"g\d+", " ".join(documents))) == {view["graph"], view["other"]}
    assert "fold_style" not in str(documents)
    assert "<title>resnet_before vs resnet_after – Structure</title>" in text
    assert 'id="notices"' in text

    received = new_window().file(tmp_path / "pair.html")
    received.button("Swap A and B").click()
    expect(received.find(".changes")).to_contain_text("128 → 64 units")
    expect(received.page).to_have_title("resnet_after vs resnet_before – Structure")


def test_a_graph_exported_against_itself_opens(tab, new_window, tmp_path):
    tab.compare("fold_style", "fold_style").export("HTML").save_as(tmp_path / "itself.html")
    received = new_window().file(tmp_path / "itself.html")
    expect(received.find(".changes h2").first).to_contain_text("Identical graphs")


def test_keys_work_after_another_tab_and_after_the_header(new_window, address):
    page = new_window(address).page
    page.goto(f"{address}#structview")
    viewer = Viewer(page, tab_frame(page)).open_run("rnn_unrolled")
    page.locator(".plugin-name", has_text="graphs").click()
    expect(page.locator('iframe[src*="structview"]')).not_to_be_visible()
    page.keyboard.press("2")
    page.locator(".plugin-name", has_text="Structure").click()
    expect(viewer.box("topic")).to_be_visible()
    viewer.press("2")
    expect(viewer.button("Save CSV")).to_be_visible()
    page.locator("app-header-reload button").focus()
    viewer.press("1")
    expect(viewer.box("topic")).to_be_visible()
    page.close()
