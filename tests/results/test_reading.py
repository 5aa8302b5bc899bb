import math
import random
import struct

import pytest
from tensorboard.compat.proto import event_pb2

from tb_structview._results.event_file import EventFile
from tb_structview._results.logged import joined
from tb_structview._results.trials import find_trials
from tests.results.logs import curve, histograms, hparams, scalar
from tests.sources.files import append, records, write, write_run


def read(path):
    file = EventFile(path)
    file.refresh()
    return file


def points(file, tag):
    series = joined([file.logged]).scalars[tag]
    return list(zip(series.steps, series.values, strict=True))


@pytest.mark.parametrize("as_tensor", [False, True])
def test_every_value_is_read_whatever_its_bytes(tmp_path, as_tensor):
    """These bytes are the markers that the quick path splits an event at."""
    rng = random.Random(0)
    raw = (bytes(rng.choices(b"\x15\x22\x04\x4a\x2a\x00\x3f", k=4)) for _ in range(12_000))
    numbers = [struct.unpack("<f", data)[0] for data in raw]
    tags = ["a", "b\x15", '"\x04Jlong']
    events = [scalar(tags[i % 3], i**2, number, as_tensor) for i, number in enumerate(numbers)]
    file = read(write_run(tmp_path, *events))
    for start, tag in enumerate(tags):
        assert points(file, tag) == [(i**2, numbers[i]) for i in range(start, len(numbers), 3)]


@pytest.mark.parametrize("seed", range(5))
def test_long_runs_are_read_whole_however_they_are_interrupted(tmp_path, seed):
    rng, logged = random.Random(seed), []
    for step in range(16_000 * (seed % 2) - 3, 16_000 * (seed % 2) + 900):
        tags = [
            "loss",
            "gain",
            *["eval"] * (rng.random() < 0.01),
            *["loss"] * (rng.random() < 0.003),
        ]
        logged += [
            (tag, step, rng.randrange(1024) / 8) for tag in tags[:: -1 if step == 500 else 1]
        ]
    file = read(write_run(tmp_path, *(scalar(*item, as_tensor=seed > 2) for item in logged)))
    for tag in "loss", "gain", "eval":
        assert points(file, tag) == [item[1:] for item in logged if item[0] == tag]


def test_a_file_is_followed_as_it_grows_and_when_it_is_replaced(tmp_path):
    path = write_run(tmp_path, *curve("loss", [3, 2]))
    file, more = read(path), records(*curve("loss", [1, 0.5], start=2))
    for part, count in (more[:-7], 3), (more[-7:], 4):
        append(path, part)
        file.refresh()
        assert (len(points(file, "loss")), file.fault) == (count, None)
    write_run(tmp_path, *curve("loss", [9] * 5))
    file.refresh()
    assert points(file, "loss") == [(step, 9) for step in range(5)]


def test_a_restart_replaces_the_steps_that_it_repeats(tmp_path):
    file = read(write_run(tmp_path, *curve("loss", [5, 4, 3, 0]), *curve("loss", [7], start=2)))
    assert points(file, "loss") == [(0, 5), (1, 4), (2, 7)]


def test_values_without_steps_are_all_kept(tmp_path):
    file = read(write_run(tmp_path, *(scalar("loss", 0, number) for number in (3, 1, 2))))
    assert points(file, "loss") == [(0, 3), (0, 1), (0, 2)]


def test_scalars_beside_a_large_image_are_read(tmp_path):
    event = scalar("loss", 7, 0.5)
    event.summary.value.add(tag="image").image.encoded_image_string = bytes(700_000)
    file = read(write_run(tmp_path, event, scalar("loss", 8, 0.25)))
    assert points(file, "loss") == [(7, 0.5), (8, 0.25)]


def test_keras_buckets_give_statistics_and_nan_edges_are_not_finite(tmp_path):
    events = []
    for step, rows in enumerate([[-2, 0, 5, 0, 2, 5], [math.nan, math.nan, 0], [0, 0, 0]]):
        events.append(event_pb2.Event(wall_time=1.0, step=step))
        value = events[-1].summary.value.add(tag="w")
        value.tensor.dtype, value.metadata.plugin_data.plugin_name = 2, "histograms"
        value.tensor.tensor_content = struct.pack(f"<{len(rows)}d", *rows)
    series = read(write_run(tmp_path, *events)).logged.histograms["w"]
    assert (list(series.steps), list(series.values[:5])) == ([0, 1], [-2, 2, 0, 1, 10])
    assert math.isnan(series.values[5])


def test_damage_loses_values_and_says_so_but_invents_none(tmp_path):
    numbers = [1 + step / 64 for step in range(60)]
    sound = records(hparams(lr=0.1), *curve("loss", numbers), *histograms("w", [1, 2]))
    rng = random.Random(0)
    for _ in range(150):
        damaged = bytearray(sound)
        damaged[rng.randrange(len(sound))] ^= 1 << rng.randrange(8)
        file = read(write(tmp_path / "events.out.tfevents.1", bytes(damaged)))
        found = points(file, "loss")
        assert set(found) <= set(enumerate(numbers)) and len(found) >= 59
        assert "is damaged" in file.fault


@pytest.mark.parametrize(
    ("graphs", "others", "expected"),
    [
        ("t/train u/train", "t t/validation", {"t": "t t/train t/validation", "u": "u/train"}),
        ("r", "r/Accuracy_val r/17981.67", {"r": "r r/17981.67 r/Accuracy_val"}),
        ("train", "eval", {".": "eval train"}),
        ("m m/eval", "", {"m": "m m/eval"}),
        ("t/train t/test", "", {"t": "t/test t/train"}),
        ("exp1", "exp2", {"exp1": "exp1"}),
        ("test_a test_b", "", {"test_a": "test_a", "test_b": "test_b"}),
        (". t/train", "t/validation", {".": ".", "t": "t/train t/validation"}),
    ],
)
def test_folders_join_their_trial(graphs, others, expected):
    trials = find_trials(graphs.split(), [*graphs.split(), *others.split()])
    assert {trial.name: " ".join(trial.folders) for trial in trials.values()} == expected
