"""Writes the table of op defaults and outputs from the installed TensorFlow's registry.

The table is committed, so that a fingerprint is the same with any TensorFlow or none.
"""

import json
from pathlib import Path
from typing import Any

from tensorboard.compat.proto import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

from tb_structview._importers.tensorflow import op_table
from tb_structview._importers.tensorflow.attributes import read_attribute
from tb_structview._importers.tensorflow.dtypes import dtype_name

TABLE = Path(op_table.__file__).with_suffix(".json")


def registered_ops() -> list[Any]:
    data = pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())
    return sorted(op_def_pb2.OpList.FromString(data).op, key=lambda op: op.name)


def describe_output(output: Any, defaults: dict[str, Any]) -> list[str]:
    dtype = dtype_name(output.type) if output.type else defaults.get(output.type_attr, "")
    fields = [output.name, dtype, output.type_attr, output.number_attr, output.type_list_attr]
    while not fields[-1]:
        fields.pop()
    return fields


def describe(op: Any) -> dict[str, Any]:
    defaults = {
        attribute.name: read_attribute(attribute.default_value, lambda function: function.name)
        for attribute in op.attr
        if attribute.HasField("default_value")
    }
    derived = {
        name
        for argument in op.input_arg
        for name in (argument.type_attr, argument.number_attr, argument.type_list_attr)
        if name
    }
    entry = {
        "defaults": {key: repr(value) for key, value in defaults.items() if key not in derived},
        "derived": sorted(derived),
        "outputs": [describe_output(output, defaults) for output in op.output_arg],
    }
    return {key: value for key, value in entry.items() if value}


def main() -> None:
    lines = [
        f"{json.dumps(op.name)}:{json.dumps(describe(op), separators=(',', ':'))}"
        for op in registered_ops()
    ]
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    print(f"Wrote {len(lines)} ops to {TABLE.name}")


if __name__ == "__main__":
    main()
