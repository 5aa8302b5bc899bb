"""Where something lies in a model, by the layers and inputs that its author named."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from tb_structview._compare.side import Side
from tb_structview._names import without_numbers
from tb_structview._ops import ACTIVATIONS, OpKind

# In nodes. Past a whole transformer block a layer no longer says where an op is.
_LANDMARK_DISTANCE = 100
_MAX_PLACES = 200  # Each costs a walk. The deepest models have about half as many blocks.


class OpName(NamedTuple):
    kind: OpKind
    word: str
    identity: str = ""
    name: str = ""  # Of an input or a variable.
    is_read: bool = False  # It is the reading of the variable that is meant, not the variable.


class Place(NamedTuple):
    """ "conv1", "after conv1", "MaxPool after conv1", "in block add"."""

    side: Side
    relation: Literal["", "after", "before", "in", "in block"] = ""
    path: tuple[str, ...] = ()  # Of a layer, or of a scope of layers.
    name: str = ""  # Of a scope without layers, a loop or a Loom's block.
    landmark: OpName | None = None  # An input or a variable.
    op: OpName | None = None  # What lies there.
    nodes: tuple[int, ...] = ()  # Those of the layer that are meant, if not all may be.

    @property
    def pattern(self) -> Hashable:
        """Equal for the same place in each of several numbered blocks."""
        path = tuple(map(without_numbers, self.path))
        return self.relation, path, without_numbers(self.name), self.landmark, self.op


def op_name(side: Side, node: int) -> OpName:
    graph, op, spec = side.analysis.graph, side.form.ops[node], side.op_spec(node)
    if node in side.form.inputs:
        return OpName(OpKind.INPUT, "", name="" if op in graph.weavers else side.name(node))
    if side.is_weight(node):
        return OpName(OpKind.VARIABLE, "", name=side.path_name(tuple(side.name(node).split("/"))))
    word = graph.dialect.activation(graph, op) if spec.kind in ACTIVATIONS else spec.word
    return OpName(spec.kind, word or "linear", spec.identity)


def scope_places(side: Side, layers: Iterable[int]) -> list[Place]:
    return [Place(side, path=path) for path in side.scopes_covering(layers)]


def landmark(side: Side, node: int) -> Place | None:
    """The layer, input or variable that the node is."""
    if node in side.layer_of:
        return Place(side, path=side.layer(side.layer_of[node]).path, nodes=(node,))
    is_named = node in side.form.inputs or side.is_weight(node)
    return Place(side, landmark=op_name(side, node)) if is_named else None


def position(side: Side, nodes: Sequence[int]) -> Place:
    """Where some ops lie: after the last of the layers that feed them, if there is one."""
    own, every_layer = set(nodes), range(len(side.analysis.layers))
    sources = [at for node in nodes for _, at in side.form.operands[node] if at not in own]
    reach = 2 * len(nodes) + len(sources) + _LANDMARK_DISTANCE
    above = [at for at in islice(side.upstream(sources, every_layer), reach) if at not in own]
    feeders = [at for at in above if at in side.layer_of and not side.is_weight(at)]
    if not feeders and not side.analysis.looms:
        feeders = [at for at in above if at in side.form.inputs]
    if feeders and (place := landmark(side, max(feeders))):
        return place._replace(relation="after")
    for node in islice(side.downstream(nodes), reach):
        if node not in own and node in side.layer_of and (place := landmark(side, node)):
            return place._replace(relation="before")
    return Place(side, "in", name="".join(side.name(nodes[0]).split("/")[-2:-1]))


def positions(side: Side, nodes: Sequence[int]) -> list[Place]:
    """Ops in each of many blocks are one edit if they share a mask. Then each block is named."""
    own = set(nodes)
    users = side.form.users
    joins = [n for n in nodes if not users[n] or any(at not in own for _, at in users[n])]
    places = {
        p.path[:-1] or p.path: p
        for node in joins[:_MAX_PLACES]
        if (p := position(side, [node])).path
    }
    after = [place for place in places.values() if place.relation == "after"]
    are_blocks = len(after) > 2 or (len(after) == 2 and after[0].pattern == after[1].pattern)
    return after if are_blocks else [position(side, nodes)]


def value_place(side: Side, node: int) -> Place:
    """What gives a value: "conv1", "input x", "MaxPool after conv1"."""
    return landmark(side, node) or position(side, [node])._replace(op=op_name(side, node))


def loom_block_name(side: Side, nodes: Iterable[int]) -> str:
    """Of the block that holds one of the nodes, or empty."""
    ops = {side.form.ops[node] for node in nodes}
    blocks = (block for loom in side.analysis.looms for depth in loom.depths for block in depth)
    return next((block.name for block in blocks if not ops.isdisjoint(block.ops)), "")
