"""Turns analyses and comparisons into what people see: documents to draw, and text."""

from tb_structview._views.graph_documents import GraphDocuments

__all__ = ["GraphDocuments"]
