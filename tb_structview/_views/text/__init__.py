"""What the commands print. `tables.py` escapes all that comes from a graph."""
