"""Fingerprints a model and says what changed between two."""
