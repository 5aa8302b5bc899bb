"""Divides a model into pieces, the ops that are never drawn apart, and links them."""
