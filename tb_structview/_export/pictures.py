"""SVG and PNG without a browser: the viewer's own layout runs in an embedded V8."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType

from tb_structview._export.page import built_file
from tb_structview._export.redaction import redact_comparison
from tb_structview._views.documents import CompareDocument, ModelDocument

SUFFIXES = (".svg", ".png")


@dataclass(frozen=True)
class Picture:
    svg: str
    width: int
    height: int
    scale: float  # By how much the PNG enlarges it.

    def png(self) -> bytes:
        # Arimo has Arial's widths, which the layout assumes, and a CI image may have no font at
        # all. The system's fonts fill in the letters that it lacks.
        fonts = _from_extra("fontpkg_arimo").ROOT / "files"
        return bytes(
            _from_extra("resvg_py").svg_to_bytes(
                svg_string=self.svg,
                zoom=self.scale,
                font_dirs=[str(fonts)],
                sans_serif_family="Arimo",
                style_sheet="text { font-family: Arimo }",
            )
        )


def model_picture(model: ModelDocument) -> Picture:
    return _drawn({"model": model})


def comparison_picture(comparison: CompareDocument, names: Sequence[str]) -> Picture:
    return _drawn({"comparison": redact_comparison(comparison), "names": names})


def _drawn(request: object) -> Picture:
    script = built_file("picture.js")
    engine = _from_extra("py_mini_racer").MiniRacer()
    try:
        engine.eval(script)
        return Picture(**json.loads(engine.call("structview.draw", json.dumps(request))))
    finally:
        engine.close()


def _from_extra(module: str) -> ModuleType:
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            'SVG and PNG need the pictures extra: run pip install "tb-structview[pictures]"',
            name=module,
        ) from None
