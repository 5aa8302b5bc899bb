"""Presents analyses and comparisons: documents for the frontend, text and JSON."""
