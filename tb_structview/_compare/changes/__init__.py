"""Turns two matched models into a list of changes. `listing.py` runs the steps in order.

    edits ─> readings ─> causes ─> groups ─> words

An edit is a set of nodes that differ together. A reading says what the edit is and where, as data.
Equal readings are grouped, with what follows from them, and only a group is put into words.
"""
