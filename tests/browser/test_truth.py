"""What the inspector, Trace and the first screen say is true of the model, whatever is open."""

import re

import pytest
import tensorflow as tf
from playwright.sync_api import expect

import tb_structview as sv
from tests.analysis.building import dense, v1
from tests.browser.conftest import DEMO_LOGS


def gated_stack():
    x = dense(v1.placeholder(tf.float32, [None, 4], name="x"), 8, "embed")
    mask = v1.placeholder(tf.bool, [None, 1], name="mask")
    for index in range(6):
        with v1.variable_scope(f"block{index}"):
            inner = tf.where(mask, dense(x, 16, "up", tf.nn.relu), 0.0)
            x += dense(dense(inner, 12, "middle", tf.tanh), 8, "down")
    return x


def loop():
    def body(index, state):
        return index + 1, dense(dense(state, 5, "first", tf.tanh), 4, "second")

    x = v1.placeholder(tf.float32, [None, 4], name="x")
    dense(v1.while_loop(lambda index, _: index < 3, body, (0, x))[1], 2, "head")
    dense(x, 3, "beside")


def partly_trained():
    x = v1.placeholder(tf.float32, [None, 4], name="x")
    for index in range(12):
        with v1.variable_scope(f"part{index // 3}"):
            x = dense(x, 5 + index, f"fc{index}", tf.tanh)
    optimizer = v1.train.GradientDescentOptimizer(0.1)
    optimizer.minimize(tf.reduce_mean(tf.square(x)), var_list=v1.trainable_variables("part3"))


@pytest.fixture
def opened(new_window, tmp_path):
    def open_(source, link=""):
        if callable(source):
            with tf.Graph().as_default() as graph:
                source()
            source = graph
        path = tmp_path / "model.html"
        sv.export_html(source, path)
        viewer = new_window().file(path)
        if link:
            viewer.page.goto("about:blank")
            viewer.page.goto(f"{path.as_uri()}#{link}")
        expect(viewer.find("[data-box]").first).to_be_visible()
        return viewer

    return open_


def listed_under(viewer, heading):
    title = viewer.find("h3", has_text=re.compile(f"^{heading}$"))
    return viewer.find(".inspector section").filter(has=title)


def test_a_middle_step_has_the_steps_beside_it_as_neighbours(opened):
    viewer = opened(gated_stack, "v=2&graph=g1&fixed=1")
    viewer.label("Search").fill("block3")
    viewer.press("Enter")
    expect(viewer.find(".inspector h2")).to_have_text("block3")
    expect(listed_under(viewer, "Inputs")).to_contain_text(re.compile(r"block2\s*\?×8"))
    expect(listed_under(viewer, "Outputs")).to_contain_text(re.compile(r"block4\s*\?×8"))
    expect(listed_under(viewer, "Inputs")).not_to_contain_text("embed")


def test_the_block_is_open_with_its_mask_as_a_stub_and_one_entry_in_the_tree(opened):
    viewer = opened(gated_stack)
    expect(viewer.box("middle")).to_be_in_viewport()
    expect(viewer.find(".stub text")).to_have_text(["mask"])
    expect(viewer.find(".panel.left .row", has_text="block")).to_have_text([re.compile("6 × ")])
    viewer.find(".stub text").click()
    expect(viewer.find(".inspector h2")).to_have_text("mask")


def test_trace_goes_through_an_open_layer_and_round_a_loop(opened):
    viewer = opened(loop)
    viewer.click(viewer.box("second"), times=2)
    expect(viewer.box("MatMul")).to_be_visible()
    for start in ("head", "first"):
        viewer.click(viewer.box(start))
        if start == "head":
            viewer.button("Trace").click()
        expect(viewer.find(".box.dimmed .title")).to_have_text(["beside"])
        expect(viewer.box("MatMul")).not_to_have_class(re.compile("dimmed"))
    expect(viewer.find(".edge.back.upstream")).not_to_have_count(0)


def test_a_findings_show_marks_all_the_layers_that_it_names_and_no_others(opened):
    viewer = opened(partly_trained, "v=2&graph=g1&fixed=1")
    viewer.find("button.finding", has_text="No optimizer updates").click()
    marked = viewer.find(".box.selected .title, .box.companion .title")
    expect(marked).to_have_count(7)
    assert sorted(marked.all_text_contents()) == [*(f"fc{index}" for index in range(6)), "part2"]


@pytest.mark.parametrize("size", [(1440, 900), (1280, 720)])
def test_the_first_screen_of_each_demo_model_is_whole_and_legible(file, size):
    file.page.set_viewport_size({"width": size[0], "height": size[1]})
    for run in ("cnn_train_and_validation", "fold_style", "resnet_before", "rnn_unrolled"):
        file.open_run(run).settle()
        expect(file.find(".minimap")).to_have_count(0)
        assert file.find(".picture > g").evaluate("g => g.getCTM().a") * 12 >= 10
    expect(file.find(".edge.state").first).to_be_visible()


def test_a_link_of_version_1_opens_on_that_releases_screen_in_any_window(opened):
    viewer = opened(DEMO_LOGS / "fold_style", "v=1&graph=g1&select=box:input:input")
    before = viewer.find("[data-box]").count()
    viewer.page.set_viewport_size({"width": 900, "height": 400})
    viewer.settle()
    expect(viewer.find("[data-box]")).to_have_count(before)
    expect(viewer.box("word_lstm")).to_have_count(1)
    expect(viewer.refreshed("v=2").find("[data-box]")).to_have_count(before)
    viewer.button("Reset").click()
    expect(viewer.find("[data-box]")).not_to_have_count(before)
