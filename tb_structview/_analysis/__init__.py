"""Finds the model in an op graph. `passes.py` lists the passes in their order."""

from tb_structview._analysis.passes import analyse

__all__ = ["analyse"]
