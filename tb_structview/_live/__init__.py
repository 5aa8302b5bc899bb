"""Graphs of objects in the running program. Only this package imports TensorFlow."""

from .event_files import log_graph
from .payloads import payload_of

__all__ = ["log_graph", "payload_of"]
