"""Graphs of objects in the running program. Only this package imports their frameworks."""

from tb_structview._live.event_files import log_graph
from tb_structview._live.payloads import payload_of

__all__ = ["log_graph", "payload_of"]
