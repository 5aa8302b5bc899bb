"""Groups many graphs by the model that they hold."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from tb_structview._analysis.results import Analysis
from tb_structview._block_wording import block_text
from tb_structview._compare.canonical.fingerprint import fingerprint
from tb_structview._layer_wording import layer_text
from tb_structview._parameters import parameters_text
from tb_structview._views.documents import ModelGroup

# A group lists its layers so that they can be filtered; this bounds a logdir of huge models.
_MAX_LISTED_LAYERS = 2000


class Filed(NamedTuple):
    model: str  # Its fingerprint.
    pair: str | None  # Equal for a Keras JSON and the op graph that was logged with it.
    is_layers_only: bool


class Overview:
    """Takes graphs one at a time, and keeps no analysis but those of the first model."""

    def __init__(self, with_differences: bool = True) -> None:
        self._with_differences = with_differences
        self._by_content: dict[Hashable, Filed] = {}
        self._first: dict[str, Analysis] = {}  # By dialect: a Keras run has two.
        self._groups: dict[str, ModelGroup] = {}
        self._graphs: dict[str, Filed] = {}
        self._undecided: set[str] = set()  # Models of another dialect than the first.

    def add(self, graph_id: str, analysis: Analysis) -> Filed:
        """Files a graph under its model."""
        model, graph = fingerprint(analysis), analysis.graph
        filed = Filed(model, graph.sibling and graph.sibling.pair, graph.forward_only)
        first = next(iter(self._graphs.values()), filed)
        is_first = first is filed or (filed.pair is not None and filed.pair == first.pair)
        if is_first and self._with_differences:
            self._first.setdefault(graph.dialect.name, analysis)
        if model not in self._groups:
            difference = "" if is_first else self._difference(model, analysis)
            self._groups[model] = model_group(model, analysis, difference)
        self.add_known(graph_id, filed)
        return filed

    def add_by_content(
        self, graph_id: str, content: Hashable, load: Callable[[], Analysis]
    ) -> None:
        """`content` is equal for equal graphs, which are analysed once."""
        if content in self._by_content:
            self.add_known(graph_id, self._by_content[content])
        else:
            self._by_content[content] = self.add(graph_id, load())

    def add_known(self, graph_id: str, filed: Filed) -> None:
        """Files a graph whose content equals that of one for which `add` returned `filed`."""
        self._graphs[graph_id] = filed

    def groups(self) -> list[ModelGroup]:
        """A snapshot, in the order in which the models were first seen."""
        graphs = dict(self._graphs)
        joined = _joined_models(list(graphs.values()))
        groups: dict[str, ModelGroup] = {}
        for graph_id, filed in graphs.items():
            model = joined.get(filed, filed.model)
            if model not in groups:
                groups[model] = {**self._groups[model], "graphs": [], "other_fingerprints": {}}
            group = groups[model]
            group["graphs"].append(graph_id)
            if model != filed.model:
                group["other_fingerprints"][graph_id] = filed.model
                if model in self._undecided:
                    group["difference"] = self._groups[filed.model]["difference"]
        return list(groups.values())

    def _difference(self, model: str, analysis: Analysis) -> str:
        # The worker imports this module before its first drawing, which compares nothing.
        from tb_structview._compare.headline import headline
        from tb_structview._compare.modes import compare

        first = self._first.get(analysis.graph.dialect.name)
        if first is None:
            self._undecided.add(model)
            first = next(iter(self._first.values()), None)
        return "" if first is None else headline(compare(first, analysis))


def _joined_models(graphs: list[Filed]) -> dict[Filed, str]:
    """For each Keras JSON, the model of the op graph that was logged with it or with its equal."""
    op_graphs = {each.pair: each.model for each in reversed(graphs) if not each.is_layers_only}
    configs = [each for each in graphs if each.is_layers_only]
    paired = {
        each: op_graphs[each.pair] for each in configs if each.pair and each.pair in op_graphs
    }
    # Two configs beside equal op graphs differ in something that the op graphs do not show.
    first_config = {model: each.model for each, model in reversed(paired.items())}
    paired = {each: model for each, model in paired.items() if first_config[model] == each.model}
    by_config = {each.model: model for each, model in reversed(paired.items())}
    return {each: by_config[each.model] for each in configs if each.model in by_config} | paired


def model_group(model: str, analysis: Analysis, difference: str = "") -> ModelGroup:
    layers, parameters, blocks = analysis.layers, analysis.parameters, analysis.blocks
    lines = [
        *dict.fromkeys(f"{block.name}: {block_text(block.spec)}" for block in blocks),
        *(f"{layer.name}: {layer_text(layer.spec)}" for layer in layers[:_MAX_LISTED_LAYERS]),
    ]
    return {
        "fingerprint": model,
        "graphs": [],
        "other_fingerprints": {},
        "layer_count": len(layers),
        "parameters": parameters.size.exact,
        "least_parameters": parameters.size.at_least,
        "parameters_text": parameters_text(parameters),
        "trainable_parameters": parameters.trainable.exact,
        "all_parameters": parameters.total.exact,
        "layer_kinds": sorted(
            {layer.spec.kind.value for layer in layers} | {b.spec.kind.value for b in blocks}
        ),
        "layers": lines[:_MAX_LISTED_LAYERS],
        "difference": difference,
    }
