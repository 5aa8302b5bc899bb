import csv
import json
import math

import pytest

from tb_structview._views.sweep.choice import Choice
from tests.cli.conftest import command  # noqa: F401
from tests.plugin.conftest import open_tab  # noqa: F401
from tests.results.logs import LAYERS, curve, hparams, rows_of, sweep_of, trial, write_sweep
from tests.sources.files import (
    EVENTS,
    append,
    blob_event,
    dense_graph,
    graph_event,
    keras_archive,
    keras_event,
    records,
    write,
    write_run,
)


@pytest.fixture(scope="module")
def logs(tmp_path_factory):
    return write_sweep(tmp_path_factory.mktemp("logs"))


def run(folder, *events, **sizes):
    write_run(folder, graph_event(dense_graph(**sizes)), *events)


def test_seeds_share_a_row_and_their_spread_decides_what_is_a_gain(logs):
    rows = rows_of(logs)
    assert [(name, len(row["runs"]), row["score"]["effect"]) for name, row in rows.items()] == [
        ("trial_0", 3, None),
        ("trial_3", 1, "better"),
        ("trial_4", 1, "within-spread"),
        ("trial_5", 1, "worse"),
    ]
    base = rows["trial_0"]["score"]
    assert [base[key] for key in ("best", "last", "lowest", "highest")] == [0.5, 1, 0.4375, 0.5625]
    assert (rows["trial_3"]["score"]["difference"], rows["trial_5"]["score"]["last"]) == (
        -0.375,
        None,
    )
    assert rows["trial_4"]["same_model"] and rows["trial_4"]["hparams"] == ["lr 0.1 → 0.5"]
    assert sweep_of(logs).table(Choice())["conclusion"].startswith("trial_3 (fc")


def test_the_conclusion_names_a_tie_and_a_leaders_fault(tmp_path):
    for name, losses in {"a_seed1": [2], "a_seed2": [2.5], "b": [1, math.nan], "c": [1.25]}.items():
        trial(tmp_path / name, losses)
    conclusion = sweep_of(tmp_path).table(Choice())["conclusion"]
    assert conclusion.startswith("b (same model) helped most")
    assert conclusion.endswith("of it: c. But validation/epoch_loss is not finite from step 1.")


def test_another_baseline_changes_every_description(logs):
    wide = rows_of(logs)["trial_3"]
    rows = rows_of(logs, baseline=wide["runs"][0]["graph"])
    assert "24 → 48" in wide["edit"] and "48 → 24" in rows["trial_0"]["edit"]
    assert rows["trial_0"]["score"]["difference"] == 0.375


def test_a_nearer_run_explains_a_model(tmp_path):
    graph = dense_graph(48, LAYERS)
    run(tmp_path / "a", layers=LAYERS)
    run(tmp_path / "c", units=48, layers=LAYERS)
    graph.node[-1].op = "Tanh"
    write_run(tmp_path / "b", graph_event(graph))
    rows = rows_of(tmp_path)
    assert (rows["b"]["like"], rows["c"]["like"]) == ("c", "")
    assert "tanh" in rows["b"]["edit"] and "48" not in rows["b"]["edit"]


@pytest.mark.parametrize(
    ("first", "second", "row_count"),
    [
        (("lr_0.1", {}), ("lr_0.5", {}), 2),
        (("wide_seed1", {}), ("wide_seed2", {}), 1),
        (("a", {"lr": 1, "seed": 0}), ("b", {"lr": 1, "seed": 0}), 2),
        (("a", {"lr": 1, "log_dir": "a"}), ("b", {"lr": 1, "log_dir": "b"}), 1),
        (("a", {"lr": 1, "seeded": True}), ("b", {"lr": 1, "seeded": False}), 2),
        (("a", {"lr": 1, "seed_size": 10}), ("b", {"lr": 1, "seed_size": 20}), 2),
        (("a", {"lr": 1, "model_path": "bert"}), ("b", {"lr": 1, "model_path": "gpt2"}), 2),
        (("lr_0.1", {"seed": 0}), ("lr_0.5", {"seed": 1}), 2),
    ],
)
def test_only_known_repeats_share_a_row(tmp_path, first, second, row_count):
    for name, settings in first, second:
        trial(tmp_path / name, [1], **settings)
    assert len(rows_of(tmp_path)) == row_count


@pytest.mark.parametrize(
    ("tags", "chosen", "higher"),
    [
        ("epoch hp_metric train_loss val_acc val_loss", "val_loss", False),
        ("lr Loss/train Accuracy/test", "Accuracy/test", True),
        ("train/loss eval/runtime eval/loss", "eval/loss", False),
        ("valDiceLoss", "valDiceLoss", False),
        ("global_step/sec wins", "wins", True),
    ],
)
def test_the_first_metric_is_a_held_out_result(tmp_path, tags, chosen, higher):
    run(
        tmp_path,
        *(event for tag in tags.split() for event in curve(tag, [-1, 1 - 2 * ("hp" in tag)])),
    )
    table = sweep_of(tmp_path).table(Choice())
    assert table["metric"] == {"key": chosen, "higher_is_better": higher}
    assert "hp_metric" not in [metric["key"] for metric in table["metrics"]]


@pytest.mark.parametrize(
    ("tag", "value", "higher"),
    [
        ("val/acc1", 50, True),
        ("eval/exact_match", 50, True),
        ("Loss and accuracy/val_acc", 0.5, True),
        ("neg_mean_squared_error", -4, True),
        ("val_error/top1", 0.5, False),
        ("dice_loss/val", 0.5, False),
        ("neg_loss", 4, False),
        ("brier_score", 0.2, False),
    ],
)
def test_a_name_tells_the_direction_of_a_single_value(tmp_path, tag, value, higher):
    run(tmp_path, *curve(tag, [value]))
    table = sweep_of(tmp_path).table(Choice())
    assert (table["metric"]["higher_is_better"], table["notes"]) == (higher, [])


@pytest.mark.parametrize(
    ("tag", "values"),
    [("brier_skill_score", [0, 1]), ("error_reduction", [0, 1]), ("val/accuracy_drop", [1, 0])],
)
def test_what_is_derived_from_a_measure_goes_by_its_curve(tmp_path, tag, values):
    run(tmp_path, *curve(tag, values))
    assert sweep_of(tmp_path).table(Choice())["metric"]["higher_is_better"] is (values == [0, 1])


def test_a_guessed_direction_is_noted_until_one_is_chosen(tmp_path):
    run(tmp_path, *curve("wins", [3]))
    assert "which way wins is better" in sweep_of(tmp_path).table(Choice())["notes"][0]
    assert sweep_of(tmp_path).table(Choice(higher_is_better=True))["notes"] == []


def test_seeds_that_end_in_nan_are_no_baseline_and_are_named_beside_the_winner(tmp_path):
    losses = {"baseline_seed0": [2, math.nan], "baseline_seed1": [0.5], "a_control_gate": [1]}
    for name, values in losses.items():
        trial(tmp_path / name, values)
    for name, values in {"wide_seed0": [0.25], "wide_seed1": [math.nan]}.items():
        trial(tmp_path / name, values, units=48)
    table = sweep_of(tmp_path).table(Choice())
    assert table["rows"][0]["runs"][0]["name"] == "baseline_seed1"
    assert table["conclusion"].endswith("But wide_seed1, of the same setting, ended in NaN.")


def test_a_seed_without_a_value_gives_no_spread(tmp_path):
    for name, value in {"baseline": 0.5, "b_seed0": 0.75, "b_seed1": math.nan}.items():
        run(tmp_path / name, *curve("acc", [value]))
    assert "chance cannot be ruled out" in sweep_of(tmp_path).table(Choice())["conclusion"]


def test_the_conclusion_names_hparams_that_changed_with_the_model(tmp_path):
    trial(tmp_path / "baseline", [1], lr=0.1)
    trial(tmp_path / "wide", [0.5], units=48, lr=0.001)
    assert "hparams differ too: lr 0.1 → 0.001" in sweep_of(tmp_path).table(Choice())["conclusion"]


def test_the_best_of_a_long_run_is_exact_and_on_its_curve(tmp_path):
    run(tmp_path / "long", *curve("loss", [0.25 if step == 3217 else 1 for step in range(5000)]))
    score = rows_of(tmp_path)["long"]["score"]
    assert score["best"] == min(score["curve"]["values"]) == 0.25
    assert len(score["curve"]["steps"]) < 40


def test_results_belong_to_a_folders_newest_graph_and_one_form_of_it(tmp_path):
    old, new = graph_event(dense_graph(8), time=1), graph_event(dense_graph(16), time=2)
    write_run(tmp_path / "r", old, new, keras_event(), *curve("loss", [1]))
    write_run(tmp_path / "r" / "1798197673.67", hparams(lr=1), *curve("hparam/loss", [2]))
    rows = rows_of(tmp_path, metric="hparam/loss")
    assert {name: row["score"] and row["score"]["best"] for name, row in rows.items()} == {
        "r · graph (2 of 2)": 2,
        "r · graph (1 of 2)": None,
    }
    assert "logged earlier in r." in sweep_of(tmp_path).table(Choice())["notes"][0]


def test_checkpoints_and_restarts_add_no_rows_and_take_no_results(tmp_path):
    for name, units in ("a", 8), ("b", 16):
        trial(
            tmp_path / name, [units], graph_event(dense_graph(units, LAYERS), time=2), units=units
        )
    write(tmp_path / "a" / "best.keras", keras_archive())
    write(tmp_path / "b" / "checkpoints" / "model.pb", dense_graph().SerializeToString())
    write(tmp_path / "teacher.pb", dense_graph().SerializeToString())
    write(tmp_path / "c" / "model.pb", dense_graph().SerializeToString())
    write_run(tmp_path / "c" / "validation", *curve("epoch_loss", [4]))
    rows = rows_of(tmp_path)
    assert {name: row["score"] and row["score"]["best"] for name, row in rows.items()} == {
        "a": 8,
        "c": 4,
        "b": 16,
        "teacher.pb": None,
    }


def test_a_trainers_arguments_are_its_hparams(tmp_path):
    for name, rate, seed in ("a", 1e-4, 1), ("b", 1e-4, 2), ("c", 5e-5, 1):
        arguments = {"learning_rate": rate, "seed": seed, "output_dir": name, "report_to": [None]}
        text = blob_event("text", "args/text_summary", json.dumps(arguments).encode())
        run(tmp_path / name, text, *curve("eval/loss", [seed]))
    rows = rows_of(tmp_path)
    assert (len(rows["a"]["runs"]), rows["c"]["hparams"]) == (2, ["learning_rate 0.0001 → 5e-05"])


def test_a_remote_logdir_gives_the_same_table(command, logs):  # noqa: F811
    pytest.importorskip("fsspec")
    assert command("list", logs.as_uri(), "--csv").out == command("list", logs, "--csv").out


def test_the_table_fills_in_with_no_time_to_spare_and_ends_as_the_whole_one(logs):
    sweep = sweep_of(logs)
    tables = [sweep.table(Choice(), seconds=0) for _ in range(40)]
    assert tables[0]["done"] < tables[0]["total"] and tables[0]["conclusion"] == ""
    assert tables[-1] == sweep_of(logs).table(Choice())


def test_list_gives_each_graph_its_metric_and_findings(command, logs):  # noqa: F811
    listed = json.loads(command("list", logs, "--metric", "validation/epoch_loss", "--json").out)
    by_run = {row["run"]: row for row in listed}
    assert by_run["trial_1/train"]["metric"] == {
        "tag": "validation/epoch_loss",
        "better": "lower",
        "best": 0.5625,
        "best_step": 1,
        "last": 1,
        "last_step": 2,
    }
    assert math.isnan(float(by_run["trial_5/train"]["metric"]["last"]))
    found = [(row["run"], f["kind"], f["layers"]) for row in listed for f in row["findings"]]
    assert found == [("trial_5/train", "not-finite", ["fc2"])]


def test_list_takes_a_baseline_by_name_by_path_or_from_elsewhere(command, logs, tmp_path):  # noqa: F811
    trial(tmp_path / "old", [0.75], units=12)
    for baseline, name in (
        ("trial_3",) * 2,
        (logs / "trial_4", "trial_4"),
        (tmp_path / "old", "old"),
    ):
        rows = list(
            csv.DictReader(command("list", logs, "--baseline", baseline, "--csv").out.splitlines())
        )
        assert (rows[0]["run"], rows[0]["baseline"]) == (name, "yes")
    assert [rows[1][key] for key in ("run", "difference")] == ["trial_3", "-0.625"]


def test_list_ranks_either_way_and_filters(command, logs):  # noqa: F811
    text = command("list", logs, "--metric", "epoch_loss", "--max-parameters", "2k").out
    assert "by lowest validation/epoch_loss" in text and "trial_3" not in text
    assert "No edit clearly helped" in text and "! trial_5: fc2: weights are not finite" in text
    assert "by highest" in command("list", logs, "--best", "highest").out


def test_an_unknown_metric_is_refused_with_the_known_ones(command, logs):  # noqa: F811
    status, _, error = command("list", logs, "--metric", "accuracy")
    assert status == 2 and "they have validation/epoch_loss" in error


def test_names_cannot_drive_a_spreadsheet_a_page_or_a_terminal(command, tmp_path):  # noqa: F811
    trial(tmp_path / "=cmd|<b>", [1], note="a")
    trial(tmp_path / "b", [2], note="\x1b[2J|[x](y)@team\n")
    assert "\n'=cmd|<b>," in command("list", tmp_path, "--csv").out
    markdown = command("list", tmp_path, "--markdown").out
    assert r"=cmd\|&lt;b&gt;" in markdown and r"\|\[x\](y)" in markdown
    assert "@team" not in markdown and "@&#8203;team" in markdown
    assert "\x1b" not in markdown + command("list", tmp_path, "--best", "lowest").out


def test_the_tab_follows_a_growing_run_and_names_a_damaged_one(open_tab, tmp_path):  # noqa: F811
    trial(tmp_path / "a", [2])
    write(tmp_path / "broken" / EVENTS, records(graph_event(dense_graph()))[:-9])
    tab = open_tab(tmp_path)

    def table():
        while (document := tab.document("sweep/-/-"))["done"] < document["total"]:
            pass
        return document

    assert table()["rows"][0]["score"]["best"] == 2
    assert [problem["source"] for problem in table()["problems"]] == [f"broken/{EVENTS}"]
    append(tmp_path / "a" / "validation" / EVENTS, records(*curve("epoch_loss", [1], start=1)))
    assert table()["rows"][0]["score"]["best"] == 1
    assert tab.document(f"curves/{tab.ids()['a/train']}")["metrics"][0]["curve"]["values"] == [2, 1]
    before = table()
    tab.plugin.close()  # Ends the worker.
    assert table() == before
    assert tab.get("sweep/-/!").status_code == 400


def test_a_trainers_run_is_named_by_its_output_dir_where_that_is_enough(tmp_path):
    twice = ["b/runs/Dec25_16-47-01_host", "b/runs/Dec25_16-48-30_host"]
    for name in ("a/runs/Dec25_16-46-53_host", *twice):
        trial(tmp_path / name, [1])
    assert sorted(rows_of(tmp_path)) == ["a", *twice]


def test_a_rows_curve_is_the_mean_of_its_seeds(tmp_path):
    trial(tmp_path / "a_seed1", [4, 1])
    trial(tmp_path / "a_seed2", [2, 2])
    assert rows_of(tmp_path)["a_seed1"]["score"]["curve"]["values"] == [3, 1.5]
