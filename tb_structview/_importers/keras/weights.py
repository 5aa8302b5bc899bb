"""The weights of any Keras layer: through its wrappers, with adapters, trained or frozen."""

from tb_structview._graph import VariableRole
from tb_structview._importers.keras import catalog
from tb_structview._importers.keras.layers import (
    RULE_FAILURES,
    Layer,
    Shapes,
    is_layer,
    read_shape,
    size_at,
)
from tb_structview._importers.keras.shapes import (
    time_step,
)
from tb_structview._importers.keras.weight_rules import LAYER_RULES, Rule, Weight, frozen, under


def weights_of(layer: Layer, shapes: Shapes) -> list[Weight] | None:
    """None where the JSON cannot tell which weights the layer has."""
    try:
        weights = _weights(layer, shapes)
    except RULE_FAILURES:
        return None
    is_sound = all(w.shape is None or read_shape(w.shape) is not None for w in weights)
    return weights if is_sound else None


def _weights(layer: Layer, shapes: Shapes) -> list[Weight]:
    if layer.rules.first_release and layer.kind in catalog.LATER_WEIGHT_RULES:
        raise LookupError("no rule")
    if layer.is_operation or layer.kind in catalog.WEIGHTLESS:
        return []
    if "_from_" in (layer.policy or ""):
        raise ValueError("quantized weights are packed")
    activation = layer.config.get("activation")
    if is_layer(activation) and layer.inner("activation").kind not in catalog.WEIGHTLESS:
        raise ValueError("the activation may have weights of its own")
    weights = _RULES[layer.kind or ""](layer, shapes)
    if rank := layer.config.get("lora_rank"):
        weights = _with_adapter(weights, rank)
    if layer.wrappers:
        weights = [w if w.maker else w._replace(maker=layer, name_in_maker=w.name) for w in weights]
    # In Keras 3, `TimeDistributed(dense, trainable=False)` leaves `dense` trainable.
    is_wrapper = layer.kind in (*catalog.WRAPPED_KEYS, "Bidirectional", "StackedRNNCells")
    if layer.trainable or (is_wrapper and layer.rules.keras_3):
        return weights
    return [frozen(weight) for weight in weights]


def _with_adapter(weights: list[Weight], rank: int) -> list[Weight]:
    kernel, *others = weights
    *leading, width = kernel.shape or ()
    down = Weight(f"lora_{kernel.name}_a", (*leading, rank))
    return [frozen(kernel), *others, down, Weight(f"lora_{kernel.name}_b", (rank, width))]


def _stacked_cells(layer: Layer, shapes: Shapes) -> list[Weight]:
    weights = []
    for index, cell in enumerate(layer.cells()):
        weights += under(f"cell_{index}", _weights(cell, shapes))
        shapes = [(None, cell.config["units"])]
    return weights


def _bidirectional(layer: Layer, shapes: Shapes) -> list[Weight]:
    forward = layer.inner("layer")
    backward = layer.inner("backward_layer") if layer.config.get("backward_layer") else forward
    is_given = backward is not forward and (
        backward.name.removeprefix("backward_") != forward.name.removeprefix("forward_")
    )
    # It copies the layer that it wraps. Only a `backward_layer` of the author's is used as it is.
    copies = under("forward", _weights(forward, shapes))
    given = under("backward", _weights(backward, shapes))
    if not is_given:
        copies, given = copies + given, []
    return [weight._replace(maker=layer, name_in_maker=weight.name) for weight in copies] + given


def _time_distributed(layer: Layer, shapes: Shapes) -> list[Weight]:
    return _weights(layer.inner("layer"), [time_step(shape) for shape in shapes])


def _spectral_normalization(layer: Layer, shapes: Shapes) -> list[Weight]:
    weights = _weights(layer.inner("layer"), shapes)
    return [*weights, Weight("vector_u", (1, size_at(weights[0].shape, -1)), VariableRole.STATE)]


_RULES: dict[str, Rule] = {
    **LAYER_RULES,
    "RNN": lambda layer, shapes: _weights(layer.inner("cell"), shapes),
    "StackedRNNCells": _stacked_cells,
    "Bidirectional": _bidirectional,
    "TimeDistributed": _time_distributed,
    "SpectralNormalization": _spectral_normalization,
}
