"""Compares all that lies outside the two models: loss, training, input and the rest."""
