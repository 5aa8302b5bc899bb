"""Words for attributes, constants and shapes."""

from tb_structview._compare.canonical.literals import Literal
from tb_structview._compare.changes.values import Default, Field, TensorShape, Value, plain
from tb_structview._wording import shape_text

# A longer value is a digest, code or a table. A sentence only says that it changed.
_MAX_SPOKEN_LENGTH = 28
_MAX_EVIDENCE_LENGTH = 60
_DIGEST_SHOWN = 6
_PER_AXIS = ("window", "stride", "dilation", "padding")
_FLOAT32_DIGITS = 7  # Keras writes the float32 0.001 as 0.0010000000474974513.


def field_text(found: Field, name: str | None = None) -> str:
    """ "stride 1 → 2", or "table changed" where the values would tell a reader nothing."""
    name = found.name if name is None else name
    values = plain(found.before), plain(found.after)
    if found.name in _PER_AXIS:
        values = _per_axis(values[0]), _per_axis(values[1])
    before, after = (_text(value, _FLOAT32_DIGITS) for value in values)
    if before == after:
        before, after = map(_text, values)
    if before == after or max(len(before), len(after)) > _MAX_SPOKEN_LENGTH:
        return f"{name} changed"
    if all(isinstance(value, Literal) and value.values is None for value in values):
        before, after = (_outline(value) for value in values if isinstance(value, Literal))
        if before == after:
            return f"{name} has other values"
    return f"{name} {before} → {after}".lstrip()


def evidence_text(value: Value) -> str:
    """For a `Difference`. Unlike a sentence, it tells two long constants apart by their digests."""
    text = _text(plain(value))
    return text if len(text) <= _MAX_EVIDENCE_LENGTH else f"{text[: _MAX_EVIDENCE_LENGTH - 1]}…"


def _per_axis(value: Value) -> Value:
    """2 for (2, 2), and 2×1 for (2, 1)."""
    if not (isinstance(value, tuple) and value and all(type(item) is int for item in value)):
        return value
    return value[0] if len(set(value)) == 1 else "×".join(map(str, value))


def _text(value: object, digits: int | None = None) -> str:
    if isinstance(value, Literal):
        return _literal_text(value)
    if isinstance(value, TensorShape):
        return shape_text(value.lengths)
    if isinstance(value, Default):
        return value.spelling or "default"
    if isinstance(value, tuple):
        return f"[{', '.join(_text(item, digits) for item in value[:_MAX_EVIDENCE_LENGTH])}]"
    if isinstance(value, float) and digits:
        return str(float(f"{value:.{digits}g}"))
    if isinstance(value, str):
        return value if value.strip() else f'"{value}"'
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _outline(literal: Literal) -> str:
    return "×".join(map(str, literal.shape)) or literal.dtype


def _literal_text(literal: Literal) -> str:
    if literal.parts:
        parts = ("…" if part.parts else _text(plain(part)) for part in literal.parts)
        return f"{literal.dtype}({', '.join(parts)})"
    if literal.values is None:
        return f"{_outline(literal)} #{literal.digest[:_DIGEST_SHOWN]}"
    if len(literal.values) == 1:
        value = literal.values[0]
        return (
            f"zeros({_outline(literal)})" if value == 0 else f"fill({_outline(literal)}, {value})"
        )
    return f"{_outline(literal)} {_text(literal.values)}" if literal.values else "[]"
