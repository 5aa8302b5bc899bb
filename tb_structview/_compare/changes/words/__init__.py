"""Puts edits into words. Nothing reads these words back."""
