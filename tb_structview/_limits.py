"""Bounds on input, set above what real models need. docs/limits.md lists them."""

# Protobuf cannot parse a larger message.
MAX_GRAPH_BYTES = 2 * 1024**3 - 1
# Nested calls multiply, so a small file can hold more ops than memory does.
MAX_OPS = 3_000_000
# Calls in calls, loops in loops, Keras models in models.
MAX_NESTING = 100
# In a description, which goes without them past this. A transformer of 126 blocks has 33,000.
MAX_LAYER_EDGES = 500_000
# Of one gzip file, which is unpacked to a temporary file.
MAX_UNPACKED_BYTES = 16 * 1024**3
# Graphs as text pack about 50 to 1. Below the floor any ratio is allowed.
MAX_PACKING_RATIO = 200
PACKING_RATIO_FLOOR_BYTES = 256 * 1024**2
# Text takes several times its size in memory to parse.
MAX_TEXT_BYTES = 1024**3
MAX_JSON_BYTES = 128 * 1024**2
# Of an ONNX file, what remains once its weights are skipped, and the fields walked to skip them.
MAX_ONNX_GRAPH_BYTES = 512 * 1024**2
MAX_ONNX_FIELDS = 5_000_000
# For the process that lists an HDF5 file. 10,000 arrays take a few seconds.
MAX_HDF5_SECONDS = 15
MAX_HDF5_MEMORY_BYTES = 1024**3
# A file that is opened in the tab is held in TensorBoard's memory. BERT-base with weights fits.
MAX_OPENED_BYTES = 512 * 1024**2
# Of all such files together, which is enough to compare two of the largest.
MAX_HELD_BYTES = 2 * MAX_OPENED_BYTES
MAX_HELD_FILES = 32
