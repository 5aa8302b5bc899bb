"""Takes a Keras model's JSON through the steps of this folder."""

from dataclasses import replace

from tb_structview._errors import GraphError
from tb_structview._graph import OpGraph
from tb_structview._importers.keras.inlining import Inliner
from tb_structview._importers.keras.layers import Json, MalformedError, Rules
from tb_structview._importers.keras.models import read_model
from tb_structview._importers.keras.numbers import restore_numbers
from tb_structview._importers.keras.options import compile_options
from tb_structview._importers.keras.stored import assign_arrays
from tb_structview._importers.keras.versions import rules_for, upgraded
from tb_structview._sources.payload import Payload


def import_keras(payload: Payload) -> OpGraph:
    try:
        document, warnings = restore_numbers(payload.content)
        current = upgraded(document)
        graph = _import(payload, current, rules_for(current))
    except MalformedError as error:
        raise GraphError(f"{payload.origin}: cannot read this Keras model: {error}") from None
    except RecursionError:
        raise GraphError(f"{payload.origin}: this Keras JSON is nested too deeply") from None
    graph.options |= compile_options(document)
    graph.warnings += warnings
    graph.as_first_released = lambda: _as_first_released(payload, document, graph)
    return graph


def _import(payload: Payload, document: Json, rules: Rules) -> OpGraph:
    model, stored = read_model(document, rules), payload.weights
    inliner = Inliner(model, payload.origin, assign_arrays(model, stored) if stored else None)
    graph = inliner.build()
    if stored and stored.failure and inliner.instances.has_unknown_weights:
        graph.warnings += (f"Some weights are not counted, since {stored.failure}",)
    # An archive's arrays are read by an optional package, so its fingerprint is made without them.
    needs_extra = bool(stored and stored.in_archive and inliner.instances.sized_by_file)
    if rules.respell:
        plain = replace(payload, weights=None) if needs_extra else payload
        graph.as_fingerprinted = lambda: _import(plain, document, rules._replace(respell=False))
    return graph


def _as_first_released(payload: Payload, document: Json, current: OpGraph) -> OpGraph:
    rules = Rules(first_release=True, respell=False)
    try:
        return Inliner(read_model(document, rules), payload.origin, None).build()
    except MalformedError:  # That release refused the file, so nothing was stored for it.
        return replace(current, as_first_released=None)
