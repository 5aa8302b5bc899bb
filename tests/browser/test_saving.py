import struct
from xml.etree import ElementTree

from playwright.sync_api import expect

import tb_structview as sv
from tests.browser.conftest import ODD_NAMES
from tests.browser.hosts import Viewer
from tests.sources.files import dense_graph


def test_odd_names_stay_text_on_screen_and_in_the_svg(viewer):
    viewer.open_run("with_odd_names")
    viewer.click(viewer.box(ODD_NAMES[1]))
    expect(viewer.find(".inspector h2")).to_have_text(ODD_NAMES[1])
    expect(viewer.find("img")).to_have_count(0)
    svg = ElementTree.parse(viewer.export("SVG").path()).getroot()
    texts = {text.text: text for text in svg.iter("{http://www.w3.org/2000/svg}text")}
    assert set(ODD_NAMES[:3]) <= set(texts)
    assert "dense" in texts, "the legend"
    assert texts["__proto__"].get("font-size") == "14px"
    assert {element.tag.split("}")[1] for element in svg.iter()} == {
        "svg",
        "g",
        "rect",
        "path",
        "text",
    }


def test_the_png_is_the_svg_at_twice_the_size(viewer):
    viewer.compare("resnet_before", "resnet_after")
    svg = ElementTree.parse(viewer.export("SVG").path()).getroot()
    size = struct.unpack(">II", viewer.export("PNG").path().read_bytes()[16:24])
    assert size == (2 * int(svg.get("width")), 2 * int(svg.get("height")))


def test_the_saved_page_opens_at_the_same_view(viewer, new_window, tmp_path):
    viewer.compare("resnet_before", "resnet_after")
    viewer.find(".change", has_text="units").locator("button").first.click()
    download = viewer.export("HTML")
    assert download.suggested_filename == "resnet_before-vs-resnet_after.html"
    download.save_as(tmp_path / "sent.html")
    received = new_window().file(tmp_path / "sent.html")
    expect(received.find(".change.current")).to_contain_text("64 → 128 units")
    expect(received.find(".selected").first).to_be_in_viewport()


def test_a_file_offers_only_what_it_holds_and_follows_the_system_theme(new_window, tmp_path):
    sv.export_html(dense_graph(), tmp_path / "one.html")
    viewer = new_window().file(tmp_path / "one.html")
    expect(viewer.label("Views").locator("button")).to_have_text(["Model", "Variables"])
    viewer.page.emulate_media(color_scheme="dark")
    expect(viewer.find("html")).to_have_attribute("data-theme", "dark")


def test_a_diff_shows_itself_in_a_notebook_cell(new_window, tmp_path):
    cell = sv.diff(dense_graph(24), dense_graph(48))._repr_html_()
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{cell}', encoding="utf-8")
    page = new_window().file(tmp_path / "notebook.html").page
    viewer = Viewer(page, page.locator("iframe").element_handle().content_frame())
    viewer.click(viewer.box("hidden", 1), times=2)
    expect(viewer.box("MatMul", 0)).to_be_visible()
    expect(viewer.find(".changes")).to_contain_text("24 → 48")
