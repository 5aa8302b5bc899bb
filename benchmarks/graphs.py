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
        steps = max(3, ops // TRAINED[kind])
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_build(kind, steps, steps // 2 if edited else None))
    return path


def _build(kind: str, steps: int, edited_step: int | None) -> bytes:
    import tensorflow.compat.v1 as tf

    def project(values, scope):
        with tf.variable_scope(scope, reuse=tf.AUTO_REUSE):
            product = values @ tf.get_variable("weights", [WIDTH, WIDTH])
            return product + tf.get_variable("offset", [WIDTH])

    def stacked(stream, step, bend):
        return stream + project(bend(project(stream, f"block{step}/in")), f"block{step}/out")

    def unrolled(state, step, bend):
        with tf.name_scope(f"step{step}"):
            gate = tf.sigmoid(project(state, "cell/gate"))
            return gate * state + (1 - gate) * bend(project(state, "cell/candidate"))

    with tf.Graph().as_default() as graph:
        value = tf.placeholder(tf.float32, [32, WIDTH], "features")
        for step in range(steps):
            bend = tf.nn.elu if step == edited_step else tf.nn.relu
            value = (stacked if kind == "stacked" else unrolled)(value, step, bend)
        target = tf.placeholder(tf.float32, [32, WIDTH], "target")
        tf.train.AdamOptimizer().minimize(tf.losses.mean_squared_error(target, value))
    return graph.as_graph_def(add_shapes=True).SerializeToString()
