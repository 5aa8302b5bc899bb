"""Keeps a live model's other mode, training or evaluation, inside the GraphDef of the first.

It is one attribute of the first node, so that a run still holds one graph, and the Graphs tab and
the fingerprint see only the mode that was asked for.
"""

import zlib
from collections.abc import Callable
from typing import Any

from google.protobuf.message import DecodeError

from tb_structview._errors import GraphError
from tb_structview._graph import Mode, OpGraph, OtherMode
from tb_structview._limits import MAX_JSON_BYTES

_ATTRIBUTES = {mode: f"_structview_v1_{mode.value}_graph" for mode in Mode}


def attach_mode(graph_def: Any, mode: Mode, other: Any) -> None:
    """The attribute is the other GraphDef, deflated; or empty, if the two are equal."""
    data = b"" if other == graph_def else zlib.compress(other.SerializeToString(deterministic=True))
    graph_def.node[0].attr[_ATTRIBUTES[mode]].s = data


def detach_mode(
    graph_def: Any, origin: str, import_graph_def: Callable[[Any], OpGraph]
) -> tuple[Any, OtherMode | None]:
    """The GraphDef without its other mode, and that mode."""
    attributes = graph_def.node[0].attr if graph_def.node else {}
    mode = next((mode for mode in Mode if _ATTRIBUTES[mode] in attributes), None)
    if mode is None:
        return graph_def, None
    data, message_class = attributes[_ATTRIBUTES[mode]].s, type(graph_def)

    def imported() -> OpGraph:
        try:
            inflater = zlib.decompressobj()
            other = message_class.FromString(inflater.decompress(data, MAX_JSON_BYTES))
            if inflater.eof and other.node:
                return import_graph_def(other)
        except (zlib.error, DecodeError):
            pass
        raise GraphError(f"{origin}: its graph of the {mode.value} mode is damaged or too large")

    plain = message_class()
    plain.CopyFrom(graph_def)
    del plain.node[0].attr[_ATTRIBUTES[mode]]
    return plain, OtherMode(mode, imported if data else None)
