"""Finds the edits that only follow from another, as a layer's input follows the layer before."""
