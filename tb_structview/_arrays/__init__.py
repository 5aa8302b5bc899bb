"""Array operations on what is known of tensors, from which each importer builds its shape rules."""
