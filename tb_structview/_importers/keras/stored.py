"""Gives layers the arrays that Keras saved for them, where their configs cannot tell."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from tb_structview._graph import VariableRole, element_count, known_sum, shapes_agree
from tb_structview._importers.keras.layers import Layer, read_layer
from tb_structview._importers.keras.models import Model
from tb_structview._importers.keras.weight_rules import Weight
from tb_structview._names import last_part, parent_scope
from tb_structview._sources.payload import StoredArray, StoredWeights

_NOT_WEIGHTS = re.compile(r"^_?(optimizer|metrics|compile_metrics|loss)|seed_generator")
_NUMBERED = re.compile(r"(.*?)(?:_(\d+))?", re.S)
_BATCH_NORM_ARRAYS = 4


def assign_arrays(model: Model, stored: StoredWeights) -> dict[Layer, list[Weight]] | None:
    """Each layer's arrays. None if any has no one layer, since a count would then be wrong."""
    arrays = [array for array in stored.arrays if not _NOT_WEIGHTS.search(_key(array))]
    assigned: dict[Layer, list[StoredArray]] = defaultdict(list)
    folders = dict(_folders(model, "layers/")) if stored.in_archive else {}
    for array in arrays:
        found = _in_archive(array, folders) if stored.in_archive else _in_h5(array, model)
        if found is None:
            return None
        assigned[found[0]].append(array._replace(path=found[1]))
    return {layer: _weights(own) for layer, own in assigned.items()} if arrays else None


def completed(derived: list[Weight] | None, stored: list[Weight]) -> list[Weight]:
    """What the config says, unless it leaves a length open or the file holds other weights.

    An .h5 file does not name modules, so an author's `Attention` looks like Keras' own.
    """
    if derived is None:
        return stored
    total = known_sum(element_count(weight.shape) for weight in derived)
    if not stored or total == known_sum(element_count(weight.shape) for weight in stored):
        return derived
    pairs = list(zip(derived, stored, strict=False))
    if len(derived) == len(stored) and all(shapes_agree(a.shape, b.shape) for a, b in pairs):
        return [weight._replace(shape=other.shape) for weight, other in pairs]
    return stored


def _key(array: StoredArray) -> str:
    return array.path if array.layer is None else f"/{array.path}"


def _weights(arrays: list[StoredArray]) -> list[Weight]:
    """No file says what is trainable. Counters and moving statistics are told by name and shape."""
    siblings = defaultdict(list)
    for array in arrays:
        siblings[parent_scope(array.path)].append(array.shape)
    weights, names = [], Counter[str]()
    for array in arrays:
        name, shapes = last_part(array.path), siblings[parent_scope(array.path)]
        is_norm = len(shapes) == _BATCH_NORM_ARRAYS and set(shapes) == {array.shape[:1]}
        is_statistic = name.startswith("moving_") or (is_norm and name in ("2", "3"))
        is_state = is_statistic or not (array.is_float or len(array.shape) > 1)
        # Dots, because a scope of its own would make a part of the layer look like a layer.
        path = array.path.replace("vars/", "weight_").replace("/", ".")
        names[path] += 1
        unique = path if names[path] == 1 else f"{path}_{names[path]}"
        role = VariableRole.STATE if is_state else VariableRole.TRAINABLE
        weights.append(Weight(unique, array.shape, role))
    return weights


def _leaves(model: Model, outer: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Layer]]:
    for layer, nested in {site.layer: site.model for site in model.sites}.items():
        if nested is None:
            yield (*outer, layer.name), layer
        else:
            yield from _leaves(nested, (*outer, layer.name))


def _in_h5(array: StoredArray, model: Model) -> tuple[Layer, str] | None:
    """A nested model's arrays are listed together. Only their names tell whose each one is."""
    site = next((site for site in model.sites if site.layer.name == array.layer), None)
    if site is None:
        return None
    text = "/" + re.sub(r":\d+$", "", array.path)
    if site.model is None:
        return site.layer, text.partition(f"/{site.layer.name}/")[2] or text[1:]
    ranked = sorted(
        (
            (-sum(f"/{name}/" in text for name in path), text.index(f"/{path[-1]}/"), index, layer)
            for index, (path, layer) in enumerate(_leaves(site.model))
            if f"/{path[-1]}/" in text
        )
    )
    if not ranked or (len(ranked) > 1 and ranked[0][:2] == ranked[1][:2]):
        return None
    layer = ranked[0][-1]
    return layer, text.partition(f"/{layer.name}/")[2]


def _folders(model: Model, prefix: str) -> Iterator[tuple[str, Layer]]:
    """An archive names a layer by its class and its place among those: `dense`, `dense_1`."""
    sites = {site.layer.name: site for site in model.sites}
    counts = Counter[str]()
    for entry in model.layer.config["layers"]:
        listed = read_layer(entry, model.layer.rules)
        if listed.is_operation or (site := sites.pop(listed.name, None)) is None:
            continue
        name = _plain(listed.class_name)
        folder = f"{prefix}{name}{f'_{counts[name]}' if counts[name] else ''}/"
        counts[name] += 1
        if site.model is None:
            yield folder, site.layer
        else:
            wrapper = "" if site.model.layer is site.layer else "layer/"
            yield from _folders(site.model, f"{folder}{wrapper}layers/")


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()


def _in_archive(array: StoredArray, folders: dict[str, Layer]) -> tuple[Layer, str] | None:
    parts, folder = array.path.split("/"), ""
    for depth, part in enumerate(parts, start=1):
        match = _NUMBERED.fullmatch(part)
        name, number = match.groups() if match else (part, None)
        folder += f"{_plain(name)}{f'_{number}' if number else ''}/"
        if folder in folders:
            return folders[folder], "/".join(parts[depth:])
    return None
