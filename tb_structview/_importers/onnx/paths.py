"""Finds the module that made a node, from whatever its exporter left."""

import re
from typing import Any, TypeAlias

Path: TypeAlias = tuple[str, ...]

_SCOPES = "pkg.torch.onnx.name_scopes"
_QUOTED = re.compile(r"'([^']*)'")
# Scopes that TensorFlow opens inside a layer, or around a whole model.
_TENSORFLOW_SCOPES = re.compile(r"(Tensordot|batchnorm|moments|(Stateful)?PartitionedCall)(_\d+)?")


def metadata(message: Any) -> dict[str, str]:
    return {entry.key: entry.value for entry in message.metadata_props}


def quoted_names(text: str) -> list[str]:
    """The items of a Python list that was written as text."""
    return _QUOTED.findall(text)


def split(name: str) -> Path:
    return tuple(part for part in re.split(r"[/.]", name) if part)


def node_path(node: Any) -> tuple[Path, str]:
    """The module's path, and what to call the node inside it."""
    scopes = quoted_names(metadata(node).get(_SCOPES, ""))
    if scopes:  # Dynamo: ['', 'blocks', 'blocks.0', 'relu_1']
        return split(scopes[-2]) if len(scopes) > 1 else (), node.op_type
    if node.name.startswith("/"):  # TorchScript: /blocks/blocks.0/conv1/Conv
        *parts, last = node.name[1:].split("/")
        after = [*parts[1:], ""]
        own = [p for p, later in zip(parts, after, strict=False) if not later.startswith(f"{p}.")]
        return split("/".join(own)), last or node.op_type
    # tf2onnx keeps TensorFlow's names, and TensorFlow Lite joins those of fused ops with ";".
    *parts, last = node.name.partition(";")[0].split("/")
    path = tuple(part for part in parts if part and not _TENSORFLOW_SCOPES.fullmatch(part))
    return path, last or node.op_type


def is_folded_norm(node: Any) -> bool:
    """Whether a Conv or Gemm says that it took the place of a batch norm."""
    made_by = quoted_names(metadata(node).get(_SCOPES, ""))[-1:]
    kernel = node.input[1] if len(node.input) > 1 else ""
    return (
        any("batch_norm" in name for name in made_by)
        or (node.op_type == "Conv" and kernel.startswith("onnx::Conv_") and len(node.input) > 2)
        or "FusedBatchNorm" in node.name
        or "_fused_bn" in kernel
    )
