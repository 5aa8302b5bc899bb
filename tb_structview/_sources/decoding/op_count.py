"""Refuses a graph with too many ops before it is parsed, which would take gigabytes."""

from io import BytesIO

from tb_structview import _limits
from tb_structview._sources.decoding.wire import Span
from tb_structview._sources.faults import Unreadable
from tb_structview._sources.payload import Format

_NODE_KEY = 0x0A  # Starts each node of a GraphDef.
_GRAPH_DEF = 2  # Its field in a MetaGraphDef, and in a traced function.


def check_op_count(data: bytes, format: Format, is_text: bool) -> None:
    """Counts top-level ops. The importers count those that calls add."""
    if is_text:
        count = data.count(b"node {")
    elif data.count(_NODE_KEY) <= _limits.MAX_OPS:  # A quick upper bound, which most files meet.
        return
    else:
        whole = Span(BytesIO(data), 0, len(data))
        graph = whole if format is Format.GRAPH_DEF else whole.child(_GRAPH_DEF)
        count = _count_nodes(data, graph.start, graph.start + graph.size) if graph else 0
    if count > _limits.MAX_OPS:
        raise Unreadable(f"the graph has more than {_limits.MAX_OPS:,} ops")


def _count_nodes(data: bytes, position: int, end: int) -> int:
    """Writers put the nodes first. `Span.fields` would be ten times slower than this loop."""
    for count in range(_limits.MAX_OPS + 1):
        if position + 1 >= end or data[position] != _NODE_KEY:
            return count
        size = data[position + 1]
        position += 2
        if size >= 0x80:  # The length goes on, seven bits to a byte.
            size, shift = size & 0x7F, 7
            for byte in data[position : position + 4]:
                size |= (byte & 0x7F) << shift
                position, shift = position + 1, shift + 7
                if byte < 0x80:
                    break
        position += size
    return _limits.MAX_OPS + 1
