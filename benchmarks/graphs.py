"""Large training graphs, made with TensorFlow and then kept in build/benchmarks."""

from pathlib import Path

from tensorboard.compat.proto.graph_pb2 import GraphDef

from tb_structview._sources import read_source

FOLDER = Path(__file__).resolve().parents[1] / "build" / "benchmarks"
WIDTH = 64
# The ops of one step, with its gradients, Adam's updates and the initializers.
TRAINED = {"stacked": 145, "unrolled": 67}


def read_graph_def(source: Path) -> GraphDef:
    content = read_source(source).content
    return getattr(content, "graph_def", content)


def training_graph(kind: str, ops: int, edited: bool = False) -> Path:
    """Residual blocks, or a gated cell unrolled. The edit changes the middle activation."""
    path = FOLDER / f"{kind}-{ops}{'-edited' if edited else ''}.pb"
    if not path.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        steps = max(3, ops // TRAINED[kind])
        path.write_bytes(_edit(training_graph(kind, ops)) if edited else _build(kind, steps))
    return path


def _edit(source: Path) -> bytes:
    """In place, since TensorFlow takes minutes to build the graph again."""
    graph = read_graph_def(source)
    activations = [node.name for node in graph.node if node.op == "Relu"]
    middle = activations[len(activations) // 2]
    for node in graph.node:
        if node.name == middle or (node.op == "ReluGrad" and middle in node.input):
            node.op = node.op.replace("Relu", "Elu")
    return graph.SerializeToString()


def _build(kind: str, steps: int) -> bytes:
    import tensorflow.compat.v1 as tf

    def project(values, scope):
        with tf.variable_scope(scope, reuse=tf.AUTO_REUSE):
            product = values @ tf.get_variable("weights", [WIDTH, WIDTH])
            return product + tf.get_variable("offset", [WIDTH])

    def stacked(stream, step):
        hidden = tf.nn.relu(project(stream, f"block{step}/in"))
        return stream + project(hidden, f"block{step}/out")

    def unrolled(state, step):
        with tf.name_scope(f"step{step}"):
            gate = tf.sigmoid(project(state, "cell/gate"))
            return gate * state + (1 - gate) * tf.nn.relu(project(state, "cell/candidate"))

    with tf.Graph().as_default() as graph:
        value = tf.placeholder(tf.float32, [32, WIDTH], "features")
        for step in range(steps):
            value = (stacked if kind == "stacked" else unrolled)(value, step)
        target = tf.placeholder(tf.float32, [32, WIDTH], "target")
        tf.train.AdamOptimizer().minimize(tf.losses.mean_squared_error(target, value))
    return graph.as_graph_def(add_shapes=True).SerializeToString()
