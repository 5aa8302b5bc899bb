"""The page around the viewer's script and its documents."""

import base64
import gzip
import hashlib
import html
import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import cast
from urllib.parse import parse_qs, urlencode

from tb_structview._views.documents import CatalogDocument
from tb_structview._wording import printable

STATIC = Path(__file__).resolve().parents[1] / "_static"

# Only the viewer's own script runs, and nothing can be fetched from a network. The viewer
# evaluates no text; eval is allowed, as in TensorBoard, for the tools that drive a browser.
_POLICY = (
    "default-src 'none'; script-src 'sha256-{digest}' 'unsafe-eval'; worker-src blob:; "
    "style-src 'unsafe-inline'; img-src data: blob:; base-uri 'none'; form-action 'none'"
)
_PAGE = """\
<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
</head>
<body>
<noscript>This page draws a model's structure, and needs JavaScript to do so.</noscript>
<div id="structview"></div>
<script type="application/octet-stream" id="structview-documents">{documents}</script>
<script>{script}</script>
<template id="notices">{notices}</template>
</body>
</html>
"""
# Level 9 takes four times as long on a large graph, and saves about 3%.
_COMPRESSION_LEVEL = 6


def opening_view(graph: str, other: str | None = None) -> str:
    """The view that opens one model, or the comparison of two."""
    if other is None:
        return urlencode({"graph": graph})
    return urlencode({"mode": "compare", "graph": graph, "other": other})


def render_html(documents: Mapping[str, object], view: str) -> str:
    script = _viewer_script()
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return _PAGE.format(
        policy=_POLICY.format(digest=digest),
        title=html.escape(_title(documents, view)),
        documents=_packed({"documents": documents, "view": view}),
        script=script,
        notices=html.escape(built_file("NOTICES.txt"), quote=False),
    )


def _title(documents: Mapping[str, object], view: str) -> str:
    """For what reads the page without running it, such as a chat's preview."""
    catalog = cast(CatalogDocument, documents.get("catalog", {"graphs": []}))
    names = {g["id"]: g["label"] if g["run"] == "." else g["run"] for g in catalog["graphs"]}
    fields = parse_qs(view)
    shown = [names[id] for key in ("graph", "other") for id in fields.get(key, []) if id in names]
    return printable(f"{' vs '.join(shown)} – Structure") if shown else "Structure"


def built_file(name: str) -> str:
    try:
        return (STATIC / name).read_text(encoding="utf-8")
    except FileNotFoundError:
        raise FileNotFoundError(
            "the viewer is not built: run `npm ci && npm run build` in frontend/, or reinstall"
        ) from None


def _viewer_script() -> str:
    # Either sequence would change where the HTML parser ends the script.
    return re.sub(r"<(?=/script|!--)", r"\\x3C", built_file("standalone.js"), flags=re.IGNORECASE)


def _packed(content: object) -> str:
    packed = io.BytesIO()
    # Unlike gzip.compress, GzipFile writes the same header on every system and Python.
    with gzip.GzipFile(fileobj=packed, mode="wb", compresslevel=_COMPRESSION_LEVEL, mtime=0) as out:
        out.write(json.dumps(content, separators=(",", ":")).encode())
    return base64.b64encode(packed.getvalue()).decode()
