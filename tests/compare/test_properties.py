"""What must hold for any model, tried on seeded random ones."""

import numpy as np
import pytest
import tensorflow as tf

from tb_structview._compare.canonical.fingerprint import fingerprint
from tb_structview._compare.modes import compare
from tests.analysis.building import analysed_graph_def, train, v1
from tests.compare import programs
from tests.compare.programs import graph_def_of, random_program, write

SEEDS = range(8)
MIRRORED_KINDS = {"added": "removed", "removed": "added"}


def model_changes(comparison):
    return [change for change in comparison.changes if change.part == "model"]


@pytest.fixture(scope="module", params=SEEDS)
def seed(request):
    return request.param


@pytest.fixture(scope="module")
def graph_def(seed):
    return graph_def_of(lambda: write(random_program(seed)))


def test_order_and_names_never_change_a_fingerprint(graph_def):
    original = analysed_graph_def(graph_def)
    for attempt in range(4):
        disguised = analysed_graph_def(programs.scrambled(graph_def, attempt))
        assert fingerprint(disguised) == fingerprint(original)
        assert compare(original, disguised).verdict == "same-model"


def test_node_order_alone_leaves_graphs_identical(graph_def):
    shuffled = analysed_graph_def(programs.shuffled(graph_def, 0))
    assert compare(analysed_graph_def(graph_def), shuffled).verdict == "identical"


def test_training_batch_size_and_commuted_operands_keep_the_model(seed, graph_def):
    program = random_program(seed)
    other = graph_def_of(lambda: train(write(program, prefix="net/l", flip=True, batch=5)))
    assert fingerprint(analysed_graph_def(other)) == fingerprint(analysed_graph_def(graph_def))


def test_a_mutation_of_any_one_op_is_found_and_located(graph_def):
    original = analysed_graph_def(graph_def)
    tried = 0
    for op in original.model.ops:
        name = original.graph.names[op]
        mutant = programs.mutated(graph_def, name)
        if mutant is None:
            continue
        tried += 1
        edited = analysed_graph_def(programs.shuffled(mutant, op))
        assert fingerprint(edited) != fingerprint(original), name
        comparison = compare(original, edited)
        assert comparison.verdict == "different", name
        [change] = model_changes(comparison)
        is_constant = original.flow.types[op] == "Const"
        assert set(change.ops_a) & set(original.flow.consumers[op] if is_constant else [op]), name
    assert tried >= 4


def test_a_comparison_mirrors_its_reverse(seed, graph_def):
    program = random_program(seed)
    others = [program[:3] + program[4:], program + program[-2:], random_program(seed + 100)]
    a = analysed_graph_def(graph_def)
    for other in others:
        b = analysed_graph_def(graph_def_of(lambda other=other: write(other)))
        forward, backward = compare(a, b), compare(b, a)
        assert forward.verdict == backward.verdict
        assert forward.op_pairs == {x: y for y, x in backward.op_pairs.items()}
        assert forward.layer_pairs == {x: y for y, x in backward.layer_pairs.items()}
        assert sorted((c.kind, c.ops_a, c.ops_b) for c in model_changes(forward)) == sorted(
            (MIRRORED_KINDS.get(c.kind, c.kind), c.ops_b, c.ops_a) for c in model_changes(backward)
        )


def run(graph_def, weights, x):
    """TensorFlow's own result, with the weights fed in place of their reads."""
    with tf.Graph().as_default() as graph, v1.Session() as session:
        tf.import_graph_def(graph_def, name="")
        for name, value in weights.items():
            assign = graph.get_operation_by_name(f"{name}/Assign")
            session.run(assign, {assign.inputs[1]: value})
        return session.run("result:0", {"x:0": x})


def test_tensorflow_agrees_with_every_verdict_of_same(seed, graph_def):
    program, numbers = random_program(seed), np.random.default_rng(seed)
    a = analysed_graph_def(graph_def)
    weights = [numbers.normal(size=variable.shape) for variable in a.variables]
    x = numbers.normal(size=(3, programs.WIDTH))
    expected = run(graph_def, {v.name: w for v, w in zip(a.variables, weights, strict=True)}, x)
    binary = [n.name for n in graph_def.node if n.op in ("AddV2", "Add", "Mul", "Sub", "Maximum")]
    candidates = [
        graph_def_of(lambda: write(program, prefix="other", flip=True)),
        *(programs.swapped(graph_def, name) for name in binary[-3:]),
    ]
    judged = 0
    for candidate in candidates:
        b = analysed_graph_def(candidate)
        comparison = compare(a, b)
        if comparison.verdict != "different":
            copies = {b.variables[y].name: weights[x] for x, y in comparison.variable_pairs.items()}
            np.testing.assert_allclose(run(candidate, copies, x), expected, rtol=1e-4, atol=1e-5)
            judged += 1
    assert judged
