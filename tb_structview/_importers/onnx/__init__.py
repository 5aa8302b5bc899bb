"""Imports ONNX files, and the graphs that PyTorch's `add_onnx_graph` logs."""

from tb_structview._importers.onnx.building import import_onnx

__all__ = ["import_onnx"]
