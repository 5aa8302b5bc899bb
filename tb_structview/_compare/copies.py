"""Checks each further copy of a model in a graph against the original."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from tb_structview._analysis import analyse
from tb_structview._analysis.caching import once_per_analysis
from tb_structview._analysis.model.readings import model_ending_at
from tb_structview._analysis.results import Analysis, Copy, Finding
from tb_structview._analysis.scope import ROOT_SCOPE
from tb_structview._compare.canonical.fingerprint import canonical
from tb_structview._compare.results import Change
from tb_structview._graph import Tensor
from tb_structview._ops import WRITES
from tb_structview._walks import reach
from tb_structview._wording import listed

# Saying how a copy differs takes another analysis of the graph, so only the first few get that.
_MAX_EXPLAINED = 3


class CopyCheck(NamedTuple):
    scope: str | None  # None if no scope holds the copy alone.
    original_scope: str | None
    same_model: bool
    same_weights: bool
    finding: Finding | None


@once_per_analysis
def check_copies(analysis: Analysis) -> tuple[CopyCheck, ...]:
    return tuple(_Checker(analysis).checks()) if analysis.copies else ()


def all_findings(analysis: Analysis) -> tuple[Finding, ...]:
    checks = check_copies(analysis)
    return (*(check.finding for check in checks if check.finding), *analysis.findings)


class _Checker:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._original, *self._copies = analysis.copies
        self._explained = 0
        self._output_places: dict[int, list[int]] = {}
        for place, tensor in enumerate(analysis.model.outputs):
            self._output_places.setdefault(tensor.op, []).append(place)
        all_scoped = all(copy.scope for copy in self._copies)
        self._scope = self._original.scope or (ROOT_SCOPE if all_scoped else None)

    def checks(self) -> Iterator[CopyCheck]:
        fingerprint, weights = self._identify(self._original)
        for copy in self._copies:
            own_fingerprint, own_weights = self._identify(copy)
            is_alike = own_fingerprint == fingerprint
            same_model, changes = (True, []) if is_alike else self._compare(copy)
            same_weights = not copy.own_layers and (own_weights == weights or not is_alike)
            finding = self._finding(copy, same_model, same_weights, changes)
            yield CopyCheck(copy.scope, self._scope, same_model, same_weights, finding)

    def _identify(self, copy: Copy) -> tuple[str, list[int]]:
        """Its fingerprint, and its variables in canonical order."""
        whole = self._analysis
        places = sorted(place for op in copy.ops for place in self._output_places.get(op, ()))
        outputs = [whole.model.outputs[place] for place in places]
        found = canonical(replace(whole, model=model_ending_at(whole, outputs)))
        ops = (found.form.ops[node] for node in found.ordering.nodes)
        return found.fingerprint, [op for op in ops if op in whole.graph.variables]

    @cached_property
    def _original_alone(self) -> Analysis:
        return analyse(self._analysis.graph, self._scope)

    def _compare(self, copy: Copy) -> tuple[bool, list[Change]]:
        """As `diff` of the two scopes does."""
        from tb_structview._compare.verdict import compare  # Few first drawings need it.

        self._explained += 1
        if not (copy.scope and self._scope) or self._explained > _MAX_EXPLAINED:
            return False, []
        found = compare(self._original_alone, analyse(self._analysis.graph, copy.scope))
        changes = [change for change in found.changes if change.part == "model"]
        return found.is_same, changes

    def _finding(
        self, copy: Copy, same_model: bool, same_weights: bool, changes: list[Change]
    ) -> Finding | None:
        analysis = self._analysis
        anchors = tuple(analysis.sites[site].anchor for site in copy.sites)
        subject = f"The copy at {copy.scope or analysis.graph.names[anchors[0]]}"
        own = tuple(analysis.layers[index].name for index in copy.own_layers)
        if not same_weights and self._original.trained and not self._is_kept_in_step(copy):
            problem = f"has weights of its own in {listed(own)}" if own else "swaps weights"
            message = f"{subject} {problem}, so it does not run the model that is trained."
            return Finding("copy-weights", message, own, anchors)
        if same_model or (changes and not any(map(self._is_between_ends, changes))):
            return None
        if not changes and self._up_to_last_layer(copy) == self._up_to_last_layer(self._original):
            return None
        how = f": {listed([change.message for change in changes], 2)}" if changes else ""
        layers = tuple(dict.fromkeys(name for change in changes for name in change.layers_b))
        ops = tuple(op for change in changes for op in change.ops_b) or anchors
        return Finding("copy-differs", f"{subject} computes something else{how}.", layers, ops)

    def _up_to_last_layer(self, copy: Copy) -> str:
        """Its fingerprint without what follows its layers, for copies that have no scopes."""
        whole = self._analysis
        outputs = [Tensor(whole.sites[site].anchor, 0) for site in copy.sites]
        return canonical(replace(whole, model=model_ending_at(whole, outputs))).fingerprint

    def _is_between_ends(self, change: Change) -> bool:
        """An input of another size, or an argmax after the last layer, is how copies are used."""
        edited = {*change.ops_a, *change.ops_b}
        return not edited.isdisjoint(self._layers_and_between)

    @cached_property
    def _layers_and_between(self) -> set[int]:
        analysis, model = self._analysis, self._analysis.model
        shared = {site.layer for site in analysis.sites if site.anchor not in self._original.ops}
        ops = [op for site in analysis.sites if site.layer in shared for op in site.ops]
        return reach(ops, analysis.flow.inputs) - {entry.tensor.op for entry in model.inputs}

    def _is_kept_in_step(self, copy: Copy) -> bool:
        """Its own weights are trained too, or written from others, as a target network's are."""
        analysis, flow = self._analysis, self._analysis.flow
        variables = [
            analysis.variables[index]
            for layer in copy.own_layers
            for index in analysis.layers[layer].variables
        ]
        own = {op for variable in variables for op in variable.ops}
        values = [
            flow.inputs[user][-1]
            for op in own
            for user in flow.consumers[op]
            if flow.kinds[user] in WRITES and flow.inputs[user][0] == op
        ]
        sources = {op for op in reach(values, flow.inputs) if op in analysis.graph.variables}
        return any(variable.updated for variable in variables) or bool(sources - own)
