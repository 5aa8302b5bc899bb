"""A model written out without names or order, so that equal models are equal."""
