"""Turns analyses and comparisons into what people see: documents to draw, and text."""
