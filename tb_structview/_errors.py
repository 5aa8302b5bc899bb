"""The errors that bad input causes."""


class GraphError(Exception):
    """A source cannot be read as a graph. The message names the source and the cause."""

    __module__ = "tb_structview"
