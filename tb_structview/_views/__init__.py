"""Turns analyses and comparisons into what people see: documents to draw, and text."""

from tb_structview._views.graph_documents import GraphDocuments
from tb_structview._views.side_by_side.document import compare_document

__all__ = ["GraphDocuments", "compare_document"]
