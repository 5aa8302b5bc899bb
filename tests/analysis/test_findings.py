import pytest
import tensorflow as tf

from tests.analysis.building import analysed, dense, placeholder, train, v1
from tests.analysis.test_repeats import graph_network, residual, unrolled


def findings(build, **options):
    return {finding.kind: set(finding.layers) for finding in analysed(build, **options).findings}


def siamese(second_name):
    rate = v1.placeholder(tf.float32, [])
    codes = [
        dense(dense(placeholder(4), 8, f"{name}/hidden") * rate, 3, f"{name}/out")
        for name in ("encoder", second_name)
    ]
    dense(codes[0] - codes[1], 1, "score")


def test_equal_towers_on_different_inputs_are_questioned():
    copies = {
        f"{tower}/{layer}" for tower in ("encoder", "encoder_1") for layer in ("hidden", "out")
    }
    assert findings(lambda: siamese("encoder_1")) == {"duplicated-weights": copies}


def test_a_shared_tower_is_not():
    assert findings(lambda: siamese("encoder")) == {}


def test_parallel_branches_are_not_even_with_a_validation_copy():
    def build():
        for x in (placeholder(4), placeholder(4)):
            dense(x, 4, "query") * dense(x, 4, "key")

    assert findings(build) == {}


def test_stacked_blocks_are_not():
    assert findings(residual) == {}


def test_layers_that_all_take_the_same_slices_are_not():
    assert findings(graph_network) == {}


def test_a_cell_for_each_step_is_questioned():
    cells = {f"lstm_0_{step}" for step in range(8)}
    assert findings(lambda: unrolled(shared=False)) == {"duplicated-weights": cells}


def test_weights_that_no_optimizer_updates():
    def build():
        train(dense(tf.stop_gradient(dense(placeholder(4), 4, "stuck")), 2, "head"))

    assert findings(build, collections=True) == {"never-updated": {"stuck"}}


def test_weights_that_nothing_reads():
    def build():
        v1.get_variable("forgotten", [3, 3])
        train(dense(placeholder(4), 2, "head"))

    (finding,) = analysed(build, collections=True).findings
    assert finding.kind == "unread-variables"
    assert "forgotten" in finding.message


def test_unshared_steps_over_a_list_of_inputs_are_questioned():
    def build():
        h = placeholder(6, name="state")
        for step in range(4):
            h = dense(tf.concat([placeholder(4), h], 1), 6, f"step_{step}", tf.tanh)

    assert findings(build) == {"duplicated-weights": {f"step_{step}" for step in range(4)}}


@pytest.mark.parametrize(("axis", "flagged"), [(1, {"tower_0", "tower_1"}), (0, set())])
def test_towers_on_parts_of_one_input_are_questioned_unless_they_share_out_the_batch(axis, flagged):
    def build():
        halves = tf.split(v1.placeholder(tf.float32, [8, 6]), 2, axis)
        codes = [dense(half, 4, f"tower_{index}") for index, half in enumerate(halves)]
        dense(tf.concat(codes, axis), 1, "score")

    assert findings(build).get("duplicated-weights", set()) == flagged


def test_a_gate_and_the_value_that_it_scales_are_no_copies():
    def build():
        gate = dense(placeholder(8, name="time"), 8, "gate", tf.sigmoid)
        dense(gate * dense(placeholder(8), 8, "value"), 2, "out")

    assert analysed(build).findings == ()


def test_groups_of_channels_are_no_steps_in_time():
    def build():
        x = tf.nn.conv2d(placeholder(8, 8, 3), v1.get_variable("stem", [1, 1, 3, 16]), 1, "SAME")
        y, *groups = tf.split(x, 4, axis=-1)
        for index, group in enumerate(groups):
            kernel = v1.get_variable(f"conv_{index}/kernel", [3, 3, 4, 4])
            y = tf.nn.conv2d(y + group, kernel, 1, "SAME")

    assert analysed(build).findings == ()
