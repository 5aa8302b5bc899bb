"""What counts as the same model."""

import random

import pytest
import tensorflow as tf

from tb_structview._compare.canonical import ordering
from tb_structview._compare.canonical.fingerprint import canonical, fingerprint
from tb_structview._compare.headline import headline
from tb_structview._compare.modes import compare
from tests.analysis.building import analysed, analysed_graph_def, dense, placeholder, v1
from tests.compare.programs import graph_def_of, scrambled


def verdict(first, second, **options):
    a, b = analysed(first, **options), analysed(second, **options)
    comparison = compare(a, b)
    assert (fingerprint(a) == fingerprint(b)) == (comparison.verdict != "different")
    assert any(c.part == "model" for c in comparison.changes) == (comparison.verdict == "different")
    return comparison.verdict


def ending(finish, batch=None):
    def build():
        x = v1.placeholder(tf.float32, [batch, 6], name="x")
        tf.identity(finish(dense(x, 6, "fc", tf.nn.relu)), name="result")

    return build


def noisy_loop(h, draw_inside):
    outside = tf.random.normal([6])

    def step(i, value):
        return i + 1, value + (tf.random.normal([6]) if draw_inside else outside)

    return tf.while_loop(lambda i, _: i < 3, step, [0, h])[1]


def noise_twice(h, same_draw):
    first = tf.random.normal([6])
    return (h + first) * (first if same_draw else tf.random.normal([6]))


def large(last):
    return tf.constant([*range(59), last], tf.float32, [10, 1, 6])


DIFFERENT = {
    "constant": (lambda h: h * 2.0, lambda h: h * 3.0),
    "one value of a large constant": (lambda h: h * large(0), lambda h: h * large(1)),
    "computed constant": (lambda h: h / tf.sqrt(2.0), lambda h: h / tf.sqrt(3.0)),
    "operand order": (lambda h: h - 1.0, lambda h: 1.0 - h),
    "output of a split": (lambda h: tf.split(h, 2, 1)[0], lambda h: tf.split(h, 2, 1)[1]),
    "output of a constant split": (
        lambda h: h + tf.unstack(tf.constant([1.0, 2.0]))[0],
        lambda h: h + tf.unstack(tf.constant([1.0, 2.0]))[1],
    ),
    "shape": (lambda h: tf.reshape(h, [-1, 2, 3]), lambda h: tf.reshape(h, [-1, 3, 2])),
    "dtype": (lambda h: tf.cast(h, tf.float16), lambda h: tf.cast(h, tf.float64)),
    "gather axis": (lambda h: tf.gather(h, [0], axis=0), lambda h: tf.gather(h, [0], axis=1)),
    "joined strings": (
        lambda h: tf.as_string(h) + tf.as_string(-h),
        lambda h: tf.as_string(-h) + tf.as_string(h),
    ),
    "draw in a loop": (lambda h: noisy_loop(h, True), lambda h: noisy_loop(h, False)),
    "shared draw": (lambda h: noise_twice(h, True), lambda h: noise_twice(h, False)),
    "predicate of constant branches": (
        lambda h: tf.cond(h[0, 0] > 0, lambda: 1.0, lambda: 2.0),
        lambda h: tf.cond(h[0, 0] < 0, lambda: 1.0, lambda: 2.0),
    ),
}


@pytest.mark.parametrize("edit", DIFFERENT)
def test_any_edit_after_the_last_weights_makes_another_model(edit):
    assert verdict(*map(ending, DIFFERENT[edit])) == "different"


def test_sharing_a_constant_changes_nothing():
    def pooled(h):
        two = tf.constant(2.0)
        return h * two + two

    assert verdict(ending(pooled), ending(lambda h: h * 2.0 + 2.0)) == "same-model"


@pytest.mark.parametrize("shapes", [True, False])
@pytest.mark.parametrize(
    "finish",
    [
        lambda h: tf.reshape(h, [h.shape[0], 2, 3]),
        lambda h: tf.reshape(h, [h.shape[0], 2, -1]),
        lambda h: tf.concat([h, tf.zeros([h.shape[0], 20])], 1),  # The larger is written as Fill.
        lambda h: tf.concat([h, tf.ones([tf.constant(h.shape.as_list())[0], 2])], 1),
        lambda h: tf.nn.dropout(h, 0.5),
    ],
)
def test_a_batch_size_in_constants_is_no_part_of_the_model(finish, shapes):
    assert verdict(ending(finish, 4), ending(finish, 64), shapes=shapes) == "same-model"


def test_a_time_major_input_has_its_batch_second():
    def summed(steps, batch):
        return lambda: tf.add_n(
            [dense(x, 2, "fc") for x in tf.unstack(v1.placeholder(tf.float32, [steps, batch, 3]))]
        )

    assert verdict(summed(3, 4), summed(3, 8)) == "same-model"
    assert verdict(summed(3, 4), summed(4, 4)) == "different"


def test_frozen_weights_of_other_values_are_the_same_model_but_not_identical():
    def frozen(value):
        kernel = [[value, 2.0], [3.0, 4.0]]
        return lambda: tf.matmul(
            placeholder(2),
            tf.identity(tf.constant(kernel, name="fc/kernel"), name="fc/kernel/read"),
        )

    assert verdict(frozen(1.0), frozen(1.0)) == "identical"
    assert verdict(frozen(1.0), frozen(5.0)) == "same-model"


def test_a_width_that_equals_the_batch_size_still_counts():
    def padded(width):
        return ending(lambda h: tf.concat([h[0], tf.zeros([width])], 0), batch=width)

    assert verdict(padded(4), padded(8)) == "different"


def test_graphs_without_weights_are_compared_whole():
    def total(number):
        return lambda: tf.constant(3) + tf.constant(number)

    assert verdict(total(4), total(4)) == "identical"
    assert verdict(total(4), total(5)) == "different"


def test_initial_values_make_the_same_model_but_not_an_identical_one():
    def scaled(value):
        return lambda: placeholder(2) * v1.get_variable("w", initializer=[value, value])

    assert verdict(scaled(1.0), scaled(2.0)) == "same-model"


def test_python_code_in_the_model_is_a_caveat():
    analysis = analysed(ending(lambda h: v1.py_func(abs, [h], tf.float32)))
    assert any("Python" in caveat for caveat in compare(analysis, analysis).caveats)


def sharing_pattern(edges):
    """A sum of terms, each with two of some equal weights: any undirected graph, as a model."""

    def build():
        x = placeholder(2)
        weights = [v1.get_variable(f"w{i}", [2]) for i in range(max(map(max, edges)) + 1)]
        tf.add_n([x * (weights[i] + weights[j]) for i, j in edges])

    return graph_def_of(build)


def ring(length, start=0):
    return [(start + i, start + (i + 1) % length) for i in range(length)]


PRISM = [*ring(3), *ring(3, 3), (0, 3), (1, 4), (2, 5)]
UTILITY = [(i, j) for i in range(3) for j in range(3, 6)]
# Each weight has three neighbours, and no two weights can trade places.
FRUCHT_CHORDS = [(0, 7), (1, 11), (2, 10), (3, 5), (4, 9), (6, 8)]
REGULAR = {
    "ring": ring(6),
    "two rings": ring(3) + ring(3, 3),
    "three rings": ring(6) + ring(3, 6) + ring(3, 9),
    "prism": PRISM,
    "utility": UTILITY,
    "prism and utility": PRISM + [(i + 6, j + 6) for i, j in UTILITY],
    "frucht": ring(12) + FRUCHT_CHORDS,
}


def test_regular_graphs_that_refinement_cannot_tell_apart():
    models = [analysed_graph_def(sharing_pattern(edges)) for edges in REGULAR.values()]
    assert len({fingerprint(model) for model in models}) == len(models)
    assert compare(models[0], models[1]).verdict == "different"
    assert compare(models[3], models[4]).verdict == "different"


@pytest.mark.parametrize("name", REGULAR)
def test_ties_are_broken_the_same_way_in_any_order(name):
    graph_def = sharing_pattern(REGULAR[name])
    prints = {fingerprint(analysed_graph_def(scrambled(graph_def, seed))) for seed in range(6)}
    assert len(prints) == 1


def test_a_spent_budget_is_undecided_and_never_a_guess(monkeypatch):
    monkeypatch.setattr(ordering, "_SPARE_VISITS", 0)
    monkeypatch.setattr(ordering, "_VISITS_PER_NODE", 1)
    a, b = (analysed_graph_def(sharing_pattern(edges)) for edges in (PRISM, UTILITY))
    comparison = compare(a, b)
    assert comparison.verdict == "undecided"
    assert "budget" in headline(comparison)
    assert fingerprint(a) != fingerprint(b)


def test_a_long_chain_of_symmetric_blocks_stays_within_the_budget(monkeypatch):
    monkeypatch.setattr(ordering, "_SPARE_VISITS", 0)
    monkeypatch.setattr(ordering, "_VISITS_PER_NODE", 15)

    def build():
        x = placeholder(2)
        for block in range(25):
            x = dense(x, 2, f"left{block}") + dense(x, 2, f"right{block}")

    graph_def = graph_def_of(build)
    a, b = analysed_graph_def(graph_def), analysed_graph_def(scrambled(graph_def, 0))
    assert fingerprint(a) == fingerprint(b)
    assert not canonical(a).ordering.exhausted


def test_symmetric_layers_are_paired_by_name():
    def branches(seed):
        def build():
            x, names = placeholder(2), list("abcd")
            random.Random(seed).shuffle(names)
            tf.add_n([dense(x, 2, name) for name in names])

        return analysed(build)

    assert compare(branches(0), branches(1)).renames == ()
