"""Decides what is drawn for a model: its boxes, how they nest, and the edges between them."""
