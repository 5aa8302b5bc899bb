"""Reads a graph's function library and inlines its calls."""
