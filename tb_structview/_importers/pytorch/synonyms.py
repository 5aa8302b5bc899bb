"""Spells in one way what authors write in several, where a recording's types prove them equal."""

from dataclasses import replace

from tb_structview._importers.pytorch.calls import Call
from tb_structview._importers.recorded.records import TensorType
from tb_structview._names import name_set

_SOFTMAXES = name_set("aten::softmax aten::log_softmax")
_ARITHMETIC = name_set("aten::add aten::sub aten::rsub aten::mul aten::div aten::pow")
_LARGEST_WHOLE = 2**24  # Every integer up to here is a float32.


def without_synonyms(call: Call, operand: TensorType | None) -> Call:
    """`operand` is the type of the first tensor that the op reads."""
    given = call.arguments
    shape, dtype = operand or (None, None)
    if call.op == "aten::view" and "dtype" not in given:
        return replace(call, op="aten::reshape")
    if call.op in _SOFTMAXES and shape and given.get("dim") == len(shape) - 1:
        return replace(call, arguments=given | {"dim": -1})
    # On integers, `* 2.0` gives floats and `* 2` does not.
    if call.op in _ARITHMETIC and "float" in (dtype or ""):
        whole = {
            name: int(value)
            for name, value in given.items()
            if isinstance(value, float) and value.is_integer() and abs(value) <= _LARGEST_WHOLE
        }
        return replace(call, arguments=given | whole)
    return call
