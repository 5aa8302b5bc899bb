"""Imports the model JSON of Keras 3 and tf-keras. No code from the file is ever run."""

from tb_structview._errors import GraphError
from tb_structview._graph import OpGraph
from tb_structview._importers.keras.inlining import inline
from tb_structview._importers.keras.layers import MalformedError
from tb_structview._importers.keras.models import read_model
from tb_structview._importers.keras.numbers import restore_numbers
from tb_structview._importers.keras.options import compile_options
from tb_structview._sources.payload import Payload


def import_keras(payload: Payload) -> OpGraph:
    try:
        document, warnings = restore_numbers(payload.content)
        graph = inline(read_model(document), payload.origin, payload.weights)
        graph.options |= compile_options(document)
    except MalformedError as error:
        raise GraphError(f"{payload.origin}: cannot read this Keras model: {error}") from None
    except RecursionError:
        raise GraphError(f"{payload.origin}: this Keras JSON is nested too deeply") from None
    graph.warnings += warnings
    return graph
