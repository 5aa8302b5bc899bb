"""The ops that a recording of a JAX model holds besides JAX's primitives, and its gaps.

Event files store these names, so none may change. docs/recordings.md lists the fused ops too.
"""

from tb_structview._ops import COMMON_TYPES, OpKind

FRAMEWORK = "JAX"
OPERANDS = "inputs"  # The argument that lists an op's tensors. All others are settings.

CONST = COMMON_TYPES[OpKind.CONST]  # Its `values`, or a `checksum` of them.
LOOP_VARIABLE = COMMON_TYPES[OpKind.LOOP_VARIABLE]
LOOP_RESULT = COMMON_TYPES[OpKind.LOOP_RESULT]
CHOICE = COMMON_TYPES[OpKind.CHOICE]
SCAN_WEIGHT = "scan_weight"  # This trip's part of a stacked variable.
SCAN_READ = "scan_read"  # (sequence, counter)
SCAN_WRITE = "scan_write"  # (results so far, counter, result)
FIRST_LENGTH = "first_length"  # Of an input. It stands for a constant that equals the batch size.
ASSIGN = "assign"  # (variable, its value for the next call)

OPAQUE_CALL = "opaque-call"  # The reason of a gap: an op calls back into Python.
