"""Imports PyTorch graphs: `add_graph` files, recordings of live models, and `.pt2` archives."""
