"""Says what each edit is, as its author would see it, and where it lies."""
