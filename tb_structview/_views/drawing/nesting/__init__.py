"""Nests pieces in frames: scopes, loops, conds, Looms, repeats and sections."""
