"""Capturing a live model."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from tb_structview._analysis import analyse
from tb_structview._api.provenance import Provenance
from tb_structview._api.structures import Structure
from tb_structview._collector import collector_paused
from tb_structview._importers import import_graph
from tb_structview._importers.recorded.stored import framework_of
from tb_structview._live import payload_of
from tb_structview._sources.payload import Format


def trace(
    model: Any,
    *example_inputs: Any,
    kwargs: Mapping[str, Any] | None = None,
    training: bool = False,
) -> Structure:
    """Captures a live model, and leaves it as it was.

    Args:
        model: A `torch.nn.Module`, a Keras model or layer, a callable `tf.Module`, a `tf.function`,
            a `ConcreteFunction`, a `tf.Graph` or a `GraphDef`; a Flax or Equinox module, or a JAX
            function whose first argument is its tree of parameters.
        *example_inputs: The arguments to call `model` with, nested as it takes them. A PyTorch
            model is run on them. TensorFlow uses only their shapes and dtypes, takes
            `tf.TensorSpec`s too, and needs none for a Functional or built Sequential model.
            JAX too uses only shapes and dtypes, and takes `jax.ShapeDtypeStruct`s.
        kwargs: The keyword arguments to call `model` with.
        training: Whether to show the model as it runs in training. The other mode is captured
            too, and `diff` compares both.

    Raises:
        GraphError: If `model` cannot be traced. For PyTorch it names the module that raised.
    """
    payload = payload_of(model, example_inputs, training, kwargs)
    framework = framework_of(payload.content) if payload.format is Format.GRAPH_DEF else ""
    provenance = Provenance(PurePath(payload.origin), "graph", framework or payload.format.value)
    with collector_paused():
        return Structure(analyse(import_graph(payload)), provenance)
