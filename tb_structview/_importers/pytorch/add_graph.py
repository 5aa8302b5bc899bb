"""Imports the graph that `SummaryWriter.add_graph` logs."""

from tb_structview._errors import GraphError
from tb_structview._graph import OpGraph
from tb_structview._importers.pytorch.lowering import lower
from tb_structview._importers.pytorch.nodes import read_nodes
from tb_structview._limits import MAX_OPS
from tb_structview._sources.payload import Payload


def import_pytorch(payload: Payload) -> OpGraph:
    if len(payload.content.node) > MAX_OPS:
        raise GraphError(f"{payload.origin}: the graph has more than {MAX_OPS:,} ops")
    return lower(read_nodes(payload.content, payload.origin), payload.origin)
