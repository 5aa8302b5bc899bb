"""Turns a parsed file into the op graph. Protobuf and every framework's habits stop here."""

from tb_structview._importers.formats import import_graph

__all__ = ["import_graph"]
