import csv
import re

from playwright.sync_api import expect

import tb_structview as sv
from tests.browser.conftest import ODD_NAMES
from tests.sources.files import dense_graph


def test_the_table_sorts_filters_and_leads_to_the_drawing(viewer):
    viewer.open_run("fold_style").button("Variables").click()
    names = viewer.find(".row .name")
    viewer.button("By scope").click()
    expect(names.first).to_contain_text("word_embedding")
    viewer.label("Filter variables").fill("head")
    viewer.button("Parameters ↓").click()
    expect(names).to_have_count(4)
    expect(names.first).to_contain_text("logits/bias")
    viewer.button(re.compile("^Slots [(]")).click()
    expect(names).to_have_count(12)
    viewer = viewer.refreshed(once_address_holds="slots")
    expect(viewer.find(".row .name")).to_have_count(12)
    expect(viewer.button("Parameters ↑")).to_be_visible()
    viewer.find(".row", has_text="trainable").first.locator(".name").click()
    expect(viewer.find(".inspector h2")).to_have_text("logits")


def test_the_treemap_gives_area_by_parameters(viewer):
    viewer.open_run("rnn_unrolled").button("Variables").click()
    tiles = [viewer.find(f'.tile.open[title^="{scope}"]').first for scope in ("embedding", "rnn")]
    embedding, rnn = (tile.bounding_box() for tile in tiles)
    ratio = embedding["width"] * embedding["height"] / (rnn["width"] * rnn["height"])
    assert 2.4 < ratio < 2.8
    tiles[1].click(position={"x": 5, "y": 5})
    expect(viewer.find(".row.current")).to_contain_text("rnn")


def test_names_stay_text_in_the_csv(viewer):
    viewer.open_run("with_odd_names").button("Variables").click()
    with viewer.download(viewer.button("Save CSV")).path().open(encoding="utf-8-sig") as file:
        names = {row["name"] for row in csv.DictReader(file)}
    assert names == {
        f"'{name}/kernel" if name[0] == "=" else f"{name}/kernel" for name in ODD_NAMES
    }


def test_only_the_rows_in_sight_are_drawn(new_window, tmp_path):
    layers = [f"block_{index // 40}/layer_{index}" for index in range(1200)]
    sv.export_html(dense_graph(layers=layers), tmp_path / "deep.html")
    viewer = new_window().file(tmp_path / "deep.html")
    viewer.button("Variables").click()
    viewer.button("Name").click()
    viewer.find(".long-list").evaluate("list => list.scrollTo(0, list.scrollHeight)")
    expect(viewer.find(".row .name", has_text="layer_1199")).to_be_in_viewport()
    assert viewer.find(".row").count() < 100
