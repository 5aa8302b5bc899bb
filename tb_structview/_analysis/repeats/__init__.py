"""Unrolled steps and stacked blocks."""
