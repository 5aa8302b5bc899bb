"""Imports recordings of JAX models. It needs no JAX."""
