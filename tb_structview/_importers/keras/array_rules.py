"""The batch of each Keras layer's result, and the work that the layer takes.

`shapes.py` has found every other length of a layer's results. Operations have the rules here.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from tb_structview._arrays import arithmetic, layout, products
from tb_structview._arrays.array import UNKNOWABLE, UNKNOWN, Array, Call, Rule, by_type
from tb_structview._arrays.counts import UNCOUNTED, Count, product
from tb_structview._importers.keras import catalog
from tb_structview._importers.keras.attributes import TENSOR
from tb_structview._layer_specs import Lengths
from tb_structview._ops import OpKind

_MAX_RESULTS = 16  # A stack of recurrent cells gives each one's states.
_SLIDING = (
    catalog.CONVOLUTIONS
    | catalog.TRANSPOSED_CONVOLUTIONS
    | catalog.DEPTHWISE_CONVOLUTIONS
    | catalog.SEPARABLE_CONVOLUTIONS
)


def _results(call: Call) -> list[Array]:
    """A first length that the JSON leaves open is the batch, and passes from layer to layer."""
    batch = (call.operands[0].shape or (None,))[0]
    found = []
    for port in range(_MAX_RESULTS):
        if (shape := call.stated(port)) is None:
            break
        found.append(Array((batch, *shape[1:]) if shape and shape[0] is None else shape))
    return found


def _weights(call: Call) -> dict[str, Lengths]:
    """The kernels by name. Keras adds an adapter to its kernel, so the data meets only that."""
    sources = map(call.source, range(len(call.operands)))
    return {
        source.name: Array(source.stated()).lengths
        for source in sources
        if source.spec.kind is OpKind.VARIABLE and source.name.endswith("kernel")
    }


def _size(kernels: dict[str, Lengths]) -> Count:
    return sum(map(product, kernels.values()), Count())


def _space(call: Call, lengths: Lengths, leading: int = 1) -> Lengths:
    """All but the channels."""
    is_first = "channels_first" in str(call.attributes)
    return layout.replaced(lengths, leading if is_first else -1)


def _layer(count: Callable[[Call, Lengths], Count]) -> Rule:
    def rule(call: Call) -> Sequence[Array]:
        first, *others = _results(call)
        return [Array(first.shape, None, count(call, first.lengths)), *others]

    return rule


def _convolution(call: Call, result: Lengths) -> Count:
    is_transposed = call.spec.identity in catalog.TRANSPOSED_CONVOLUTIONS
    positions = _space(call, call.operands[0].lengths if is_transposed else result)
    return product(positions) * _size(_weights(call))


def _locally_connected(call: Call, result: Lengths) -> Count:
    """A convolution with a kernel for each place, however `implementation` stores those."""
    channels = call.operands[0].lengths[1 if "channels_first" in str(call.attributes) else -1]
    return product((*result, *call.attributes["kernel_size"], channels))


def _without_rule(call: Call) -> Array | Sequence[Array]:
    """A layer with a kernel is not taken to be free."""
    return _layer(lambda *_: UNCOUNTED)(call) if _weights(call) else _results(call)


def _recurrent(call: Call, result: Lengths) -> Count:
    """Each kernel is applied at each step. A convolutional cell's, at each place of its state."""
    kernels, steps = _weights(call), call.operands[0].lengths[:2]
    if not kernels:
        raise ValueError("a custom cell")
    axes = max(map(len, kernels.values())) - 2
    space = _space(call, result[-1 - axes :], 0)
    return product((*steps, *space)) * _size(kernels)


def _einsum_dense(call: Call, _: Lengths) -> Count:
    work = products.einsum(call.attributes["equation"], call.operands[:2]).multiply_adds
    return work or Count()


def _sequences(call: Call) -> tuple[Lengths, Lengths, Lengths]:
    """The query, the value and the key, which is the value unless it is given."""
    tensors = [
        x.lengths
        for i, x in enumerate(call.operands)
        if call.source(i).spec.kind is not OpKind.VARIABLE
    ]
    keywords = [
        key for key, value in call.attributes.items() if value == TENSOR and key.endswith("mask")
    ]
    query, value, *rest = tensors[: len(tensors) - len(keywords)]
    return query, value, rest[0] if rest and len(rest[0]) == len(value) else value


def _multi_head(call: Call, _: Lengths) -> Count:
    (query, value, key), kernels = _sequences(call), _weights(call)
    by_role = {name.split("/")[-2]: shape for name, shape in kernels.items()}
    rows = {"key": key, "value": value}
    work = sum(
        (product((*rows.get(role, query)[:-1], *shape)) for role, shape in by_role.items()), Count()
    )
    axes = call.attributes.get("attention_axes") or range(1, len(value) - 1)
    keys = product(value[axis] for axis in ([axes] if isinstance(axes, int) else axes)).exact
    return work + products.attended(
        (*query[:-1], *by_role["query"][1:]), keys, by_role["value"][-1]
    )


def _plain_attention(call: Call, _: Lengths) -> Count:
    """Additive scores are a sum, not a product."""
    query, value, _ = _sequences(call)
    if call.spec.identity == "Attention" and call.attributes.get("score_mode") != "concat":
        return products.attended(query, value[-2], value[-1])
    return product((*query[:-1], *value[-2:]))


def _dot(call: Call, result: Lengths) -> Count:
    axes = call.attributes["axes"]
    return product((*result, call.operands[0].lengths[axes if isinstance(axes, int) else axes[0]]))


def _wrapped(call: Call, result: Lengths) -> Count:
    """The wrapped layer's class and settings are one attribute: ("Dense", ("units", 5), ...)."""
    inner, kernels = call.attributes["layer"][0], _weights(call)
    lengths, leading = call.operands[0].lengths, 1 + (call.spec.identity == "TimeDistributed")
    if inner in (*catalog.GATE_COUNTS, "Bidirectional", "RNN") and len(lengths) == leading + 2:
        return product(lengths[:-1]) * _size(kernels)
    if inner in _SLIDING or inner == "Dense":
        positions = lengths if inner in catalog.TRANSPOSED_CONVOLUTIONS else result
        return product(_space(call, positions, leading)) * _size(kernels)
    is_free = inner in catalog.WEIGHTLESS or inner in (*catalog.NORMALIZATIONS, "Embedding")
    return Count() if is_free and inner not in ("Lambda", "Dot") else UNCOUNTED


def _each_step(call: Call) -> Array:
    lengths = call.operands[0].lengths
    return Array((product(lengths[:2]).exact, *lengths[2:]))


def _all_steps(call: Call) -> Array:
    return layout.reshape(call.operands[0], (-1, *Array(call.stated()).lengths[1:]))


def _setting(call: Call, *names: str, default: Any = None) -> Any:
    """An operation's config, or a keyword or the second argument of its call."""
    given = call.attributes
    for key in (key for name in names for key in (name, f"call.{name}")):
        if key in given:
            return given[key]
    return given["call"][1] if len(given.get("call", ())) > 1 else default


def _axes(call: Call, default: int | None = None) -> Any:
    axes = _setting(call, "axis", default=default)
    return (axes,) if isinstance(axes, int) else axes


def _matmul(call: Call) -> Array:
    flips = (bool(call.attributes.get(f"call.transpose_{side}")) for side in "ab")
    return products.matmul(call.operands[0], call.operands[1], *flips)


def _reshape(call: Call) -> Array:
    target = _setting(call, "newshape", "shape")
    return layout.reshape(call.operands[0], tuple(None if n == TENSOR else n for n in target))


def _transpose(call: Call) -> Array:
    order = _setting(call, "axes", "perm") or range(len(call.operands[0].lengths))[::-1]
    return layout.transpose(call.operands[0], order)


def _reduce(call: Call) -> Array:
    keeps = call.attributes.get("keepdims") or call.attributes.get("call.keepdims")
    return arithmetic.reduced(call.operands[0], _axes(call), bool(keeps), None)


_LAYERS = {
    "Dense": _layer(lambda call, result: product(result[:-1]) * _size(_weights(call))),
    "EinsumDense": _layer(_einsum_dense),
    " ".join(catalog.LOCALLY_CONNECTED): _layer(_locally_connected),
    "Dot": _layer(_dot),
    "Attention AdditiveAttention": _layer(_plain_attention),
    " ".join(catalog.ATTENTIONS): _layer(_multi_head),
    "TimeDistributed SpectralNormalization": _layer(_wrapped),
    "EachTimeStep": _each_step,
    "AllTimeSteps": _all_steps,
}
_OPERATIONS: dict[str, Rule] = {
    "Matmul tf.linalg.matmul": _matmul,
    "Einsum": lambda call: products.einsum(call.attributes["subscripts"], call.operands),
    "tf.einsum": lambda call: products.einsum(call.attributes["call"][0], call.operands),
    "Reshape tf.reshape": _reshape,
    "Transpose tf.compat.v1.transpose": _transpose,
    "ExpandDims tf.expand_dims": lambda call: layout.expand(call.operands[0], _axes(call)),
    "Squeeze tf.compat.v1.squeeze": lambda call: layout.squeeze(call.operands[0], _axes(call)),
    "Concatenate tf.concat": lambda call: layout.concatenate(call.operands, _axes(call, 0)[0]),
    "Stack tf.stack": lambda call: layout.stack(call.operands, _axes(call, 0)[0]),
    "Mean Sum Max Min tf.math.reduce_mean tf.math.reduce_sum tf.math.reduce_max": _reduce,
}
_BY_LAYER, _BY_OPERATION = by_type(_LAYERS), by_type(_OPERATIONS)
_BY_KIND = {OpKind.CONV: _layer(_convolution), OpKind.CELL: _layer(_recurrent)}


def rule_for(identity: str, kind: OpKind) -> Rule:
    if identity == "Lambda" or identity.endswith("(custom)"):
        return lambda call: Array((*_results(call), UNKNOWN)[0].shape, None, UNCOUNTED)
    of_layer = _BY_LAYER.get(identity) or _BY_KIND.get(kind) or _without_rule
    of_kind = arithmetic.same_shape if kind is OpKind.CAST else arithmetic.RULES_BY_KIND.get(kind)

    def rule(call: Call) -> Array | Sequence[Array]:
        """A layer and an operation may share a name, such as Reshape, but not their settings."""
        if identity in _BY_OPERATION:
            with suppress(*UNKNOWABLE):
                return _BY_OPERATION[identity](call)
        return of_kind(call) if of_kind and call.stated() is None else of_layer(call)

    return rule
