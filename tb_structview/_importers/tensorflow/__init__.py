"""Imports TensorFlow's graphs, without TensorFlow."""
