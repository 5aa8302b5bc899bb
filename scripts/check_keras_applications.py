"""Holds the layers and parameter counts of keras.applications models to Keras' own.

Each model is read three ways: live, with its variables' names; as tf.summary.graph would log it,
with none; and as JSON. Usage: python scripts/check_keras_applications.py [MODEL...]
"""

import math
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

import tb_structview as sv

MODELS = (
    "VGG16",
    "MobileNet",
    "MobileNetV2",
    "MobileNetV3Small",
    "Xception",
    "InceptionV3",
    "ResNet50V2",
    "DenseNet121",
    "EfficientNetB0",
    "EfficientNetV2B0",
    "ConvNeXtTiny",
    "NASNetMobile",
)


def logged_graph(model: Any) -> Any:
    function = tf.function(lambda inputs: model(inputs, training=False), autograph=False)
    graph = function.get_concrete_function(tf.TensorSpec(model.input_shape)).graph
    return graph.as_graph_def(add_shapes=True)


def sources(model: Any, folder: Path) -> dict[str, Any]:
    config = folder / "model.json"
    config.write_text(model.to_json(), encoding="utf-8")
    return {"live": model, "logged": logged_graph(model), "JSON": config}


def weighted_layers(model: Any) -> list[str]:
    names = []
    pending = list(model.layers)
    for layer in pending:
        if isinstance(layer, keras.Model):
            pending += layer.layers
        elif layer.trainable_weights:
            names.append(layer.name)
    return names


def mismatches(model: Any, source: Any) -> Iterator[str]:
    description = sv.load(source).to_dict()
    parameters = sum(math.prod(weight.shape) for weight in model.trainable_weights)
    if description["trainable_parameters"] != parameters:
        yield f"{description['trainable_parameters']} parameters, not {parameters}"
    found = sorted(layer["name"].rpartition("/")[2] for layer in description["layers"])
    expected = sorted(weighted_layers(model))
    if found != expected:
        differing = sorted(set(found) ^ set(expected))[:5]
        yield f"{len(found)} layers, not {len(expected)}; they differ in {differing}"


def main(names: list[str]) -> int:
    failures = 0
    for name in names:
        model = getattr(keras.applications, name)(weights=None)
        with tempfile.TemporaryDirectory() as folder:
            for way, source in sources(model, Path(folder)).items():
                wrong = list(mismatches(model, source))
                failures += bool(wrong)
                print(f"{name} ({way}): {'; '.join(wrong) or 'equal'}", flush=True)
        keras.backend.clear_session()
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(MODELS)))
