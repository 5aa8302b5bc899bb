import re

import pytest
from playwright.sync_api import expect


@pytest.fixture
def resnets(viewer):
    return viewer.compare("resnet_before", "resnet_after")


def test_changes_are_listed_and_stepped_through_with_level_panes(resnets):
    expect(resnets.find(".changes")).to_contain_text("2 changes · +2,752 trainable parameters")
    resnets.find(".canvas").focus()
    resnets.press("n", "n")
    expect(resnets.find(".change.current")).to_contain_text("64 → 128 units")
    a, b = resnets.box("hidden", 0), resnets.box("hidden", 1)
    expect(a).to_contain_text("Dense 64")
    expect(b).to_contain_text("~ changed")
    expect(b).to_be_in_viewport()
    assert resnets.bounds(a)["y"] == resnets.bounds(b)["y"]
    resnets.press("p")
    expect(resnets.find(".change.current")).to_contain_text("skip connection")
    expect(resnets.find(".pane").nth(1).locator("[data-gap]")).to_have_count(1)


def test_a_change_opens_to_its_ops_on_both_sides(resnets):
    resnets.find(".change", has_text="units").locator("button").first.click()
    resnets.find(".difference").first.click()
    expect(resnets.find(".op-kind.selected")).to_have_count(2)
    expect(resnets.find(".selection")).to_contain_text("shape")


def test_dragging_one_pane_moves_both(resnets):
    boxes = [resnets.box("stem", side) for side in (0, 1)]
    before = [resnets.bounds(box)["y"] for box in boxes]
    pane, mouse = resnets.find(".picture").nth(1).bounding_box(), resnets.page.mouse
    mouse.move(pane["x"] + 10, pane["y"] + 100)
    mouse.down()
    mouse.move(pane["x"] + 10, pane["y"] + 160, steps=3)
    mouse.up()
    assert [resnets.bounds(box)["y"] - 60 for box in boxes] == pytest.approx(before, abs=1)


def test_compare_starts_with_the_run_of_the_closest_name(tab):
    tab.open_run("resnet_before").button("Compare").click()
    expect(tab.find(".pane-heading").last).to_have_text("B · resnet_after")


def test_swapping_mirrors_the_changes(resnets):
    resnets.button("Swap A and B").click()
    expect(resnets.find(".changes")).to_contain_text("128 → 64 units")


def test_the_variable_trees_are_compared(resnets):
    resnets.button("Variable trees").click()
    row = resnets.find(".row.changed", has_text="kernel").first
    expect(row).to_contain_text(re.compile("×64.*×128"))
    row.locator(".name").click()
    expect(resnets.box("hidden", 1)).to_have_class(re.compile("selected"))


def test_two_copies_in_one_graph_are_compared_by_scope(tab, new_window, tmp_path):
    tab.compare("cnn_train_and_validation", "cnn_train_and_validation")
    for side, scope in (("A", "model_fn"), ("B", "model_fn_1")):
        tab.label(f"Name scope of {side}").fill(scope)
        tab.press("Enter")
        expect(tab.find(".pane-heading", has_text=f"{side} · ")).to_contain_text(scope)
    expect(tab.find(".changes h2").first).to_have_text("Same model")

    tab.export("HTML").save_as(tmp_path / "copies.html")
    received = new_window().file(tmp_path / "copies.html")
    expect(received.find(".changes h2").first).to_have_text("Same model")
    received.button("Variables").click()
    expect(received.find(".row .name", has_text="conv1")).to_be_visible()
