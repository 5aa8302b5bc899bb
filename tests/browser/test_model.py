import re

import pytest
from playwright.sync_api import expect

SELECTED, LIT, MATCHED, DIMMED = map(re.compile, ("selected", "lit", "matched", "dimmed"))


def middle(bounds):
    return bounds["x"] + bounds["width"] / 2


def test_a_fold_model_opens_as_a_straight_readable_chain(viewer):
    viewer.open_run("fold_style")
    names = ["word_embedding", "word_lstm", "summary", "sentence_lstm", "hidden", "logits"]
    bounds = [viewer.bounds(viewer.box(name)) for name in names]
    assert [box["y"] for box in bounds] == sorted(box["y"] for box in bounds)
    assert len({round(middle(box)) for box in bounds}) == 1
    assert min(text.bounding_box()["height"] for text in viewer.find(".picture text").all()) >= 10
    expect(viewer.box("word_lstm")).to_contain_text("LSTM 128")
    expect(viewer.find(".edge.inferred")).not_to_have_count(0)
    expect(viewer.find(".shape", has_text="?×96")).to_be_visible()
    expect(viewer.find(".findings")).to_contain_text("inferred")


def test_a_layer_opens_in_place_down_to_linked_ops(viewer):
    hidden = viewer.open_run("cnn_train_and_validation").box("conv1").first
    before = viewer.bounds(hidden)
    viewer.click(hidden, times=2)
    viewer.click(viewer.box("Conv2D"))
    after = viewer.bounds(viewer.find(".frame.layer-kind"))
    assert (middle(after), after["y"]) == pytest.approx((middle(before), before["y"]), abs=1.5)
    expect(viewer.find(".fact", has_text="padding").last).to_contain_text("SAME")
    viewer.find("section", has=viewer.find("h3", has_text="Outputs")).locator(
        "button"
    ).first.click()
    expect(viewer.find(".inspector h2")).not_to_have_text("Conv2D")
    canvas, inspector = (viewer.find(part).bounding_box() for part in (".canvas", ".panel.right"))
    assert canvas["x"] + canvas["width"] <= inspector["x"] + 1


def test_the_scope_tree_and_the_drawing_follow_each_other(viewer):
    viewer.open_run("fold_style").click(viewer.box("summary"))
    expect(viewer.find(".row.current")).to_contain_text("summary")
    expect(viewer.find(".crumbs button")).to_have_text(
        ["Model", "classifier", "sentence", "summary"]
    )
    viewer.find(".row .name", has_text="sentence_lstm").click()
    expect(viewer.box("sentence_lstm")).to_have_class(SELECTED)


def test_hovering_a_shared_layer_lights_its_other_site(viewer):
    viewer.open_run("cnn_train_and_validation").box("conv2").first.hover()
    expect(viewer.box("conv2").first).to_contain_text("shared × 2")
    expect(viewer.find(".lit")).to_have_count(2)
    expect(viewer.box("conv1").first).not_to_have_class(LIT)


def test_a_trace_dims_what_is_not_connected(viewer):
    viewer.open_run("cnn_train_and_validation").click(viewer.box("conv2").first)
    viewer.button("Trace").click()
    expect(viewer.box("validation_images")).to_have_class(DIMMED)
    expect(viewer.box("train_images")).not_to_have_class(DIMMED)
    expect(viewer.find(".edge.upstream")).to_have_count(3)


def test_a_repeat_steps_and_unfolds(viewer):
    repeat = viewer.open_run("rnn_unrolled").find(".repeat-kind")
    expect(repeat).to_contain_text("shared weights")
    expect(viewer.box("lstm")).to_have_count(1)
    repeat.locator("[data-action=previous]").click()
    expect(repeat).to_contain_text("8 of 8")
    repeat.locator("[data-action=unfold]").click()
    expect(viewer.box("lstm")).to_have_count(8)
    viewer.button("Fold").click()
    expect(viewer.box("lstm")).to_have_count(1)


def test_the_raw_graph_keeps_the_selection(viewer):
    viewer.open_run("fold_style").click(viewer.box("summary"))
    viewer.button("Raw graph").click()
    expect(viewer.find(".crumbs")).to_contain_text("while")
    expect(viewer.find(".selected")).to_be_in_viewport()
    viewer.button("Raw graph").last.click()
    expect(viewer.box("summary")).to_have_class(SELECTED)


def test_a_set_aside_part_opens_from_its_chip(viewer):
    viewer.open_run("rnn_unrolled").button(re.compile("^optimizer")).click()
    expect(
        viewer.find("[data-box]", has_text="ApplyAdam").or_(viewer.find(".name-scope-kind")).first
    ).to_be_visible()
    viewer.button("← Model").click()
    expect(viewer.box("embedding")).to_be_visible()


def test_search_marks_closed_boxes_and_opens_the_way_to_a_result(viewer):
    viewer.open_run("fold_style").click(viewer.box("document"), times=2)
    viewer.press("/")
    viewer.page.keyboard.type("192x48")
    expect(viewer.box("document")).to_have_class(MATCHED)
    expect(viewer.box("summary")).not_to_have_class(MATCHED)
    expect(viewer.find(".results h4").first).to_contain_text("hidden")
    viewer.label("Search").fill("logits MatMul")
    viewer.find(".results [role=option]").first.click()
    expect(viewer.box("MatMul")).to_have_class(SELECTED)
    expect(viewer.box("MatMul")).to_be_in_viewport()


def test_the_legend_names_the_colours_on_screen(viewer):
    viewer.open_run("with_odd_names")
    for colouring, names in (
        ("device", [re.compile("CPU:0"), re.compile("GPU:0")]),
        ("parameters", ["under 1 k"]),
        ("kind", ["dense"]),
    ):
        viewer.label("Colour by").select_option(colouring)
        expect(viewer.label("Legend").locator("li")).to_have_text(names)


def test_pan_zoom_minimap_and_fit(viewer):
    box = viewer.open_run("rnn_unrolled").box("embedding")
    start = viewer.bounds(box)
    box.hover()
    viewer.page.mouse.wheel(0, -600)
    expect(viewer.find(".minimap")).to_be_visible()
    zoomed = viewer.bounds(box)
    assert zoomed["width"] > 2 * start["width"]
    minimap = viewer.find(".minimap").bounding_box()
    viewer.find(".minimap").click(position={"x": 20, "y": minimap["height"] - 5})
    assert viewer.bounds(box)["y"] < zoomed["y"]
    viewer.button("Fit").click()
    assert viewer.bounds(box) == pytest.approx(start, abs=1)


def test_the_keyboard_alone_opens_a_layer_and_the_help_sheet(viewer):
    viewer.open_run("rnn_unrolled").button("Model").first.focus()
    viewer.press("d", "ArrowDown", "ArrowDown")
    expect(viewer.box("embedding")).to_have_class(SELECTED)
    expect(viewer.find(".canvas")).to_have_css("outline-style", "solid")
    viewer.press("Enter")
    expect(viewer.find(".op-kind").first).to_be_visible()
    viewer.press("?")
    expect(viewer.find("dialog")).to_contain_text("Next, previous change")
    viewer.press("Escape", "0")
    expect(viewer.find("dialog, .op-kind")).to_have_count(0)


def test_a_refresh_restores_the_view(viewer):
    viewer.open_run("rnn_unrolled").find("[data-action=next]").click()
    viewer.label("Colour by").select_option("parameters")
    viewer.click(viewer.box("topic"), times=2)
    viewer.click(viewer.box("MatMul"))
    before = viewer.bounds(viewer.box("MatMul"))
    again = viewer.refreshed(once_address_holds="MatMul")
    expect(again.box("MatMul")).to_have_class(SELECTED)
    expect(again.find(".repeat-kind")).to_contain_text("2 of 8")
    expect(again.label("Colour by")).to_have_value("parameters")
    assert again.bounds(again.box("MatMul")) == pytest.approx(before, abs=2)


def test_every_view_fits_a_narrow_window(viewer):
    viewer.page.set_viewport_size({"width": 1000, "height": 700})
    viewer.open_run("resnet_before").click(viewer.box("stem"), times=2)
    for mode in ("Model", "Variables", "Compare", "Runs"):
        viewer.find(".top").get_by_role("button", name=mode).click()
        expect(viewer.find("main")).to_be_visible()
        overflowing = viewer.find(".top, .bar, .long-list, .groups").evaluate_all(
            "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.className)"
        )
        assert overflowing == [], mode


def test_the_first_screen_follows_the_window_until_it_is_touched(viewer):
    boxes = viewer.open_run("resnet_before").find("[data-box]")
    viewer.page.set_viewport_size({"width": 1440, "height": 1600})
    viewer.settle()
    in_tall_window = boxes.count()
    viewer.page.set_viewport_size({"width": 1000, "height": 600})
    expect(boxes).not_to_have_count(in_tall_window)
    for box in boxes.all():
        expect(box).to_be_in_viewport(ratio=0.99)
    assert len({chip.bounding_box()["y"] for chip in viewer.find(".part").all()}) == 1

    in_small_window = boxes.count()
    viewer.click(boxes.last)
    viewer.page.set_viewport_size({"width": 1440, "height": 1600})
    expect(viewer.refreshed("select=").find("[data-box]")).to_have_count(in_small_window)
