"""A recorded forward pass, of any framework: its records, and how an event file stores them."""
