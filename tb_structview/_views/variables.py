"""The document that lists every variable."""

import re
from collections import defaultdict

from tb_structview._analysis.results import Analysis, Variable
from tb_structview._views.documents import VariableEntry, VariablesDocument
from tb_structview._wording import shape_text

_BITS_IN_NAME = re.compile(r"\d+")
_BITS = {"bool": 8, "half": 16, "float": 32, "double": 64}


def variables_document(analysis: Analysis) -> VariablesDocument:
    index_of = {variable.name: index for index, variable in enumerate(analysis.variables)}
    slots: dict[str | None, list[int]] = defaultdict(list)
    for index, variable in enumerate(analysis.variables):
        slots[variable.slot_of].append(index)
    layers: dict[int, list[int]] = defaultdict(list)
    for number, layer in enumerate(analysis.layers):
        for index in layer.variables:
            layers[index].append(number)
    entries: list[VariableEntry] = [
        {
            "name": variable.name,
            "path": variable.name.split("/"),
            "shape": shape_text(variable.shape),
            "dtype": variable.dtype or "",
            "size": variable.size,
            "bytes": _byte_count(variable),
            "role": variable.role.value,
            "device": variable.device,
            "partitions": len(variable.ops),
            "slots": slots[variable.name],
            "slot_of": None if variable.slot_of is None else index_of.get(variable.slot_of),
            "layers": layers[index],
        }
        for index, variable in enumerate(analysis.variables)
    ]
    return {"variables": entries}


def _byte_count(variable: Variable) -> int | None:
    dtype, size = variable.dtype or "", variable.size
    named = _BITS_IN_NAME.search(dtype)
    bits = int(named.group()) if named else _BITS.get(dtype)
    return None if size is None or bits is None else -(-size * bits // 8)
