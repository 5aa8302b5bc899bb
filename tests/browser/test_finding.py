"""Search, steps, the variable trees and long names."""

import re

import pytest
from playwright.sync_api import expect

import tb_structview as sv
from tests.browser.conftest import DEMO_LOGS, write_graph
from tests.sources.files import dense_graph

SWEEP = [f"imagenet_resnet50_cosine_schedule_with_warmup_and_mixup_seed_{seed}" for seed in (1, 2)]


def results(viewer, query):
    viewer.label("Search").fill(query)
    expect(viewer.find(".results > p")).not_to_contain_text("loading")
    viewer.settle()
    return [" ".join(row.split()) for row in viewer.find(".results button").all_inner_texts()]


def test_search_takes_names_and_shapes_as_frameworks_print_them(file):
    file.open_run("rnn_unrolled")
    assert "variable kernel 64×4" in results(file, "topic/kernel:0")
    assert "variable kernel 64×4" in results(file, "topic.kernel")
    assert "variable bias 256" in results(file, "[256]")
    assert all(row.endswith(" 256") for row in results(file, "[256]"))
    assert results(file, "(None, 25)") == []
    assert results(file, "(None, 256)")


def test_equal_rows_of_a_repeat_are_one_row(file):
    file.open_run("rnn_unrolled")
    assert [row for row in results(file, "lstm") if row.startswith("box lstm")] == [
        "box lstm × 8 LSTM 64"
    ]


def test_a_typed_step_keeps_what_is_open_and_selected(file):
    def type_step(step):
        file.label("Step").fill(str(step))
        file.press("Enter")
        expect(file.find(".repeat-kind")).to_contain_text(f"{step} of 8")

    file.open_run("rnn_unrolled")
    type_step(3)
    file.click(file.box("lstm"), times=2)
    file.find(".op-kind", has_text="MatMul").first.click()
    before = file.find(".selected").get_attribute("data-box")
    type_step(6)
    expect(file.find(".op-kind.selected")).to_contain_text("MatMul")
    assert file.find(".selected").get_attribute("data-box") != before
    type_step(3)
    expect(file.find(".selected")).to_have_attribute("data-box", before)


def test_a_redraw_keeps_a_step_that_is_being_typed(file):
    field = file.open_run("rnn_unrolled").label("Step")
    field.fill("3")
    file.box("lstm").locator("text").first.dispatch_event("dblclick")  # It leaves the focus.
    expect(file.find(".op-kind").first).to_be_visible()
    expect(field).to_have_value("3")
    field.press("Enter")
    expect(file.find(".repeat-kind")).to_contain_text("3 of 8")
    file.find(".repeat-kind").get_by_text("›").click()
    expect(field).to_have_value("4")
    field.fill("9")
    field.press("Enter")
    expect(field).to_have_value("4")


def test_the_raw_graph_returns_to_the_view_as_it_was_left(file):
    def drawn():
        return file.find("[data-box]").evaluate_all("all => all.map(box => box.outerHTML)")

    file.open_run("fold_style").click(file.box("sentence"))
    file.page.mouse.move(0, 0)
    before = drawn()
    for pressed in ("true", "false"):
        file.press("r")
        expect(file.find(".tools").get_by_text("Raw graph")).to_have_attribute(
            "aria-pressed", pressed
        )
    assert drawn() == before


def test_the_variable_trees_list_only_differences_in_natural_order(open_export):
    layers = [*(f"layer_{index}" for index in range(1, 12)), "logits"]
    a, b = (dense_graph(units, layers) for units in (8, 16))
    viewer = open_export([a, b])
    viewer.button("Variable trees").click()
    expect(viewer.find(".row.scope .name")).to_have_text(layers)

    viewer = open_export([DEMO_LOGS / "resnet_before", DEMO_LOGS / "resnet_after"])
    viewer.button("Variable trees").click()
    expect(viewer.find(".row.changed")).to_have_count(3)
    expect(viewer.find(".row.same")).to_have_count(0)
    viewer.button("All variables").click()
    expect(viewer.find(".row.same").first).to_be_visible()


def test_the_treemap_gives_no_total_or_share_of_unknown_sizes(open_export):
    graph = dense_graph(layers=("net/known", "net/unknown", "logits"))
    for node in graph.node:
        if node.name.startswith(("net/unknown", "logits")):
            node.attr.pop("_output_shapes")
            if "shape" in node.attr:
                node.attr["shape"].shape.dim[1].size = -1
    viewer = open_export(graph)
    viewer.button("Variables").click()
    expect(viewer.find(".variables .totals")).to_contain_text("at least 192 parameters")
    expect(viewer.find(".treemap .note")).to_contain_text("2 variables of unknown size")
    expect(viewer.find('.tile[title^="net ·"]')).to_have_attribute("title", "net · at least 192")
    expect(viewer.find('.tile[title*="%"]')).to_have_count(0)


@pytest.mark.parametrize("mode", ["Model", "Compare"])
def test_names_that_differ_at_their_ends_are_told_apart(new_window, tmp_path, mode):
    for run in SWEEP:
        write_graph(tmp_path / "logs" / run, dense_graph())
    sv.export_html(tmp_path / "logs", tmp_path / "sweep.html")
    viewer = new_window().file(tmp_path / "sweep.html")
    viewer.page.set_viewport_size({"width": 1024, "height": 640})
    viewer.button(mode).first.click()
    names = viewer.find(".chosen, .side-name > span")
    expect(names).to_have_count(1 if mode == "Model" else 4)
    for name in names.all():
        expect(name).to_have_text(re.compile("seed_[12]$"))
        room, text = name.bounding_box(), name.locator("bdi").bounding_box()
        assert text["x"] + text["width"] <= room["x"] + room["width"] + 1
    assert "seed_" in viewer.page.title()
    assert re.search(r"seed_[12]\.svg$", viewer.export("SVG").suggested_filename)
