"""Finds the model in an op graph."""
