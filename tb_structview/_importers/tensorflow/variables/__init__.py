"""Finds a TensorFlow graph's variables and gives them readable names."""
