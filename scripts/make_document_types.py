"""Writes the frontend's TypeScript types from the view documents' Python types."""

import json
import types
import typing
from pathlib import Path

from tb_structview._views import cost_document, documents, result_documents

FOLDER = Path(__file__).resolve().parents[1] / "frontend/src/data"
TARGETS = {
    cost_document: FOLDER / "costDocument.ts",
    documents: FOLDER / "documents.ts",
    result_documents: FOLDER / "resultDocuments.ts",
}
SCALARS = {str: "string", int: "number", float: "number", bool: "boolean", type(None): "null"}
ALIASES = {
    value: name
    for module in TARGETS
    for name, value in vars(module).items()
    if typing.get_origin(value) is typing.Literal
}


def literal_union(annotation: object) -> str:
    return " | ".join(json.dumps(value) for value in typing.get_args(annotation))


def type_text(annotation: typing.Any) -> str:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return ALIASES.get(annotation) or literal_union(annotation)
    if origin in (typing.Union, types.UnionType):
        return " | ".join(map(type_text, arguments))
    if origin is list:
        element = type_text(arguments[0])
        return f"({element})[]" if "|" in element else f"{element}[]"
    if origin is dict:
        return f"Record<{', '.join(map(type_text, arguments))}>"
    return annotation.__name__ if typing.is_typeddict(annotation) else SCALARS[annotation]


def typescript(module: types.ModuleType) -> str:
    source = module.__name__.replace(".", "/")
    parts = [f"// Written by scripts/make_document_types.py from {source}.py.\n"]
    for name, value in vars(module).items():
        if name.isupper() and isinstance(value, int):
            parts.append(f"export const {name} = {value};\n")
        elif typing.get_origin(value) is typing.Literal:
            parts.append(f"export type {name} = {literal_union(value)};\n")
        elif typing.is_typeddict(value):
            hints = typing.get_type_hints(value)
            fields = "".join(f"  {key}: {type_text(hint)};\n" for key, hint in hints.items())
            parts.append(f"export interface {name} {{\n{fields}}}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    for module, target in TARGETS.items():
        target.write_text(typescript(module), encoding="utf-8")
