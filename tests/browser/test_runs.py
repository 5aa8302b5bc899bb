import re

import pytest
from playwright.sync_api import expect

import tb_structview as sv
from tests.browser.hosts import tensorboard
from tests.results.logs import curve, write_sweep
from tests.sources.files import EVENTS, append, records

RUNS = "#structview&p.structview.mode=runs"


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return write_sweep(tmp_path_factory.mktemp("sweep"))


def row(viewer, name):
    return viewer.find(".runs tbody tr").filter(has=viewer.button(name))


def names(viewer):
    return viewer.find(".runs tbody .name")


def test_runs_without_results_are_grouped_filtered_and_compared(viewer):
    viewer.button("Runs").click()
    expect(names(viewer)).to_have_count(6)
    viewer.label("Filter models").fill("lstm <100k")
    expect(names(viewer)).to_have_text(["rnn_unrolled"])
    viewer.label("Filter models").fill("resnet")
    viewer.label("Make resnet_before the baseline").check()
    expect(row(viewer, "resnet_after")).to_contain_text("64 → 128 units")
    viewer = viewer.refreshed(once_address_holds="baseline")
    expect(viewer.label("Filter models")).to_have_value("resnet")
    row(viewer, "resnet_after").get_by_role("button", name="Compare").click()
    expect(viewer.find(".changes")).to_contain_text("64 → 128 units")


def check_table(viewer):
    expect(viewer.find(".conclusion")).to_contain_text(re.compile("^trial_3 .* helped most"))
    expect(names(viewer)).to_have_text(["trial_0", "trial_3", "trial_4", "trial_5"])
    expect(row(viewer, "trial_0")).to_contain_text("3 runs, 0.4375 to 0.5625")
    expect(viewer.find("td .better")).to_have_text(["−0.38 better"])
    expect(row(viewer, "trial_4")).to_contain_text("−0.094 within the seeds")
    expect(row(viewer, "trial_5")).to_contain_text("fc2: weights are not finite from step 2")
    viewer.button("Parameters").click()
    expect(names(viewer).last).to_have_text("trial_3")
    viewer.find(".point", has_text="trial_3").locator("circle").click()
    expect(viewer.find(".changes")).to_contain_text("24 → 48")
    expect(viewer.find(".curves .fact")).to_contain_text(["best 0.5000", "best 0.1250"])
    viewer.button("Runs").click()
    row(viewer, "trial_4").get_by_role("button", name="Compare").click()
    expect(viewer.find(".curves")).to_contain_text("Hparams: lr 0.1 → 0.5")
    viewer.button("Runs").click()
    viewer.label("Make trial_3 the baseline").check()
    expect(row(viewer, "trial_0")).to_contain_text("48 → 24")
    expect(viewer.find(".conclusion")).to_have_text("No run did better than the baseline.")
    viewer.label("Which is better").select_option(label="higher is better")
    expect(row(viewer, "trial_3").locator("td.strong")).to_have_text("2.000")


@pytest.mark.parametrize("load_fast", ["true", "false"])
def test_the_tab_shows_which_edit_helped(new_window, tmp_path, load_fast):
    logs = write_sweep(tmp_path / "logs")
    with tensorboard(f"--logdir={logs}", f"--load_fast={load_fast}") as address:
        window = new_window(address)
        tab = window.tab(address + RUNS)
        check_table(tab)

        append(logs / "trial_3/validation" / EVENTS, records(*curve("epoch_loss", [7], start=3)))
        window.page.get_by_role("button", name=re.compile("^Last updated|refresh", re.I)).click()
        expect(row(tab, "trial_3").locator("td.strong")).to_have_text("7.000")

        assert "trial_0; trial_1; trial_2" in tab.export("CSV").path().read_text("utf-8")
        tab.export("HTML").save_as(tmp_path / "runs.html")

        check_training(tab)
        tab.export("With training").save_as(tmp_path / "training.html")
        tab.find(".histogram a").click()
        expect(window.page.locator("histogram-card")).to_contain_text(["fc2/kernel"])
    expect(new_window().file(tmp_path / "training.html").find(".histogram")).to_be_visible()
    received = new_window().file(tmp_path / "runs.html")
    expect(names(received).first).to_have_text("trial_3")
    expect(row(received, "trial_3").locator("td.strong")).to_have_text("7.000")


def test_an_export_holds_the_table_and_on_request_the_training(new_window, logs, tmp_path):
    sv.export_html(logs, tmp_path / "sweep.html")
    viewer = new_window().file(tmp_path / "sweep.html")
    viewer.button("Runs").click()
    check_table(viewer)
    viewer.button("trial_5").click()
    expect(viewer.find(".findings")).to_contain_text("No duplicated")
    sv.export_html(logs, tmp_path / "training.html", training=True)
    check_training(new_window().file(tmp_path / "training.html"))


def check_training(viewer):
    viewer.button("Runs").click()
    viewer.button("trial_5").click()
    viewer.find(".finding", has_text="not finite from step 2").click()
    expect(viewer.find(".inspector h2")).to_have_text("fc2")
    expect(viewer.find(".histogram")).to_contain_text("not finite")
    expect(viewer.find(".inspector .fact", has_text="forward")).to_contain_text("100 µs")
    viewer.label("Colour by").select_option("weights")
    expect(viewer.find(".figure-tag", has_text="NaN").first).to_be_visible()
    viewer.label("Colour by").select_option("time")
    expect(viewer.find(".figure-tag", has_text="300 µs")).to_be_visible()
