"""The forms of layers that a file declares, worded alike for every framework."""

from tb_structview._graph import LayerForm, LayerKind
from tb_structview._wording import counted


def sized_form(
    kind: LayerKind, title: str, units: int | None, activation: str = "", stride: int = 1
) -> LayerForm:
    if type(units) is not int:
        return LayerForm(kind, title, activation=activation)
    size = f"{units} /{stride}" if stride > 1 else str(units)
    return LayerForm(kind, title, size, activation, units)


def attention_form(heads: int | None, width: int | None = None) -> LayerForm:
    size = "" if heads is None else counted(heads, "head")
    return LayerForm(LayerKind.ATTENTION, "Attention", size, units=width)
