"""Bounds on input, set above what real models need. docs/limits.md lists them."""

# Protobuf cannot parse a larger message.
MAX_GRAPH_BYTES = 2 * 1024**3 - 1
# Nested calls multiply, so a small file can hold more ops than memory does.
MAX_OPS = 3_000_000
# Calls in calls, loops in loops, Keras models in models.
MAX_NESTING = 100
