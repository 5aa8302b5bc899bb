"""A sweep as one table: a row for each model and setting, with its edit and its result."""
