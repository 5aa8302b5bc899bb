"""Large graphs for the benchmarks, kept in build/benchmarks once they are made."""

from pathlib import Path

from tensorboard.compat.proto.graph_pb2 import GraphDef

from tb_structview._sources import read_source

FOLDER = Path(__file__).resolve().parents[1] / "build" / "benchmarks"
WIDTH = 64
# With its gradients, Adam's updates and the initializers.
OPS_PER_BLOCK = 125


def read_graph_def(source: Path) -> GraphDef:
    content = read_source(source).content
    return getattr(content, "graph_def", content)


def residual_stack(ops: int, edited: bool = False) -> Path:
    """A training graph of about this size. The edit changes the middle block's activation."""
    path = FOLDER / f"residual-{ops}{'-edited' if edited else ''}.pb"
    if not path.exists():
        blocks = max(3, ops // OPS_PER_BLOCK)
        FOLDER.mkdir(parents=True, exist_ok=True)
        path.write_bytes(_build(blocks, blocks // 2 if edited else None))
    return path


def _build(blocks: int, edited_block: int | None) -> bytes:
    import tensorflow.compat.v1 as tf

    def project(values, scope):
        with tf.variable_scope(scope):
            product = values @ tf.get_variable("weights", [WIDTH, WIDTH])
            return product + tf.get_variable("offset", [WIDTH])

    with tf.Graph().as_default() as graph:
        stream = tf.placeholder(tf.float32, [32, WIDTH], "features")
        for block in range(blocks):
            bend = tf.nn.elu if block == edited_block else tf.nn.relu
            stream += project(bend(project(stream, f"block{block}/in")), f"block{block}/out")
        target = tf.placeholder(tf.float32, [32, WIDTH], "target")
        tf.train.AdamOptimizer().minimize(tf.losses.mean_squared_error(target, stream))
    return graph.as_graph_def(add_shapes=True).SerializeToString()
