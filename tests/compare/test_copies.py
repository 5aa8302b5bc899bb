"""A validation copy is checked against the trained model without being asked."""

import pytest
import tensorflow as tf

import tb_structview as sv
from tests.analysis.building import dense, placeholder, train, v1


def network(activation=tf.nn.relu):
    return dense(dense(placeholder(4), 8, "hidden", activation), 3, "out")


def loaded(further, scope=None):
    with tf.Graph().as_default() as graph:
        train(network())
        further()
    return sv.load(graph, scope)


def validation(activation=tf.nn.relu):
    def build():
        with tf.name_scope("validation"):
            network(activation)

    return build


def own_weights(synced):
    def build():
        trained = v1.trainable_variables()
        with v1.variable_scope("validation"):
            network()
        for source, target in zip(trained, v1.trainable_variables("validation"), strict=True):
            if synced:
                target.assign(source)

    return build


def copy_findings(description):
    return [found for found in description["findings"] if found["kind"].startswith("copy-")]


@pytest.mark.parametrize(
    ("further", "same_model", "same_weights", "findings"),
    [
        (validation(), True, True, []),
        (validation(tf.tanh), False, True, ["copy-differs"]),
        (own_weights(synced=False), True, False, ["copy-weights"]),
        (own_weights(synced=True), True, False, []),
    ],
)
def test_a_copy_is_checked(further, same_model, same_weights, findings):
    description = loaded(further).to_dict()
    expected = {"scope": "validation", "same_model": same_model, "same_weights": same_weights}
    assert description["copies"] == [expected]
    assert [found["kind"] for found in copy_findings(description)] == findings


def test_the_finding_says_what_differs():
    (finding,) = copy_findings(loaded(validation(tf.tanh)).to_dict())
    assert "relu → tanh" in finding["message"]
    assert finding["layers"] == ["hidden"]


def test_the_root_scope_selects_the_trained_copy():
    alone = loaded(lambda: None)
    assert loaded(validation(tf.tanh), "/").fingerprint == alone.fingerprint
    assert loaded(lambda: None, "/").fingerprint == alone.fingerprint
    assert loaded(validation(), "validation").fingerprint == alone.fingerprint


def test_a_discriminators_second_pass_is_no_copy():
    def generated():
        with tf.name_scope("fake"):
            sample = dense(dense(placeholder(2), 8, "g1", tf.nn.relu), 4, "g2")
            dense(dense(sample, 8, "hidden", tf.nn.relu), 3, "out")

    assert loaded(generated).to_dict()["copies"] == []


@pytest.mark.parametrize("word", ["replica", "worker"])
def test_replicas_are_one_model_whatever_they_are_called(word):
    def build(replicas):
        initial = tf.random.normal([4, 3])
        for index in range(replicas):
            suffix = f"{word}_{index}" if index else ""
            with tf.device(f"/cpu:{index}"):
                value = tf.identity(initial) if index else initial
                kernel = v1.Variable(value, name=f"out/kernel/{suffix}".rstrip("/"))
                with tf.name_scope(suffix):
                    product = placeholder(4) @ kernel
            with tf.name_scope(f"{suffix}/" if suffix else ""):
                tf.tanh(product)  # Not placed on any device.

    graphs = []
    for replicas in (1, 2):
        with tf.Graph().as_default() as graph:
            build(replicas)
        graphs.append(sv.load(graph))
    assert graphs[0].fingerprint == graphs[1].fingerprint
    assert graphs[1].trainable_parameters == 12
