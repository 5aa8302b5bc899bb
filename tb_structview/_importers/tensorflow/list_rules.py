"""The shapes of what is read from a TensorArray or a TensorList, found from what was written."""

from tb_structview._arrays.array import Array, Call, Rule, by_type, literal
from tb_structview._layer_specs import Lengths
from tb_structview._ops import OpKind

# How far back a list is followed through loops and writes. Each loop takes three steps.
_MAX_STEPS = 32


def _versions(*names: str) -> str:
    return " ".join(f"TensorArray{name}{v}" for name in names for v in ("", "V2", "V3"))


# The slots of the list before the write and of the value, and whether that is the whole list.
_WRITES = {
    **dict.fromkeys(_versions("Write").split(), (3, 2, False)),
    **dict.fromkeys(_versions("Scatter").split(), (3, 2, True)),
    "TensorListSetItem": (0, 2, False),
    "TensorListPushBack": (0, 1, False),
    "TensorListFromTensor": (0, 0, True),
}
_LENGTH_SLOTS = {"TensorListReserve": 1, **dict.fromkeys(_versions("").split(), 0)}


def _contents(call: Call, slot: int) -> tuple[int | None, Lengths | None]:
    """The length of the list in this slot, and the shape of an item."""
    item, source = None, call.source(slot)
    for _ in range(_MAX_STEPS):
        identity, kind = source.spec.identity, source.spec.kind
        if identity in _LENGTH_SLOTS:
            is_growing = source.attributes.get("dynamic_size")
            return None if is_growing else source.operands[_LENGTH_SLOTS[identity]].integer(), item
        if identity in _WRITES:
            before, value, is_whole = _WRITES[identity]
            if is_whole:
                return source.operands[value].lengths[0], source.operands[value].lengths[1:]
            item = source.operands[value].shape if item is None else item
            source = source.source(before)
        elif kind is OpKind.LOOP_RESULT:
            source = source.source(0).source(1)
        elif kind is OpKind.LOOP_VARIABLE:
            source = source.source(0)
        else:
            break
    return None, item


def _stacked(length: int | None, item: Lengths | None) -> Array:
    return Array(None if item is None else (length, *item))


def _stack(call: Call) -> Array:
    length, item = _contents(call, 0)
    stated = call.attributes.get("num_elements", -1)
    return _stacked(stated if stated >= 0 else length, item)


RULES: dict[str, Rule] = by_type(
    {
        _versions("Read"): lambda call: Array(_contents(call, 2)[1]),
        _versions("Size"): lambda call: literal(_contents(call, 1)[0]),
        _versions("Gather"): lambda call: _stacked(
            call.operands[1].lengths[0], _contents(call, 2)[1]
        ),
        "TensorListGetItem": lambda call: Array(_contents(call, 0)[1]),
        "TensorListLength": lambda call: literal(_contents(call, 0)[0]),
        "TensorListStack": _stack,
    }
)
