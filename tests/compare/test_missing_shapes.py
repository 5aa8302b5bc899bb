"""A tf.function's graph gives a lookup table's rows only where a gradient needs them."""

import pytest
import tensorflow as tf

import tb_structview as sv
from tb_structview._compare.modes import compare
from tests.analysis.building import analysed_graph_def


def lookup(rows=50, width=4, activation=tf.tanh, trained=False, shapes=True):
    table, kernel = tf.Variable(tf.ones([rows, width])), tf.Variable(tf.ones([width, 3]))

    def predict(ids):
        with tf.name_scope("words"):
            vectors = tf.gather(table, ids)
        with tf.name_scope("out"):
            return activation(vectors @ kernel)

    def step(ids, target):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(predict(ids) - target))
        sparse, slope = tape.gradient(loss, [table, kernel])
        table.assign_sub(tf.convert_to_tensor(sparse))
        kernel.assign_sub(slope)
        return loss

    inputs = [tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, 3])][: 1 + trained]
    function = tf.function(step if trained else predict, autograph=False)
    graph = function.get_concrete_function(*inputs).graph
    return analysed_graph_def(graph.as_graph_def(add_shapes=shapes))


def edits(comparison):
    return [change.message for change in comparison.changes if change.part == "model"]


@pytest.mark.parametrize("order", [1, -1])
def test_rows_that_only_the_training_graph_holds_are_no_edit(order):
    pair = [lookup(), lookup(trained=True)]
    assert [model.trainable_parameters for model in pair] == [None, 212]
    comparison = compare(*pair[::order])
    assert comparison.verdict == "same-model"
    assert any("only one file" in caveat for caveat in comparison.caveats)


def test_tables_of_one_width_each_borrow_their_own_rows():
    tables = [tf.Variable(tf.ones([rows, 4])) for rows in (50, 9, 2)]

    def embed(words, kinds):
        places = tf.tile(tf.gather(tables[1], [[0, 1, 2]]), [tf.shape(words)[0], 1, 1])
        return tf.gather(tables[0], words) + places + tf.gather(tables[2], kinds)

    ids = tf.TensorSpec([None, 3], tf.int32)
    live = tf.function(embed, autograph=False).get_concrete_function(ids, ids)
    logged = live.graph.as_graph_def(add_shapes=True)
    assert sv.load(live).fingerprint != sv.load(logged).fingerprint
    assert sv.diff(live, logged).verdict == "same-model"


def test_a_real_edit_is_listed_alone():
    comparison = compare(lookup(), lookup(activation=tf.nn.relu, trained=True))
    assert edits(comparison) == ["out: activation tanh → relu"]


def test_lengths_that_both_files_hold_still_count():
    assert compare(lookup(), lookup(width=6, trained=True)).verdict == "different"
    assert compare(lookup(trained=True), lookup(rows=60, trained=True)).verdict == "different"


@pytest.mark.parametrize("width", [4, 6])
def test_a_file_without_shapes_leaves_the_verdict_open(width):
    comparison = compare(lookup(shapes=False), lookup(width=width))
    assert (comparison.verdict, edits(comparison)) == ("undecided", [])
    assert "add_shapes=True" in comparison.reason
