"""What is known of a framework's ops stays in that framework's folder."""

import ast
import json
import re
from importlib import import_module
from pathlib import Path

from tb_structview._dialect import Dialect

PACKAGE = Path(__file__).resolve().parents[1] / "tb_structview"
IMPORTERS = PACKAGE / "_importers"
LATER_STAGES = ("_analysis", "_compare", "_views", "_export", "_api", "_plugin", "_cli")
NAMESPACED = re.compile(r"\b(aten|prim|onnx)::")
# Column headings and titles that happen to be op types too.
PLAIN_WORDS = {"A", "B", "Variable", "Shape", "Size"}
# It defines the words in which a port's steps are told, such as "Add".
STEP_WORDS = PACKAGE / "_compare" / "layers" / "steps.py"


def framework_types():
    types = set(json.loads((IMPORTERS / "tensorflow" / "op_table.json").read_text()))
    for path in IMPORTERS.glob("*/dialect.py"):
        module = import_module(f"tb_structview._importers.{path.parent.name}.dialect")
        for dialect in vars(module).values():
            if isinstance(dialect, Dialect):
                types.update(
                    name for name in dialect.table.kind_of if not name.islower() or "::" in name
                )
    return types - PLAIN_WORDS


def strings_in(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


def test_no_stage_after_the_importers_names_a_frameworks_op():
    types = framework_types()
    assert {"MatMul", "aten::linear", "Dense"} <= types
    found = [
        (path.name, text)
        for stage in LATER_STAGES
        for path in (PACKAGE / stage).rglob("*.py")
        if path != STEP_WORDS
        for text in strings_in(path)
        if NAMESPACED.search(text) or (text.split() and types.issuperset(text.split()))
    ]
    assert found == []
