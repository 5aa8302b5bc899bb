"""Finds the forward computation among everything else that a graph holds."""
