"""The ops that a recording of a PyTorch model holds besides PyTorch's own, and its gaps.

Event files store these names, so none may change.
"""

from tb_structview._importers.recorded import records

FRAMEWORK = "PyTorch"

# A tensor that is no weight: its `values`, a `checksum` of them, the `base` of a progression, or
# the `band` of a mask. If the model holds it, that variable is its `input`.
CONSTANT = "prim::Table"
UPDATED = "prim::Updated"  # Its `input`, after the `writes` to memory that the two share.
ASSIGN = "prim::Assign"  # The `value` that a `variable` holds for the next call.
TO_PYTHON = "prim::ToPython"  # `.item()`, `.tolist()`, `.numpy()` or `if`.
FROM_PYTHON = (
    "prim::FromPython"  # A tensor made in Python, just after its `inputs` were read there.
)
DISTRIBUTION = "prim::Distribution"  # Its `input`, as a parameter of a returned `family`.
PACKED = "<ScriptObject>"  # An argument in which a quantized layer hides its weights.

# The reasons of gaps. `recordings.py` puts each into words.
READS_VALUES = "reads-values"
FIXED_BATCH = records.FIXED_BATCH
DECOMPOSED = "decomposed"
CUSTOM_BACKWARD = "custom-backward"
UNKNOWN_VALUES = records.UNKNOWN_VALUES
UNKNOWN_TIES = "unknown-ties"
OTHER_THREAD = "other-thread"
OPAQUE_CALL = "opaque-call"
OTHER_CALLS = "other-calls"
PYTHON_RANDOM = "python-random"
SAVED_VALUES = "saved-values"
ADJUSTED_TRAINING = "adjusted-training"  # No gap, but `OpGraph.is_training_adjusted`.
