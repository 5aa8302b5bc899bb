"""Finds what a graph declares as its outputs."""

import re
from itertools import chain
from typing import Any

from tb_structview._errors import GraphError
from tb_structview._graph import Tensor
from tb_structview._importers.tensorflow.bodies import is_port
from tb_structview._importers.tensorflow.draft import Draft
from tb_structview._importers.tensorflow.repairs import Repair, list_names
from tb_structview._importers.tensorflow.variables.declared import DECLARATIONS

_DEFAULT_SIGNATURES = ("serving_default", "serve", "predict")
_FROZEN_FUNCTION_NAME = re.compile(r"/ReadVariableOp/resource$|^Func/.*/(?:in|out)put/_\d+$")
_SUPERVISED = "tensorflow/supervised/"  # How an Estimator exports training and evaluation.
_INTERNAL_SIGNATURE_PREFIX = "__saved_model_"


def offered_signatures(signatures: Any) -> set[str]:
    return {name for name in signatures if not name.startswith(_INTERNAL_SIGNATURE_PREFIX)}


def read_signature(draft: Draft, signatures: Any, key: str | None) -> None:
    """Gives the graph the outputs of the signature `key`, or of the default one."""
    offered = offered_signatures(signatures)
    if key is None:
        key = next((name for name in _DEFAULT_SIGNATURES if name in offered), None)
        key = key or min(offered, default=None)
        if key is None:
            return
    elif key not in offered:
        raise GraphError(
            f"{draft.graph.origin}: no signature is called {key!r}; "
            f"it has {list_names(offered) or 'none'}"
        )
    outputs, labels = [], []
    for label, output in sorted(signatures[key].outputs.items()):
        for text in _tensor_names(output):
            name, _, port = text.partition(":")
            if name in draft.body.index:
                outputs.append(Tensor(draft.body.index[name], int(port) if is_port(port) else 0))
                labels.append(label)
            else:
                draft.repairs.note(Repair.MISSING_OUTPUT, text)
    graph = draft.graph
    graph.outputs, graph.output_names = tuple(outputs) or None, tuple(labels)
    graph.serving = bool(outputs) and not signatures[key].method_name.startswith(_SUPERVISED)


def function_outputs(draft: Draft) -> tuple[Tensor, ...] | None:
    """The results of a graph that was traced from a tf.function; None for any other graph."""
    graph, nodes = draft.graph, draft.nodes
    if not _is_function(draft):
        return None
    read = set(chain.from_iterable(graph.inputs))
    ends = [op for op in draft.top_level_ops if graph.types[op] == "Identity" and op not in read]
    returned = [op for op in ends if nodes[op].op != "Identity" and "index" in nodes[op].attr]
    if returned:
        returned.sort(key=lambda op: nodes[op].attr["index"].i)
    else:
        # Results are Identity, Identity_1, ... outside every scope that the function opened.
        outermost = min(graph.names[op].count("/") for op in draft.top_level_ops)
        returned = [op for op in ends if graph.names[op].count("/") == outermost]
        # In a function with effects, the results are the ones that wait for those.
        returned = [op for op in returned if op in graph.controls] or returned
        returned.sort(key=lambda op: (len(graph.names[op]), graph.names[op]))
    return tuple(Tensor(op, 0) for op in returned) or None


def _is_function(draft: Draft) -> bool:
    inputs = (draft.nodes[op] for op in draft.ops_of_type({"Placeholder"}))
    if any(node and (node.op == "_Arg" or "_user_specified_name" in node.attr) for node in inputs):
        return True
    # Freezing drops that attribute, but leaves names that only a function has.
    if not DECLARATIONS.isdisjoint(draft.types_present):
        return False
    return any(map(_FROZEN_FUNCTION_NAME.search, draft.graph.names))


def _tensor_names(output: Any) -> list[str]:
    if output.HasField("coo_sparse"):
        return [output.coo_sparse.indices_tensor_name, output.coo_sparse.values_tensor_name]
    return [part.name for part in output.composite_tensor.components] or [output.name]
