"""What Keras JSON cannot tell."""

from tb_structview._importers.keras import catalog
from tb_structview._importers.keras.layers import Layer
from tb_structview._importers.keras.models import Site
from tb_structview._importers.keras.weights import weights_of

_MAX_NAMED = 5


def find_lookalikes(siblings: dict[Layer, tuple[Site, ...]]) -> dict[Layer, bool]:
    """Weighted layers that look like one in another model, and whether they may well be that one.

    `to_json` writes a layer that two models share in each of them, with no mark.
    """
    first: dict[str, Layer] = {}
    reuse_names: dict[tuple[int, int], bool] = {}
    lookalikes = {}
    for layer, sites in siblings.items():
        known = first.setdefault(layer.name, layer)
        if known is not layer and _are_alike(known, layer):
            pair = (id(siblings[known]), id(sites))
            if pair not in reuse_names:
                reuse_names[pair] = _reuse_names(siblings[known], sites)
            lookalikes[layer] = not reuse_names[pair]
    return lookalikes


def caveats(layers: list[Layer], unknown: list[Layer], lookalikes: list[Layer]) -> tuple[str, ...]:
    found = []
    if unknown:
        found.append(
            "Keras JSON does not hold the code or the weights of "
            f"{_listed([layer.class_name for layer in unknown])}: parameters are unknown, and only "
            "settings are compared."
        )
    if lambdas := [layer.name for layer in layers if layer.kind == "Lambda"]:
        found.append(
            f"Lambda layers ({_listed(lambdas)}) are compared by their own bytecode; the functions "
            "and globals that they use are not in the file."
        )
    if lookalikes:
        found.append(
            "Keras JSON does not say whether equal layers in different nested models "
            f"({_listed([layer.name for layer in lookalikes])}) share weights. "
            "They are shown apart."
        )
    return tuple(found)


def stored_caveats(weighted: list[Layer]) -> tuple[str, ...]:
    custom = [layer.class_name for layer in weighted if weights_of(layer, [None] * 3) is None]
    message = (
        f"The file holds the weights of {_listed(custom)}, but not the code, nor which weights are "
        "trained. All count as trainable, except counters and moving statistics."
    )
    return (message,) if custom else ()


def _are_alike(a: Layer, b: Layer) -> bool:
    return (a.class_name, a.config, a.built_for) == (b.class_name, b.config, b.built_for)


def _reuse_names(a: tuple[Site, ...], b: tuple[Site, ...]) -> bool:
    """Whether two models look built by one function, which names its layers the same each time."""
    ours, theirs = ({site.layer.name: site.layer for site in sites} for sites in (a, b))
    common = ours.keys() & theirs.keys()
    if ours.keys() == theirs.keys() or len(common) == min(len(ours), len(theirs)) > 1:
        return True
    return any(
        ours[name].kind in catalog.WEIGHTLESS or not _are_alike(ours[name], theirs[name])
        for name in common
    )


def _listed(names: list[str]) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:_MAX_NAMED]) + (", …" if len(distinct) > _MAX_NAMED else "")
