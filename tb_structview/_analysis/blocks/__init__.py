"""Finds, by their wiring, the groups of layers that an author names as one thing."""
