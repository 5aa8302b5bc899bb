"""Random small models with loops, conds and shared weights, and ways to disguise or edit them."""

import random
from dataclasses import dataclass

import tensorflow as tf

from tests.analysis.building import dense

v1 = tf.compat.v1
WIDTH = 4
UNARY = {"relu": tf.nn.relu, "tanh": tf.tanh, "sigmoid": tf.sigmoid, "elu": tf.nn.elu}
BINARY = {"add": tf.add, "mul": tf.multiply, "max": tf.maximum, "sub": tf.subtract}
KINDS = ["dense"] * 3 + ["scale", "loop", "cond", *UNARY, *BINARY]


@dataclass(frozen=True)
class Step:
    """Makes a value from the last one and, for some kinds, an earlier one."""

    kind: str
    earlier: int
    layer: int
    number: int


def random_program(seed, length=9):
    chance = random.Random(seed)
    kinds = ["dense", *chance.choices(KINDS, k=length), "dense"]
    return [
        Step(kind, chance.randrange(place + 1), chance.randrange(4), chance.randrange(2, 5))
        for place, kind in enumerate(kinds)
    ]


def write(program, *, prefix="layer", flip=False, batch=None):
    """`flip` writes the operands of each commutative op the other way round."""
    values = [v1.placeholder(tf.float32, [batch, WIDTH], name="x")]
    for step in program:
        values.append(_value(step, values[-1], values[step.earlier % len(values)], prefix, flip))
    return tf.identity(values[-1], name="result")


def _value(step, last, earlier, prefix, flip):
    def layer(x, offset=0):
        return dense(x, WIDTH, f"{prefix}{step.layer + offset}")

    if step.kind == "dense":
        return layer(last)
    if step.kind == "scale":
        return last * float(step.number)
    if step.kind in UNARY:
        return UNARY[step.kind](last)
    if step.kind in BINARY:
        operands = (earlier, last) if flip and step.kind != "sub" else (last, earlier)
        return BINARY[step.kind](*operands)
    # A variable cannot be made inside control flow of both versions, so it is made here.
    with v1.variable_scope(f"{prefix}{step.layer}", reuse=v1.AUTO_REUSE):
        v1.get_variable("kernel", [WIDTH, WIDTH])
        v1.get_variable("bias", [WIDTH])
    if step.kind == "cond":
        positive = tf.reduce_sum(earlier) > float(step.number)
        return tf.cond(positive, lambda: layer(last), lambda: tf.tanh(last))
    return tf.while_loop(
        lambda i, _: i < step.number,
        lambda i, h: (i + 1, tf.tanh(layer(h) + earlier)),
        [0, last],
    )[1]


def graph_def_of(build, control_flow_v2=False):
    was_v2 = v1.control_flow_v2_enabled()
    (v1.enable_control_flow_v2 if control_flow_v2 else v1.disable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            build()
        return graph.as_graph_def(add_shapes=True)
    finally:
        (v1.enable_control_flow_v2 if was_v2 else v1.disable_control_flow_v2)()


def copied(graph_def):
    return type(graph_def).FromString(graph_def.SerializeToString())


def shuffled(graph_def, seed):
    result = copied(graph_def)
    nodes = list(graph_def.node)
    random.Random(seed).shuffle(nodes)
    del result.node[:]
    result.node.extend(nodes)
    return result


def renamed(graph_def, rename):
    result = copied(graph_def)
    for node in result.node:
        node.name = rename(node.name)
        for place, source in enumerate(node.input):
            name, colon, port = source.lstrip("^").partition(":")
            node.input[place] = "^" * source.startswith("^") + rename(name) + colon + port
    return result


def scrambled(graph_def, seed):
    """In another order, under names that say nothing."""
    result = shuffled(graph_def, seed)
    names = {node.name: f"n{place}" for place, node in enumerate(result.node)}
    return renamed(result, names.__getitem__)


OTHER_TYPE = {
    "Relu": "Elu",
    "Elu": "Relu",
    "Tanh": "Sigmoid",
    "Sigmoid": "Tanh",
    "AddV2": "Sub",
    "Add": "Sub",
    "Mul": "Maximum",
    "Maximum": "Minimum",
    "Sub": "Mul",
    "Less": "LessEqual",
    "Greater": "Less",
    "Sum": "Max",
    "BiasAdd": "Mul",
}


def mutated(graph_def, name):
    """The graph with that one op edited, or None if it is of a kind that is not edited here."""
    result = copied(graph_def)
    node = next(node for node in result.node if node.name == name)
    if node.op in OTHER_TYPE:
        node.op = OTHER_TYPE[node.op]
        node.attr.pop("data_format", None)
    elif node.op == "MatMul":
        node.attr["transpose_b"].b = True
    elif node.op == "Const":
        value = tf.make_ndarray(node.attr["value"].tensor)
        node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value + value.dtype.type(1)))
    else:
        return None
    return result


def swapped(graph_def, name):
    result = copied(graph_def)
    node = next(node for node in result.node if node.name == name)
    node.input[0], node.input[1] = node.input[1], node.input[0]
    return result
