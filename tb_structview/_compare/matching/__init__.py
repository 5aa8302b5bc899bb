"""Pairs what two graphs have in common, so that what is left over is the edit."""
