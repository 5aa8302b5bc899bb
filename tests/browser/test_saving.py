import csv
import re
import struct
from itertools import product
from xml.etree import ElementTree

from playwright.sync_api import expect

import tb_structview as sv
from tests.browser.conftest import ODD_NAMES
from tests.browser.hosts import FIREFOX, Viewer, Window, launch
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


def test_a_file_offers_only_what_it_holds(open_export):
    viewer = open_export(dense_graph())
    expect(viewer.label("Views").locator("button")).to_have_text(["Model", "Variables"])


def test_a_file_follows_the_system_theme(file, playwright, exported):
    expect(file.find("html")).to_have_attribute("data-theme", "light")
    if FIREFOX:  # It takes its theme only from a preference, which is set when it starts.
        with launch(playwright, {"ui.systemUsesDarkTheme": 1}) as dark:
            expect(Window(dark).file(exported).find("html")).to_have_attribute("data-theme", "dark")
    else:
        file.page.emulate_media(color_scheme="dark")
        expect(file.find("html")).to_have_attribute("data-theme", "dark")


def test_a_diff_shows_itself_in_a_notebook_cell(new_window, tmp_path):
    cell = sv.diff(dense_graph(24), dense_graph(48))._repr_html_()
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{cell}', encoding="utf-8")
    page = new_window().file(tmp_path / "notebook.html").page
    viewer = Viewer(page, page.locator("iframe").element_handle().content_frame())
    viewer.click(viewer.box("hidden", 1), times=2)
    expect(viewer.box("MatMul", 0)).to_be_visible()
    expect(viewer.find(".changes")).to_contain_text("24 → 48")


def test_a_notebook_shows_the_picture_where_scripts_do_not_run(browser, tmp_path):
    cell = sv.load(dense_graph())._repr_html_()
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{cell}', encoding="utf-8")
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto((tmp_path / "notebook.html").as_uri())
        assert page.locator("img").bounding_box()["height"] > 200


def test_a_script_paints_as_the_browser_does(open_export, tmp_path):
    def painted(path):
        """Texts and paints, without the widths, which go by each machine's font."""

        def paint(element):
            fill, stroke = (colour(element.get(name)) for name in ("fill", "stroke"))
            lines = (element.get(name, "") for name in ("stroke-width", "stroke-dasharray"))
            numbers = tuple(re.findall(r"[\d.]+", " ".join(lines)))
            font = element.get("font-size"), element.get("font-weight")
            return element.text, fill, stroke, numbers, font

        return {paint(each) for each in ElementTree.parse(path).iter() if each.get("fill")}

    def colour(text):
        if not (text or "").startswith("#"):
            return text
        digits = text[1:] if len(text) == 7 else "".join(2 * digit for digit in text[1:])
        return "rgb({}, {}, {})".format(*bytes.fromhex(digits))

    found = sv.diff(dense_graph(layers=("a", "b", "c")), dense_graph(48, layers=("a", "c")))
    sv.export_image(found, tmp_path / "scripted.svg")
    assert painted(tmp_path / "scripted.svg") == painted(open_export(found).export("SVG").path())


def test_a_picture_explains_its_lines_and_the_pages_that_it_lacks(file, open_export):
    def words(viewer):
        return " ".join(ElementTree.parse(viewer.export("SVG").path()).getroot().itertext())

    assert "inferred" in words(file.open_run("fold_style"))
    long = open_export(
        dense_graph(layers=["".join(name) for name in product("abcdefghijk", repeat=2)])
    )
    long.button("Raw graph").click()
    expect(long.find(".pages")).to_be_visible()
    assert "only boxes 1–100 of 122 are drawn" in words(long)


def test_variables_save_no_hidden_drawing_and_the_csv_follows_the_sort(file):
    file.open_run("fold_style").button("Variables").click()
    file.button("Export ▾").click()
    expect(file.find(".menu .strong")).to_have_text(["HTML"])
    file.press("Escape")
    file.button("By scope").click()
    file.button("Bytes").click()
    with file.download(file.button("Save CSV")).path().open(encoding="utf-8-sig") as saved:
        names = [row["name"] for row in csv.DictReader(saved)]
    assert names == file.find(".row .name").all_inner_texts() != sorted(names)
