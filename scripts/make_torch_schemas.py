"""Writes the argument names and defaults of PyTorch's ops, so that reading a graph needs no torch.

    python scripts/make_torch_schemas.py

Fingerprints hold these names and defaults. So an op that the table already has is never changed:
an argument that PyTorch adds later counts only where a model sets it.
"""

import json
import re
from pathlib import Path

import torch

TABLE = Path(__file__).parents[1] / "tb_structview/_importers/pytorch/schemas.json"
# In-place ops take the arguments of their plain forms, and no model calls the others.
SKIPPED = re.compile(
    r"[^_]_$|backward|^_foreach|^_fused_(adam|sgd|adagrad)|^_?(miopen|cudnn|mkldnn)"
)


def signature(schema) -> str:
    """As in "self dim=null keepdim=false"."""
    words = []
    for argument in schema.arguments:
        default = None if argument.name == "dtype" else argument.default_value
        spelled = json.dumps(default, separators=(",", ":"), default=str)
        words.append(
            f"{argument.name}={spelled}" if argument.has_default_value() else argument.name
        )
    return " ".join(words)


def main() -> None:
    dispatched = set(torch._C._dispatch_get_all_op_names())
    table: dict[str, list[str]] = {}
    for schema in sorted(torch._C._jit_get_all_schemas(), key=lambda schema: schema.overload_name):
        space, _, name = schema.name.partition("::")
        whole = f"{schema.name}.{schema.overload_name}".rstrip(".")
        has_out = any(argument.is_out for argument in schema.arguments)
        if space == "aten" and whole in dispatched and not has_out and not SKIPPED.search(name):
            table[name] = list(dict.fromkeys([*table.get(name, ()), signature(schema)]))
    table |= json.loads(TABLE.read_text()) if TABLE.exists() else {}
    rows = (f"{json.dumps(name)}: {json.dumps(table[name])}" for name in sorted(table))
    TABLE.write_text("{\n" + ",\n".join(rows) + "\n}\n")


if __name__ == "__main__":
    main()
