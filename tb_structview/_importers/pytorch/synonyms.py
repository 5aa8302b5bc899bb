"""Spells in one way what authors write in several, where a recording's types prove them equal."""

from dataclasses import replace

from tb_structview._importers.pytorch.calls import Call
from tb_structview._importers.pytorch.schemas import with_defaults
from tb_structview._importers.recorded.records import TensorType
from tb_structview._names import name_set

_SOFTMAXES = name_set("aten::softmax aten::log_softmax")
_ARITHMETIC = name_set("aten::add aten::sub aten::rsub aten::mul aten::div aten::pow")
_ALIASES = {
    f"aten::{alias}": f"aten::{name}"
    for name, aliases in {
        "abs": "absolute",
        "cat": "concat concatenate",
        "clamp": "clip",
        "div": "divide true_divide",
        "matmul": "linalg_matmul",
        "mul": "multiply",
        "neg": "negative",
        "sub": "subtract",
    }.items()
    for alias in aliases.split()
}
_LARGEST_WHOLE = 2**24  # Every integer up to here is a float32.


def without_aliases(call: Call, operand: TensorType | None) -> Call:
    """Fingerprints were released without these rules, so only `diff` has them."""
    given, rank = call.arguments, len(operand[0] or ()) if operand else 0
    if call.op in _ALIASES:
        return replace(
            call, op=_ALIASES[call.op], arguments=with_defaults(_ALIASES[call.op], given)
        )
    if call.op == "aten::einsum" and isinstance(equation := given.get("equation"), str):
        return replace(call, arguments=given | {"equation": equation.replace(" ", "")})
    first, second = given.get("dim0"), given.get("dim1")
    if call.op == "aten::transpose" and rank and isinstance(first, int) and isinstance(second, int):
        first, second = sorted((first, second), key=lambda axis: axis % rank)
        return replace(call, arguments=given | {"dim0": first, "dim1": second})
    return call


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
