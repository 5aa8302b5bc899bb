"""What looks like training, a loss or an initializer is the model's unless its wiring says not."""

import pytest
import tensorflow as tf

import tb_structview as sv
from tb_structview._analysis import analyse
from tb_structview._compare.canonical.fingerprint import fingerprint
from tb_structview._compare.modes import compare
from tests.analysis.building import analysed, dense, placeholder, train, v1


def model_changes(comparison):
    return [change.message for change in comparison.changes if change.part == "model"]


def assert_edit_is_seen(load, before, after):
    a, b = load(before), load(after)
    assert sv.diff(a, b).verdict == "different"
    assert a.fingerprint != b.fingerprint
    assert sv.diff(a, load(before)).same_model


def graph_of(build):
    def load(value):
        with tf.Graph().as_default() as graph:
            build(value)
        return sv.load(graph)

    return load


def served(tmp_path, function, *shapes):
    """`function(module, value, *inputs)` as a SavedModel's signature."""

    def load(value):
        module = tf.Module()
        module.w = tf.Variable(tf.ones([4, 4]))
        module.state = tf.Variable(tf.zeros([4]), trainable=False)
        module.count = tf.Variable(0, trainable=False)
        traced = tf.function(lambda *inputs: function(module, value, *inputs), autograph=False)
        signature = traced.get_concrete_function(*map(tf.TensorSpec, shapes or [[2, 4]]))
        tf.saved_model.save(module, tmp_path / str(value), signature)
        return sv.load(tmp_path / str(value))

    return load


def log_likelihood(m, k, x):
    losses = tf.nn.softmax_cross_entropy_with_logits(x, x @ m.w)
    return k * tf.reduce_sum(losses)


def adversarial_example(m, k, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        loss = tf.nn.softmax_cross_entropy_with_logits(tf.ones_like(x), x @ m.w)
    return x + k * tf.sign(tape.gradient(loss, x))


def counter(m, k, x):
    y = x @ m.w + tf.cast(m.count, tf.float32)
    m.count.assign_add(k)
    return y


def pooled_cache(m, k, x):
    h = x @ m.w + m.state
    m.state.assign(k * tf.reduce_mean(h, 0))
    return h


def running_variance(m, k, x):
    y = (x * tf.math.rsqrt(m.state + 1)) @ m.w
    m.state.assign(m.state / k + tf.reduce_mean(x * x, 0))
    return y


def conditional_write(m, k, x):
    h = x @ m.w + m.state

    def keep():
        m.state.assign(h[0])
        return 0

    tf.cond(tf.reduce_max(x) > k, keep, lambda: 0)
    return h


def read_around_write(m, k, x):
    h = x @ m.w
    write, read = tf.function(lambda: m.state.assign(h[0])), tf.function(lambda: m.state + 0)
    if k == 1:
        write()
    state = read()
    if k == 2:
        write()
    return h + state


def mapped_dataset(m, k, x):
    rows = tf.data.Dataset.from_tensor_slices(x).map(lambda row: row * k).batch(2)
    return rows.get_single_element() @ m.w


def iterated_dataset(m, k, x):
    return next(iter(tf.data.Dataset.from_tensors(x @ m.w).map(lambda row: row * k)))


def label_table(m, k, x):
    if not hasattr(m, "table"):
        with tf.init_scope():
            pairs = tf.lookup.KeyValueTensorInitializer(tf.constant([0, 1], tf.int64), [k, 7])
            m.table = tf.lookup.StaticHashTable(pairs, -1)
    return m.table.lookup(tf.argmax(x @ m.w, 1))


@pytest.mark.parametrize(
    "function",
    [
        log_likelihood,
        adversarial_example,
        counter,
        pooled_cache,
        running_variance,
        conditional_write,
        read_around_write,
        mapped_dataset,
        iterated_dataset,
        label_table,
    ],
)
def test_a_signature_is_the_model_with_all_that_it_does(tmp_path, function):
    assert_edit_is_seen(served(tmp_path, function), 1, 2)


def trained_force(k):
    x = placeholder(4)
    train(k * tf.gradients(dense(dense(x, 5, "fc", tf.tanh), 1, "energy"), x)[0])


def scope_called_gradients(k):
    h = dense(placeholder(4), 6, "stem")
    with tf.name_scope("gradients"):
        edges = tf.subtract(h[:, 1:], h[:, :-1], name="x_grad")
    v1.train.AdamOptimizer().minimize(tf.reduce_mean(tf.square(dense(edges, 2 + k, "head"))))


def vocabulary(k):
    table = tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(["a", "b"], [0, k]), 0)
    ids = table.lookup(placeholder(dtype=tf.string))
    train(tf.gather(v1.get_variable("embedding", [3, 4]), ids))


def unbatched_waveform(k):
    waveform = v1.placeholder(tf.float32, [16 * k]) / 2
    tf.nn.conv1d(waveform[None, :, None], v1.get_variable("kernel", [3, 1, 2]), 1, "SAME")


@pytest.mark.parametrize(
    "build", [trained_force, scope_called_gradients, vocabulary, unbatched_waveform]
)
def test_an_edit_near_training_is_seen(build):
    assert_edit_is_seen(graph_of(build), 1, 2)


def test_a_fingerprint_of_the_first_release_is_checked_on_what_it_covered():
    first, edited = graph_of(vocabulary)(1), graph_of(vocabulary)(2)
    stored = fingerprint(analyse(first._analysis.graph, first_release=True))
    assert stored != first.fingerprint
    for model in (first, edited):
        found = sv.diff(stored, model).to_dict()
        assert found["verdict"] == "same-model"
        assert "earlier release" in found["unseen"][0]["message"]
        assert sv.diff(stored, model, strict=True).verdict == "undecided"
    assert sv.diff(stored, graph_of(trained_force)(1)).verdict == "different"


def network():
    return dense(dense(placeholder(4), 8, "hidden", tf.nn.relu), 3, "out")


def gradient_penalty():
    x = placeholder(4)
    y = dense(dense(x, 8, "hidden", tf.nn.relu), 3, "out")
    error = tf.reduce_mean(tf.square(y - placeholder(3, name="target")))
    penalty = tf.reduce_mean(tf.square(tf.norm(tf.gradients(y, x)[0], axis=1) - 1))
    v1.train.AdamOptimizer().minimize(error + penalty)


def asserted():
    y = network()
    with tf.control_dependencies([tf.debugging.assert_less(y, 1e9)]):
        tf.identity(y)


def with_target_update():
    train(network())
    for variable in v1.trainable_variables():
        variable.assign(tf.clip_by_value(variable, -1, 1))


def with_weight_loader():
    network()
    for variable in v1.trainable_variables():
        variable.assign(v1.placeholder(tf.float32, variable.shape))


@pytest.mark.parametrize(
    "build", [gradient_penalty, asserted, with_target_update, with_weight_loader]
)
def test_what_wiring_proves_to_be_no_prediction_stays_outside(build):
    assert fingerprint(analysed(build)) == fingerprint(analysed(network))


def trained_after_named_output(ending):
    def build():
        train(ending(tf.identity(network(), "logits")))

    return analysed(build)


def test_a_named_output_says_where_a_trained_model_ends():
    inference = analysed(network)
    assert compare(inference, trained_after_named_output(lambda y: y / 4)).verdict == "same-model"
    assert compare(inference, trained_after_named_output(tf.tanh)).verdict == "different"
    edited = (
        trained_after_named_output(lambda y: y / 4),
        trained_after_named_output(lambda y: y / 5),
    )
    assert compare(*edited).verdict == "different"


@pytest.mark.parametrize("probabilities", [True, False])
def test_an_estimators_train_and_eval_graphs_are_one_model(probabilities):
    def build(mode):
        logits, labels = network(), placeholder(name="labels", dtype=tf.int64)
        classes = tf.argmax(logits, 1)
        if probabilities:
            tf.nn.softmax(logits)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
        if mode == "train":
            v1.train.AdamOptimizer().minimize(loss)
        else:
            v1.metrics.accuracy(labels, classes)

    trained, evaluated = (analysed(lambda mode=mode: build(mode)) for mode in ("train", "eval"))
    assert compare(trained, evaluated).verdict == "same-model"


def normalized_by_hand(decay):
    mean, variance = tf.nn.moments(hidden := dense(placeholder(4), 4, "hidden"), [0])
    averages = tf.train.ExponentialMovingAverage(decay)

    def of_batch():
        with tf.control_dependencies([averages.apply([mean, variance])]):
            return tf.identity(mean), tf.identity(variance)

    moments = tf.cond(
        v1.placeholder(tf.bool, []),
        of_batch,
        lambda: (averages.average(mean), averages.average(variance)),
    )
    dense(tf.nn.batch_normalization(hidden, *moments, None, None, 1e-3), 3, "out")


def test_a_moving_average_is_trainings():
    slow, fast = (analysed(lambda d=decay: normalized_by_hand(d)) for decay in (0.99, 0.9))
    assert fingerprint(slow) == fingerprint(fast)


def test_spectral_normalization_is_one_model_trained_or_not():
    def build():
        kernel = v1.get_variable("kernel", [4, 4])
        estimate = v1.get_variable("u", [1, 4], trainable=False)
        with tf.control_dependencies([estimate.assign(tf.nn.l2_normalize(estimate @ kernel))]):
            return placeholder(4) @ (kernel / tf.norm(estimate))

    assert fingerprint(analysed(build)) == fingerprint(analysed(lambda: train(build())))


def test_an_alarm_is_no_metric():
    def load(threshold):
        kernel = tf.Variable(tf.ones([4, 4]))
        alarm = tf.function(lambda x: tf.reduce_mean(tf.square(x @ kernel - x)) > threshold)
        return sv.load(alarm.get_concrete_function(tf.TensorSpec([2, 4])))

    assert_edit_is_seen(load, 0.1, 0.2)


def test_a_declared_output_without_weights_is_the_models():
    def load(reduce):
        kernel = tf.Variable(tf.ones([4, 1]))

        def step(x, y):
            return x @ kernel, reduce(x, 1), tf.reduce_mean(tf.square(x @ kernel - y))

        specs = tf.TensorSpec([None, 4]), tf.TensorSpec([None, 1])
        return sv.load(tf.function(step).get_concrete_function(*specs))

    assert_edit_is_seen(load, tf.reduce_mean, tf.reduce_max)


def test_weights_that_feed_a_queue_cannot_differ_in_the_same_model():
    def build(width):
        queue = v1.FIFOQueue(4, tf.float32, [[4]])
        table = v1.get_variable("table", [width, 4])
        queue.enqueue(tf.reduce_sum(table, 0))
        dense(queue.dequeue_many(2), 3, "out")

    found = compare(analysed(lambda: build(5)), analysed(lambda: build(6)))
    assert found.verdict == "different"
    assert "table 5×4 → table 6×4" in model_changes(found)[0]


def at_batch(batch, k=3):
    def build():
        x = v1.placeholder(tf.float32, [batch, 2, 3])
        flat = tf.reshape(x, [batch or tf.shape(x)[0], 6]) - tf.fill([1, 6], 0.5)
        tf.math.top_k(dense(flat, 40, "out"), k)

    return analysed(build)


@pytest.mark.parametrize("batches", [(1, 8), (8, None), (None, 1)])
def test_marks_of_the_batch_size_are_no_edit(batches):
    assert compare(*map(at_batch, batches)).verdict == "same-model"


def test_a_setting_that_doubles_with_the_batch_is_an_edit():
    assert compare(at_batch(8, k=8), at_batch(16, k=16)).verdict == "different"


def test_what_the_files_lack_is_named_and_strict_acts_on_it():
    def load(rows):
        table = tf.Variable(tf.ones([rows, 4]))

        def embed(ids):
            with tf.name_scope("words"):
                return tf.gather(table, ids)

        traced = tf.function(embed).get_concrete_function(tf.TensorSpec([None], tf.int32))
        return traced.graph.as_graph_def(add_shapes=True)

    found = sv.diff(load(10), load(20))
    assert found.same_model
    assert "as far as the files tell" in str(found).splitlines()[0]
    assert [gap["layers"] for gap in found.to_dict()["unseen"]] == [["words"]]
    with pytest.raises(AssertionError, match="Undecided"):
        sv.assert_same_model(load(10), load(20), strict=True)
    whole = graph_of(trained_force)(1)
    assert sv.diff(whole, whole, strict=True).verdict == "identical"
