"""Graphs of any size, each stretched in another direction. They need no TensorFlow."""

from collections.abc import Callable
from heapq import heappop, heappush
from itertools import count
from random import Random

from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.types_pb2 import DT_FLOAT

WIDTH = 16


class Sketch:
    """Writes a GraphDef of about `ops` nodes. An edited one has another activation half way."""

    def __init__(self, ops: int, edited: bool) -> None:
        self.graph = GraphDef()
        self._ops, self._edit_pending = ops, edited
        self._variables: set[str] = set()

    def steps(self, share: float = 1):
        """Counts up until the graph has this share of its nodes."""
        for step in count():
            if len(self.graph.node) >= share * self._ops:
                return
            yield step

    def node(self, name: str, op: str, *inputs: str, shape=(-1, WIDTH)) -> str:
        node = self.graph.node.add(name=name, op=op, input=inputs)
        lengths = {"dim": [{"size": length} for length in shape]}
        node.attr["_output_shapes"].list.shape.add(**lengths)
        node.attr["T" if inputs else "dtype"].type = DT_FLOAT
        if not inputs:
            node.attr["shape"].shape.CopyFrom(node.attr["_output_shapes"].list.shape[0])
        return name

    def variable(self, name: str, *shape: int) -> str:
        if name not in self._variables:
            self._variables.add(name)
            self.node(name, "VariableV2", shape=shape)
        return name

    def linear(self, scope: str, x: str, weights: str = "") -> str:
        """`weights` is the scope of the variables, where they are shared."""
        kernel = self.variable(f"{weights or scope}/kernel", WIDTH, WIDTH)
        bias = self.variable(f"{weights or scope}/bias", WIDTH)
        product = self.node(f"{scope}/MatMul", "MatMul", x, kernel)
        return self.node(f"{scope}/BiasAdd", "BiasAdd", product, bias)

    def dense(self, scope: str, x: str, weights: str = "") -> str:
        activation = "Relu"
        if self._edit_pending and 2 * len(self.graph.node) >= self._ops:
            activation, self._edit_pending = "Elu", False
        return self.node(f"{scope}/activation", activation, self.linear(scope, x, weights))


def residual(sketch: Sketch) -> None:
    stream = sketch.node("x", "Placeholder")
    for step in sketch.steps():
        branch = sketch.linear(f"block{step}/out", sketch.dense(f"block{step}/in", stream))
        stream = sketch.node(f"block{step}/sum", "AddV2", stream, branch)


def transformer(sketch: Sketch) -> None:
    stream = sketch.node("x", "Placeholder")
    for step in sketch.steps():
        scope = f"block{step}/attention"
        query, key, value = (sketch.linear(f"{scope}/{part}", stream) for part in "qkv")
        scores = sketch.node(f"{scope}/scores", "MatMul", query, key, shape=(-1, -1))
        sketch.graph.node[-1].attr["transpose_b"].b = True
        shares = sketch.node(f"{scope}/Softmax", "Softmax", scores, shape=(-1, -1))
        mixed = sketch.linear(f"{scope}/o", sketch.node(f"{scope}/mix", "MatMul", shares, value))
        stream = sketch.node(f"block{step}/sum", "AddV2", stream, mixed)
        branch = sketch.linear(f"block{step}/down", sketch.dense(f"block{step}/up", stream))
        stream = sketch.node(f"block{step}/sum_1", "AddV2", stream, branch)


def unrolled(sketch: Sketch) -> None:
    """One cell for all steps, each with an input of its own."""
    state = sketch.node("start", "Placeholder")
    for step in sketch.steps():
        joined = sketch.node(f"t{step}/sum", "AddV2", state, sketch.node(f"x{step}", "Placeholder"))
        state = sketch.dense(f"t{step}/cell", joined, "cell")


def tree(sketch: Sketch) -> None:
    """One cell joins the leaves, in random pairs."""
    random, subtrees = Random(0), []
    for leaf in sketch.steps(1 / 5):
        heappush(subtrees, (random.random(), sketch.node(f"x{leaf}", "Placeholder")))
    for step in range(len(subtrees) - 1):
        joined = sketch.node(f"n{step}/sum", "AddV2", heappop(subtrees)[1], heappop(subtrees)[1])
        heappush(subtrees, (random.random(), sketch.dense(f"n{step}/cell", joined, "cell")))


def heads(sketch: Sketch) -> None:
    """One trunk, with thousands of outputs."""
    trunk = sketch.dense("trunk", sketch.node("x", "Placeholder"))
    for step in sketch.steps():
        sketch.dense(f"head{step}", trunk)


def copies(sketch: Sketch) -> None:
    """One small model, applied to thousands of inputs and never joined."""
    for step in sketch.steps():
        hidden = sketch.dense(f"copy{step}/in", sketch.node(f"x{step}", "Placeholder"), "in")
        sketch.linear(f"copy{step}/out", hidden, "out")


def twins(sketch: Sketch) -> None:
    """Thousands of small models, each with its own weights."""
    for step in sketch.steps():
        hidden = sketch.dense(f"model{step}/in", sketch.node(f"x{step}", "Placeholder"))
        sketch.linear(f"model{step}/out", hidden)


def caches(sketch: Sketch) -> None:
    """Each layer writes its result to a cache, which the next one waits for and reads."""
    value = sketch.node("x", "Placeholder")
    for step in sketch.steps():
        cache = sketch.variable(f"cache{step}", WIDTH)
        result = sketch.dense(f"layer{step}", value)
        write = sketch.node(f"layer{step}/write", "AssignAdd", cache, result)
        value = sketch.node(f"layer{step}/sum", "AddV2", result, cache, f"^{write}")


SHAPES: dict[str, Callable[[Sketch], None]] = {
    shape.__name__: shape
    for shape in (residual, transformer, unrolled, tree, heads, copies, twins, caches)
}


def serialized(shape: str, ops: int, edited: bool = False) -> bytes:
    sketch = Sketch(ops, edited)
    SHAPES[shape](sketch)
    return sketch.graph.SerializeToString()
