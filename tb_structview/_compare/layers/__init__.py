"""Compares two models as layers, whatever their frameworks, layouts and decompositions."""

from tb_structview._compare.layers.comparing import LayerComparison, compare_layers

__all__ = ["LayerComparison", "compare_layers"]
