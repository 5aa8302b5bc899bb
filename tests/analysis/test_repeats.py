import random

import pytest
import tensorflow as tf

from tb_structview._layer_specs import Variant
from tb_structview._ops import OpKind
from tests.analysis.building import (
    analysed,
    analysed_graph_def,
    dense,
    lstm_step,
    placeholder,
    repeats,
    train,
    v1,
)


def unrolled(steps=8, layers=1, edited=None, shared=True, every_output=False):
    zeros = tf.zeros([2, 5])
    states, outputs = [(zeros, zeros)] * layers, []
    sequence = v1.placeholder(tf.float32, [2, steps, 3])
    for step in range(steps):
        x = sequence[:, step]
        for layer in range(layers):
            name = f"lstm_{layer}" if shared else f"lstm_{layer}_{step}"
            activation = tf.nn.relu if step == edited else tf.tanh
            states[layer] = lstm_step(x, *states[layer], name, activation)
            x = states[layer][0]
        outputs.append(dense(x, 2, "head") if every_output else x)
    return tf.stack(outputs, 1) if every_output else dense(outputs[-1], 2, "head")


def residual(blocks=6, no_skip=None, scale=lambda block: 1.0):
    x = dense(placeholder(3), 4, "stem")
    for block in range(blocks):
        hidden = dense(x, 4, f"block_{block}/up", tf.nn.relu)
        y = dense(hidden, 4, f"block_{block}/down") * scale(block)
        x = y if block == no_skip else x + y
    return dense(x, 2, "head")


def graph_network():
    x, edges = dense(placeholder(3), 4, "stem"), v1.placeholder(tf.int32, [2, None])
    for layer in range(4):
        with tf.name_scope(f"pass_{layer}"):
            x = tf.math.unsorted_segment_sum(tf.gather(x, edges[0]), tf.abs(edges[1]), 9)
        x = dense(x, 4, f"update_{layer}", tf.nn.relu)


def test_a_step_holds_what_its_own_scope_makes_from_an_input():
    analysis = analysed(graph_network)
    (repeat,) = analysis.repeats
    folded = {op for step in repeat.steps for op in step}
    assert folded.issuperset(analysis.flow.ops_of([OpKind.ABS, OpKind.SLICE]))


@pytest.mark.parametrize("every_output", [True, False])
@pytest.mark.parametrize("layers", [1, 2])
def test_unrolled_steps_fold_whole(layers, every_output):
    analysis = analysed(lambda: train(unrolled(layers=layers, every_output=every_output)))
    assert set(repeats(analysis)) == {(8, True)}
    folded = {op for repeat in analysis.repeats for step in repeat.steps for op in step}
    lstm_sites = [site for site in analysis.sites if site.spec.variant is Variant.LSTM]
    assert len(lstm_sites) == 8 * layers
    assert all(folded.issuperset(site.ops) for site in lstm_sites)


def test_a_step_that_differs_breaks_the_run():
    assert repeats(analysed(lambda: unrolled(steps=9, edited=3))) == [(3, True), (5, True)]


@pytest.mark.parametrize("edited", [0, 7])
def test_a_first_or_last_step_that_differs_is_left_out(edited):
    assert repeats(analysed(lambda: unrolled(edited=edited))) == [(7, True)]


def test_stacked_blocks_fold_by_block_not_by_layer():
    assert repeats(analysed(residual)) == [(6, False)]


@pytest.mark.parametrize(("no_skip", "runs"), [(2, [3]), (5, [5]), (0, [5])])
def test_a_block_without_its_skip_stays_visible(no_skip, runs):
    found = repeats(analysed(lambda: residual(no_skip=no_skip)))
    assert found == [(count, False) for count in runs]


def test_blocks_with_different_constants_do_not_fold():
    assert repeats(analysed(lambda: residual(scale=lambda block: 1.0 + block))) == []


def test_a_last_layer_without_the_activation_is_not_a_step():
    def build():
        x = placeholder(4)
        for index in range(5):
            x = dense(x, 4, f"dense_{index}", tf.nn.relu if index < 4 else None)

    assert repeats(analysed(build)) == [(4, False)]


def test_repeats_nest():
    def build():
        x = placeholder(4)
        for stage in range(3):
            for index in range(4):
                x = dense(x, 4, f"stage_{stage}/dense_{index}", tf.nn.relu)
            x = dense(x, 4, f"stage_{stage}/out", tf.tanh)

    outer, *inner = analysed(build).repeats
    assert [len(repeat.steps) for repeat in (outer, *inner)] == [3, 4, 4, 4]
    for repeat in inner:
        ops = {op for step in repeat.steps for op in step}
        assert any(ops <= set(step) for step in outer.steps)


def test_query_key_and_value_are_no_repeat():
    def build():
        x = placeholder(4)
        query, key, value = (dense(x, 4, name) for name in "qkv")
        return tf.nn.softmax(tf.matmul(query, key, transpose_b=True)) @ value

    assert analysed(build).repeats == ()


def test_experts_fold_side_by_side():
    def build():
        x = placeholder(4)
        tf.stack([dense(x, 4, f"expert_{index}", tf.nn.relu) for index in range(4)])

    assert [(len(r.steps), r.chained) for r in analysed(build).repeats] == [(4, False)]


def test_each_step_holds_its_loop_whole():
    def build():
        x = placeholder(4)
        for index in range(3):
            x = tf.while_loop(
                lambda step, h: step < 2,
                lambda step, h, index=index: (step + 1, dense(h, 4, f"cell_{index}", tf.tanh)),
                [0, x],
            )[1]

    analysis = analysed(build)
    (repeat,) = analysis.repeats
    regions = [{analysis.graph.region_of.get(op) for op in step} - {None} for step in repeat.steps]
    assert regions == [{0}, {1}, {2}]


@pytest.mark.parametrize("build", [residual, lambda: unrolled(layers=2, every_output=True)])
def test_node_order_does_not_matter(build):
    with tf.Graph().as_default() as graph:
        train(build())
    graph_def = graph.as_graph_def(add_shapes=True)
    expected = repeats(analysed_graph_def(graph_def))
    nodes = list(graph_def.node)
    random.Random(0).shuffle(nodes)
    assert repeats(analysed_graph_def(v1.GraphDef(node=nodes))) == expected != []


def test_gated_experts_fold_from_the_first():
    def build():
        x = placeholder(4)
        gate = dense(x, 6, "gate", tf.nn.softmax)
        experts = [dense(dense(x, 8, f"e{k}/up", tf.nn.relu), 4, f"e{k}/down") for k in range(6)]
        tf.add_n([gate[:, k : k + 1] * expert for k, expert in enumerate(experts)])

    assert [len(repeat.steps) for repeat in analysed(build).repeats] == [6]


def test_a_decoder_folds_from_its_first_block_though_the_encoder_comes_between():
    def build():
        memory, x = residual(4), dense(placeholder(5), 4, "embed")
        for block in range(3):
            query = dense(dense(x, 4, f"decoder_{block}/self", tf.tanh), 2, f"decoder_{block}/q")
            x += dense(query * dense(memory, 2, f"decoder_{block}/k"), 4, f"decoder_{block}/out")

    assert repeats(analysed(build)) == [(3, False), (4, False)]


@pytest.mark.parametrize("layers", [1, 2])
def test_each_direction_of_a_bidirectional_layer_folds_whole(layers):
    def direction(steps, name):
        h = c = placeholder(5, name="state")
        for x in steps:
            h, c = lstm_step(x, h, c, name)
            yield h

    def build():
        steps = tf.unstack(placeholder(7, 3), axis=1)
        for layer in range(layers):
            onward = list(direction(steps, f"forward_{layer}"))
            back = list(direction(steps[::-1], f"backward_{layer}"))[::-1]
            steps = [tf.concat(pair, 1) for pair in zip(onward, back, strict=True)]
        dense(tf.concat(steps, 1), 2, "head")

    assert repeats(analysed(build)) == [(7, True)] * 2 * layers


def test_a_first_step_that_reads_a_saved_state_folds_with_the_rest():
    def build():
        h = v1.get_variable("saved", [2, 5], trainable=False)
        saved = h
        for _ in range(6):
            h = tf.tanh(dense(v1.placeholder(tf.float32, [2, 3]), 5, "x") + dense(h, 5, "h"))
        saved.assign(h)

    assert repeats(analysed(build)) == [(6, True)]


def test_layers_side_by_side_do_not_fold_across_their_scopes():
    def build():
        x = placeholder(4)
        tf.stack([dense(x, 4, f"{group}/member_{k}") for group in "ab" for k in range(3)])

    assert analysed(build).repeats == ()
