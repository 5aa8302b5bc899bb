"""Groups many graphs by the model that they hold."""

from collections.abc import Callable, Hashable

from tb_structview._analysis.results import Analysis
from tb_structview._compare import compare, fingerprint, headline
from tb_structview._layer_wording import layer_text
from tb_structview._views.documents import ModelGroup

# A group lists its layers so that they can be filtered; this bounds a logdir of huge models.
_MAX_LISTED_LAYERS = 2000


class Overview:
    """Takes graphs one at a time, and keeps no analysis but the first."""

    def __init__(self, with_differences: bool = True) -> None:
        self._with_differences = with_differences
        self._by_content: dict[Hashable, str] = {}  # Fingerprints.
        self._first: Analysis | None = None
        self._groups: dict[str, ModelGroup] = {}

    def add(self, graph_id: str, analysis: Analysis) -> str:
        """Files a graph under its model, and returns the model's fingerprint."""
        model = fingerprint(analysis)
        if model not in self._groups:
            self._groups[model] = model_group(model, analysis, self._difference(analysis))
        if self._first is None and self._with_differences:
            self._first = analysis
        self.add_known(graph_id, model)
        return model

    def add_by_content(
        self, graph_id: str, content: Hashable, load: Callable[[], Analysis]
    ) -> None:
        """`content` is equal for equal graphs, which are analysed once."""
        if content in self._by_content:
            self.add_known(graph_id, self._by_content[content])
        else:
            self._by_content[content] = self.add(graph_id, load())

    def add_known(self, graph_id: str, model: str) -> None:
        """Files a graph whose content equals that of one for which `add` returned `model`."""
        self._groups[model]["graphs"].append(graph_id)

    def groups(self) -> list[ModelGroup]:
        """A snapshot, in the order in which the models were first seen."""
        return [{**group, "graphs": list(group["graphs"])} for group in list(self._groups.values())]

    def _difference(self, analysis: Analysis) -> str:
        return "" if self._first is None else headline(compare(self._first, analysis))


def model_group(model: str, analysis: Analysis, difference: str = "") -> ModelGroup:
    layers = analysis.layers
    return {
        "fingerprint": model,
        "graphs": [],
        "layer_count": len(layers),
        "parameters": analysis.trainable_parameters,
        "layer_kinds": sorted({layer.spec.kind.value for layer in layers}),
        "layers": [
            f"{layer.name}: {layer_text(layer.spec)}" for layer in layers[:_MAX_LISTED_LAYERS]
        ],
        "difference": difference,
    }
