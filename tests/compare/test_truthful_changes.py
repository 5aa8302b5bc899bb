"""A change's before and after are really in the two files, at the place that it names."""

import re
from collections import Counter

import keras
import numpy as np
import pytest
import tensorflow as tf

import tb_structview as sv
from tb_structview._compare.modes import compare
from tb_structview._layer_wording import layer_text
from tests.analysis.building import analysed, dense, placeholder, v1
from tests.compare.test_changes import MODEL_EDITS, base
from tests.compare.test_real_graphs import loaded

NUMBER = re.compile(r"(?<![\w.])-?\d+(?:\.\d+)?(?:e-?\d+)?")
DIGEST = re.compile(r"(#|function |sha256:)\w+")
ARROW = re.compile(r"(?<![\w.])([-\d.e×]+) → ([-\d.e×]+)(?![\w.])")


def numbers(text):
    return {float(np.float32(number)) for number in NUMBER.findall(text.replace("×", " "))}


def text_of(analysis, op):
    """All that the file states on an op and on the constants that it reads, as plain text."""
    graph, constants = analysis.graph, [op]
    for known in constants:
        constants += [at for at in analysis.flow.inputs[known] if at not in analysis.model.varying]
        del constants[200:]
    facts = [
        (graph.types[at], graph.details.shown_attributes(at), graph.details.shape(at))
        for at in constants
    ]
    return f"{facts} {graph.variables.get(op)}"


def check(a, b):
    changes = compare(a, b).changes
    for change in changes:
        assert "→ →" not in change.message and not re.search(r"(\S+) → \1(\s|$)", change.message)
        for side, names in ((a, change.layers_a), (b, change.layers_b)):
            assert set(names) <= {layer.name for layer in side.layers}
        for found in change.differences:
            assert found.before != found.after or found.field.startswith("input")
            for side, op, value in ((a, found.op_a, found.before), (b, found.op_b, found.after)):
                if found.field == "op" and op is not None:
                    assert value in (side.graph.types[op], side.flow.specs[op].identity)
                elif value and op is not None and "input" not in found.field and "…" not in value:
                    # -1 stands for the batch.
                    stated = numbers(DIGEST.sub("", value)) - {-1}
                    assert stated <= numbers(text_of(side, op)), (change.message, found)
        if change.kind in ("resized", "changed") and change.part == "model":
            for values in ARROW.findall(change.message):
                ends = zip(
                    (a, b),
                    (change.ops_a, change.ops_b),
                    (change.layers_a, change.layers_b),
                    values,
                    strict=True,
                )
                for side, ops, names, value in ends:
                    layers = [
                        layer_text(layer.spec) for layer in side.layers if layer.name in names
                    ]
                    there = " ".join([*layers, *(text_of(side, op) for op in ops)])
                    assert numbers(value) <= numbers(there), change.message
    return changes


@pytest.mark.parametrize(("model", "edit"), [case[:2] for case in MODEL_EDITS])
def test_before_and_after_are_in_the_files(model, edit):
    check(base(model), analysed(model(**edit)))


@pytest.mark.parametrize("pair", ["adanet-iter1 adanet-iter2", "tf1-cnn-base tf1-cnn-momentum"])
def test_before_and_after_are_in_real_files(shared, pair):
    a, b = (loaded(shared, case) for case in pair.split())
    held_by_both = {v.name for v in a.variables} & {v.name for v in b.variables}
    for change in check(a, b):
        name = re.match(r"variable (\S+) removed", change.message)
        assert not (name and any(held.endswith(name[1]) for held in held_by_both))


def test_planet_is_a_handful_of_edits_with_the_resize_first(shared):
    changes = check(loaded(shared, "planet-default"), loaded(shared, "planet-overshooting"))
    edits = [change for change in changes if change.part == "model"]
    assert len(edits) <= 7
    assert edits[0].message.endswith("300 → 100 units")
    evidence = Counter(found for change in edits for found in set(change.differences))
    assert max(evidence.values()) == 1


def messages(model, before, after):
    a, b = (analysed(lambda edit=edit: model(**edit)) for edit in (before, after))
    return [change.message for change in check(a, b) if change.part == "model"]


def test_skips_around_adjacent_layers_are_not_one_skip():
    def model(skips):
        x = dense(placeholder(4), 4, "stem")
        for name in ("a", "b"):
            x = x + dense(x, 4, name, tf.nn.relu) if skips else dense(x, 4, name, tf.nn.relu)
        dense(x, 2, "head")

    assert messages(model, {"skips": False}, {"skips": True}) == [
        "2 skip connections added, one around each of a and b"
    ]


@pytest.mark.parametrize(
    ("edited", "ending"), [((2,), " at 1 of 5 sites"), ((0, 4), " at 2 of 5 sites"), (range(5), "")]
)
def test_an_edit_says_at_how_many_sites_it_is(edited, ending):
    def model(edited=()):
        activations = [tf.tanh if site in edited else tf.nn.relu for site in range(5)]
        parts = [
            dense(placeholder(4, name=f"x{i}"), 4, "tower", f) for i, f in enumerate(activations)
        ]
        dense(tf.concat(parts, 1), 2, "head")

    assert messages(model, {}, {"edited": edited}) == [f"tower: activation relu → tanh{ending}"]


def test_a_variable_that_both_files_hold_is_not_called_removed():
    def model(shifted):
        shift, x = v1.get_variable("shift", [], trainable=False), dense(placeholder(4), 4, "fc")
        dense(x - shift if shifted else x, 2, "head")

    [message] = messages(model, {"shifted": True}, {"shifted": False})
    assert message == "shift no longer used after fc"


def test_one_dtype_for_another_is_one_change():
    def model(dtype):
        x = placeholder(4, dtype=dtype)
        for name in "ab":
            x = tf.matmul(x, v1.get_variable(f"{name}/kernel", [4, 4], dtype)) * 0.1

    assert messages(model, {"dtype": tf.float32}, {"dtype": tf.float64}) == ["float32 → float64"]


def test_unrelated_models_with_one_name_in_common_get_no_edits():
    def model(names, widths):
        x = placeholder(6)
        for name, width in zip(names, widths, strict=True):
            x = dense(x, width, name, tf.nn.relu) * tf.reduce_sum(x) ** len(names)

    before = {"names": ["dense", "a", "b", "c"], "widths": [8, 9, 10, 11]}
    [message] = messages(model, before, {"names": ["dense", "p"], "widths": [20, 2]})
    assert message.startswith("another architecture")


def model_messages(before, after):
    found = compare(analysed(before), analysed(after))
    return [change.message for change in found.changes if change.part == "model"]


def test_a_first_dilation_changes_no_padding():
    def convolving(rate):
        kernel = v1.get_variable("conv/kernel", [3, 3, 3, 8])
        tf.nn.convolution(placeholder(16, 16, 3), kernel, padding="SAME", dilations=rate)

    assert model_messages(lambda: convolving(1), lambda: convolving(2)) == ["conv: dilation 1 → 2"]


def test_padding_that_moves_to_an_op_of_its_own():
    def convolving(is_padded_before):
        x = placeholder(16, 16, 3)
        x = tf.pad(x, [[0, 0], [1, 1], [1, 1], [0, 0]]) if is_padded_before else x
        kernel = v1.get_variable("conv/kernel", [3, 3, 3, 4])
        tf.nn.conv2d(x, kernel, 2, "VALID" if is_padded_before else "SAME")

    added, changed = model_messages(lambda: convolving(False), lambda: convolving(True))
    assert added.startswith("Pad added") and changed == "conv: padding same → valid"


def test_a_head_that_is_tied_to_the_embedding_is_told_as_sharing():
    def scoring(tied):
        table = v1.get_variable("words", [30, 8])
        hidden = dense(tf.gather(table, placeholder(dtype=tf.int32)), 8, "fc", tf.tanh)
        return hidden @ (tf.transpose(table) if tied else v1.get_variable("head", [8, 30]))

    own, tied = lambda: scoring(False), lambda: scoring(True)
    assert model_messages(own, tied) == ["head: weights now shared with words"]
    assert model_messages(tied, own) == ["head: weights no longer shared with words"]


def test_the_weights_of_another_cell_follow_from_it():
    def recurrent(cell):
        return keras.Sequential([keras.Input((7, 8)), cell(16, name="encoder")])

    changes = sv.diff(recurrent(keras.layers.LSTM), recurrent(keras.layers.GRU)).to_dict()[
        "changes"
    ]
    (change,) = (change for change in changes if change["part"] == "model")
    assert change["message"].endswith("LSTM 16 → GRU 16") and change["consequences"]
