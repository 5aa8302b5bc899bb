"""Small TensorFlow graphs, written the way TF1 authors wrote them."""

import tensorflow as tf
from tensorboard.compat.proto import graph_pb2, meta_graph_pb2

from tb_structview._analysis import analyse
from tb_structview._importers import import_graph
from tb_structview._layer_wording import layer_text
from tb_structview._sources.payload import Format, Payload

v1 = tf.compat.v1


def analysed(build, *, collections=False, shapes=True, v1_control_flow=True, scope=None):
    was_v2 = v1.control_flow_v2_enabled()
    (v1.disable_control_flow_v2 if v1_control_flow else v1.enable_control_flow_v2)()
    try:
        with tf.Graph().as_default() as graph:
            build()
            graph_def = graph.as_graph_def(add_shapes=shapes)
            meta = v1.train.export_meta_graph(graph_def=graph_def) if collections else None
    finally:
        (v1.enable_control_flow_v2 if was_v2 else v1.disable_control_flow_v2)()
    if meta is not None:
        content = meta_graph_pb2.MetaGraphDef.FromString(meta.SerializeToString())
        return analyse(import_graph(Payload("test", Format.META_GRAPH, content)), scope)
    return analysed_graph_def(graph_def, scope)


def analysed_graph_def(graph_def, scope=None):
    content = graph_pb2.GraphDef.FromString(graph_def.SerializeToString())
    return analyse(import_graph(Payload("test", Format.GRAPH_DEF, content)), scope)


def placeholder(*shape, name="x", dtype=tf.float32):
    return v1.placeholder(dtype, [None, *shape], name=name)


def dense(x, units, name, activation=None, trainable=True):
    with v1.variable_scope(name, reuse=v1.AUTO_REUSE):
        kernel = v1.get_variable("kernel", [x.shape[-1], units], trainable=trainable)
        bias = v1.get_variable("bias", [units], trainable=trainable)
        y = tf.nn.bias_add(tf.matmul(x, kernel), bias)
        return activation(y) if activation else y


def lstm_step(x, h, c, name="lstm", activation=tf.tanh):
    i, f, g, o = tf.split(dense(tf.concat([x, h], 1), 4 * h.shape[-1], name), 4, 1)
    c = tf.sigmoid(f) * c + tf.sigmoid(i) * activation(g)
    return tf.sigmoid(o) * tf.tanh(c), c


def train(prediction, optimizer=None):
    target = placeholder(*prediction.shape[1:], name="target")
    loss = tf.reduce_mean(tf.square(prediction - target))
    (optimizer or v1.train.AdamOptimizer()).minimize(loss)
    return loss


def forms(analysis):
    return {layer.name: layer_text(layer.spec) for layer in analysis.layers}


def variable_roles(analysis):
    return {variable.name: variable.role.value for variable in analysis.variables}


def model_types(analysis):
    types = (analysis.flow.types[op] for op in analysis.model.ops)
    return sorted(kind for kind in types if kind != "Const")


def repeats(analysis):
    return sorted((len(r.steps), r.shared_weights) for r in analysis.repeats if r.chained)
