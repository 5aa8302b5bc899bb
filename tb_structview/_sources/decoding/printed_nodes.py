"""A short cut for graphs laid out as TensorFlow prints them.

Protobuf's text parser is pure Python and reads 2 MB a second. Most of a graph's text is the same
few attributes over and over, so each distinct one is parsed once.
"""

import re
from functools import cache
from typing import Any

from google.protobuf import text_format
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.node_def_pb2 import NodeDef

_FIRST_NODE = re.compile(r"^( *)node \{$", re.M)
_STRING = r'"([^"\\\n]*)"\n'
_INPUT = re.compile(_STRING)
_HEAD = re.compile(rf' *name: {_STRING} *op: {_STRING}((?: *input: "[^"\\\n]*"\n)*)')
_PLACEHOLDER = "the printed nodes"


def parse_printed(text: str, message: Any) -> bool:
    """Fills a GraphDef or MetaGraphDef. If it returns False, the full parser must start afresh."""
    first = _FIRST_NODE.search(text)
    if first is None or not (isinstance(message, GraphDef) or hasattr(message, "graph_def")):
        return False
    nodes = GraphDef()
    try:
        end = _parse_nodes(text, first.start(), first[1], nodes)
        rest = f'{text[: first.start()]}node {{ name: "{_PLACEHOLDER}" }}\n{text[end:]}'
        text_format.Parse(rest, message)
    except text_format.ParseError:
        return False
    graph = message if isinstance(message, GraphDef) else message.graph_def
    if [node.name for node in graph.node] != [_PLACEHOLDER]:
        return False
    del graph.node[0]
    graph.MergeFrom(nodes)
    return True


def _parse_nodes(text: str, position: int, indent: str, graph: Any) -> int:
    """Parses a run of nodes, and returns where it ends."""
    opening, closing, attribute = f"{indent}node {{\n", f"\n{indent}}}\n", f"{indent}  attr {{\n"

    @cache
    def parsed(prefix: str, fields: str) -> bytes:
        node = text_format.Parse(prefix + fields, NodeDef())
        if node.name or node.op or (prefix and node.device):
            raise text_format.ParseError("A field may be given twice.")
        data: bytes = node.SerializeToString()
        return data

    while text.startswith(opening, position) and (end := text.find(closing, position)) >= 0:
        head = _HEAD.match(text, position + len(opening), end + 1)
        if head is None:
            text_format.Parse(text[position + len(opening) : end], graph.node.add())
        else:
            node = graph.node.add(name=head[1], op=head[2], input=_INPUT.findall(head[3]))
            others, *attributes = text[head.end() : end + 1].split(attribute)
            fields = [parsed(attribute, body) for body in attributes]
            node.MergeFromString(parsed("", others) + b"".join(fields))
        position = end + len(closing)
    return position
