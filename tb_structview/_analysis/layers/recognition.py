"""Works out from a site's ops and weights what layer it is."""

from collections.abc import Container
from dataclasses import replace
from functools import lru_cache
from math import prod
from typing import NamedTuple

from tb_structview._analysis.layers.activations import activation_of
from tb_structview._analysis.layers.norm_axes import variant_by_axes
from tb_structview._analysis.literals import argument, numbers
from tb_structview._analysis.results import Flow
from tb_structview._graph import OpGraph, Shape
from tb_structview._layer_specs import LayerKind, LayerSpec, Variant
from tb_structview._names import last_part
from tb_structview._ops import ACTIVATIONS, ARITHMETIC, ROOTS, SUMS, OpKind

# How many ops before a normalization's scale are searched for its mean and variance. A layer norm
# with its casts and reshapes takes 12.
_NORM_SEARCH_OPS = 14
_LSTM_SIGMOIDS = 3  # The input, forget and output gates.
_MIN_ATTENTION_PRODUCTS = 4  # Its projections, and the products that score and sum.
_NORM_MARKS = ROOTS | {OpKind.BATCH_NORM, OpKind.DEVIATION}
_SQUARES = frozenset({OpKind.SQUARE, OpKind.POW})
_CENTRINGS = frozenset({OpKind.SUB, OpKind.SQUARED_DIFFERENCE, OpKind.BATCH_NORM})
_STATISTICS = frozenset({OpKind.MEAN, OpKind.SUM, OpKind.DEVIATION})
_NORM_NAMES = {
    "group": Variant.GROUP_NORM,
    "instance": Variant.INSTANCE_NORM,
    "layernorm": Variant.LAYER_NORM,
}
_PLAIN_VARIANTS = {
    OpKind.ADD: Variant.BIAS,
    OpKind.BIAS_ADD: Variant.BIAS,
    OpKind.MUL: Variant.SCALE,
    OpKind.LOOP_VARIABLE: Variant.INITIAL_STATE,
    OpKind.CONCAT: Variant.LEARNED_VALUE,
}
_UNACTIVATED_KINDS = (LayerKind.RECURRENT, LayerKind.ATTENTION)
_UNNAMED_ACTIVATION = "custom activation"
# Thousands of steps or blocks have a few specs among them, and a spec is slow to make.
_MAX_SHARED_SPECS = 1024
_shared_spec = lru_cache(maxsize=_MAX_SHARED_SPECS)(LayerSpec)


class SiteFacts(NamedTuple):
    name: str
    ops: list[int]
    anchor: int
    gates: list[OpKind]
    shapes: list[Shape | None]  # Of its weights, largest first.
    has_state: bool
    applications: Container[int]  # Those of every layer.


def describe_site(graph: OpGraph, flow: Flow, site: SiteFacts) -> LayerSpec:
    if declared := graph.declared_layers.get(site.anchor):
        spec = declared.spec
        if spec.kind is LayerKind.OTHER:
            # A norm that its author wrote out is declared as no more than the scale at its end.
            spec = _normalization(graph, flow, site) or spec
        if spec.activation or spec.kind in _UNACTIVATED_KINDS:
            return spec
    else:
        spec = (
            _cell(graph, flow, site)
            or _convolution(graph, flow, site)
            or _embedding(flow, site)
            or _attention(flow, site)
            or _dense(graph, flow, site)
            or _normalization(graph, flow, site)
            or _plain(flow, site)
        )
    if spec.kind is LayerKind.ATTENTION or spec.variant is Variant.PRELU or site.gates:
        return spec
    after = [op for op in site.ops if flow.rank[op] > flow.rank[site.anchor]]
    fused = None if declared else graph.dialect.settings(graph, site.anchor).get("activation")
    word = activation_of(graph, flow, after)
    # Left out, an activation without a name would make the layer look linear.
    word = _UNNAMED_ACTIVATION if word is None else word or str(fused or "")
    return _with_activation(spec, word)


@lru_cache(maxsize=_MAX_SHARED_SPECS)
def _with_activation(spec: LayerSpec, activation: str) -> LayerSpec:
    return replace(spec, activation=activation)


def _width(shape: Shape | None) -> int | None:
    return shape[-1] if shape else None


def _has_bias(flow: Flow, site: SiteFacts) -> bool:
    is_fused = flow.operand(site.anchor, "bias") is not None
    return is_fused or any(flow.kinds[op] in SUMS and op in site.applications for op in site.ops)


def _cell(graph: OpGraph, flow: Flow, site: SiteFacts) -> LayerSpec | None:
    kind = flow.kinds[site.anchor]
    if kind is OpKind.CELL:
        return graph.dialect.layer(graph, site.anchor, site.shapes[0])
    matrices = [shape for shape in site.shapes if shape and len(shape) > 1]
    if not matrices or kind not in (OpKind.MATMUL, OpKind.CONV):
        return None
    kernel = matrices[0][:-2] if kind is OpKind.CONV else None
    sigmoids = site.gates.count(OpKind.SIGMOID)
    if sigmoids >= _LSTM_SIGMOIDS:
        cell, gate_count = Variant.LSTM, sigmoids + 1
    elif sigmoids and OpKind.SUB in site.gates and len(matrices) > 1:
        cell, gate_count = Variant.GRU, 3
    elif _is_plain_cell(flow, site, matrices):
        return LayerSpec(LayerKind.RECURRENT, Variant.RNN, units=matrices[0][-1], kernel=kernel)
    else:
        return None
    units = _cell_units(site.shapes, matrices, gate_count)
    return _shared_spec(LayerKind.RECURRENT, cell, units=units, kernel=kernel)


def _cell_units(shapes: list[Shape | None], matrices: list[Shape], gate_count: int) -> int | None:
    """The gates lie side by side in one kernel or a few, or else each has its own."""
    widths = {shape[-1] for shape in matrices}
    kernels = [shape for shape in matrices if shape[:-1] != (2,)]  # A GRU may stack two biases.
    if len(widths) == 1 and len(kernels) >= gate_count:
        return widths.pop()
    # A bias is as wide as a kernel. A peephole, or a norm's scale, is only as wide as one gate.
    biases = [shape[0] or 0 for shape in shapes if shape and len(shape) == 1 and shape[0] in widths]
    return (sum(biases) or matrices[0][-1] or 0) // gate_count or None


def _is_plain_cell(flow: Flow, site: SiteFacts, matrices: list[Shape]) -> bool:
    """x·W + h·U with a square U, or [x, h]·W where h is the loop's state and the site's result."""
    products = {op for op in site.ops if flow.kinds[op] is OpKind.MATMUL}
    if len(matrices) == len(products) == 2 and matrices[0][-1] == matrices[1][-1]:
        side_by_side = all(
            flow.kinds[source] not in ACTIVATIONS or source not in site.ops
            for op in products
            for source in flow.inputs[op]
        )
        return side_by_side and any(shape[0] == shape[-1] for shape in matrices)
    joined = [s for s in flow.inputs[site.anchor] if flow.kinds[s] is OpKind.CONCAT]
    return any(
        flow.kinds[state] is OpKind.LOOP_VARIABLE and flow.inputs[state][1] in site.ops
        for op in joined
        for state in flow.inputs[op]
    )


def _convolution(graph: OpGraph, flow: Flow, site: SiteFacts) -> LayerSpec | None:
    convolutions = [op for op in site.ops if flow.kinds[op] is OpKind.CONV]
    if not convolutions:
        return None
    kernels = [shape for shape in site.shapes if shape and len(shape) > 2] or [()]
    first, last = (
        graph.dialect.layer(graph, op, max(kernels, key=key))
        for op, key in (
            (convolutions[0], lambda kernel: prod(n or 1 for n in kernel[:-2])),
            (convolutions[-1], lambda kernel: _width(kernel) or 0),
        )
    )
    if first is None or last is None:
        return None
    is_separable = (first.variant, last.variant) == (Variant.DEPTHWISE, Variant.CONV)
    # A convolution over one axis is run as one over two, of which the first has length 1.
    axes = -len(first.kernel or first.stride or ())
    dilation = _dilation_around(graph, flow, convolutions[0])
    is_padded_before = dilation or flow.kinds[_source(flow, convolutions[0])] is OpKind.PAD
    return replace(
        first,
        variant=Variant.SEPARABLE if is_separable else first.variant,
        units=last.units,
        stride=first.stride and first.stride[axes:],
        dilation=(dilation or first.dilation or ())[axes:] or None,
        padding=None if is_padded_before else first.padding,
        bias=_has_bias(flow, site),
    )


def _source(flow: Flow, convolution: int) -> int:
    """What a convolution reads, past the op that gives it a further axis."""
    source = flow.operand(convolution, "input")  # A transposed one takes it last.
    source = flow.inputs[convolution][0] if source is None else source
    is_expanded = flow.kinds[source] is OpKind.EXPAND and flow.inputs[source]
    return flow.inputs[source][0] if is_expanded else source


def _dilation_around(graph: OpGraph, flow: Flow, convolution: int) -> tuple[int, ...] | None:
    source = _source(flow, convolution)
    if flow.kinds[source] is not OpKind.SPACE_TO_BATCH:
        return None
    rates = argument(graph, flow, source, "dilation")
    return tuple(r for r in rates if isinstance(r, int)) if isinstance(rates, tuple) else None


def _embedding(flow: Flow, site: SiteFacts) -> LayerSpec | None:
    if flow.kinds[site.anchor] is not OpKind.GATHER:
        return None
    table = site.shapes[0] or (None,)
    return LayerSpec(LayerKind.EMBEDDING, units=table[-1], rows=table[0] if table[1:] else None)


def _attention(flow: Flow, site: SiteFacts) -> LayerSpec | None:
    """Scores made by the site's weights and turned into a weighted sum."""
    kinds = [flow.kinds[op] for op in site.ops]
    multiplicative = (
        kinds.count(OpKind.MATMUL) >= _MIN_ATTENTION_PRODUCTS and OpKind.SOFTMAX in kinds
    )
    additive = (
        flow.kinds[site.anchor] is OpKind.MUL
        and any(flow.kinds[op] is OpKind.TANH for op in flow.inputs[site.anchor])
        and any(flow.kinds[op] is OpKind.SUM for op in flow.consumers[site.anchor])
    )
    if not (multiplicative or additive):
        return None
    return LayerSpec(LayerKind.ATTENTION, units=_width(site.shapes[-1]))


def _dense(graph: OpGraph, flow: Flow, site: SiteFacts) -> LayerSpec | None:
    if flow.kinds[site.anchor] is not OpKind.MATMUL:
        return None
    kernel, last, bias = site.shapes[0], site.shapes[-1], _has_bias(flow, site)
    if kernel and len(kernel) > 2:
        taken = _width(graph.details.shape(*flow.operands(site.anchor)[0]))
        given = (graph.details.shape(site.ops[-1]) or ())[-2:] if kernel[0] == taken else ()
        if kernel[-2:] in (last, given):  # One projection for each attention head.
            return LayerSpec(LayerKind.DENSE, units=kernel[-1], heads=kernel[-2], bias=bias)
    transposed = graph.dialect.settings(graph, site.anchor).get("transposed_kernel") is True
    units = kernel[0] if kernel and transposed else _width(kernel)
    if kernel and len(kernel) == 2:  # A tied table is transposed.
        width, read = _width(graph.details.shape(site.anchor)), flow.operand(site.anchor, "kernel")
        if width and (width in kernel or len(site.shapes) == 1):
            units = width
        elif read is not None and _is_transposed_weight(flow, read):
            units = kernel[transposed]
    return _shared_spec(LayerKind.DENSE, units=units, bias=bias)


def _is_transposed_weight(flow: Flow, op: int) -> bool:
    sources = [flow.kinds[source] for source in flow.inputs[op][:1]]
    return flow.kinds[op] is OpKind.TRANSPOSE and sources == [OpKind.VARIABLE]


def _normalization(graph: OpGraph, flow: Flow, site: SiteFacts) -> LayerSpec | None:
    is_fused = flow.kinds[site.anchor] is OpKind.BATCH_NORM
    if not is_fused and flow.kinds[site.anchor] not in ARITHMETIC:
        return None
    before = [site.anchor] if is_fused else _ops_before(flow, site)
    if _NORM_MARKS.isdisjoint(flow.kinds[op] for op in before) or _is_logarithm(flow, before):
        return None
    return _shared_spec(
        LayerKind.NORMALIZATION,
        Variant.BATCH_NORM if is_fused else _norm_variant(graph, flow, site, before),
        units=_width(site.shapes[0]),
        epsilon=_epsilon(graph, flow, before),
    )


def _is_logarithm(flow: Flow, ops: list[int]) -> bool:
    """`sqrt(exp(log_variance))` is a learned deviation, and normalizes nothing."""
    return any(
        flow.kinds[op] is OpKind.EXP and flow.kinds[source] is OpKind.VARIABLE
        for op in ops
        for source in flow.inputs[op]
    )


def _norm_variant(graph: OpGraph, flow: Flow, site: SiteFacts, before: list[int]) -> Variant | None:
    kinds, name = {flow.kinds[op] for op in before}, last_part(site.name).lower().replace("_", "")
    averaged = [argument(graph, flow, op, "axis") for op in before if flow.kinds[op] is OpKind.MEAN]
    if (
        site.has_state
        or any(isinstance(axes, tuple) and 0 in axes for axes in averaged)
        or (not averaged and OpKind.BATCH_NORM not in kinds and "batch" in name)
    ):
        return Variant.BATCH_NORM
    if kinds.isdisjoint(_CENTRINGS) and (kinds & _SQUARES or "rms" in name):
        return Variant.RMS_NORM
    named = next((variant for word, variant in _NORM_NAMES.items() if word in name), None)
    root = flow.rank[next(op for op in before if flow.kinds[op] in _NORM_MARKS)]
    statistics = [op for op in before if flow.kinds[op] in _STATISTICS and flow.rank[op] <= root]
    if not statistics or OpKind.BATCH_NORM in kinds:  # Keras runs a layer norm as a batch norm.
        return named or Variant.LAYER_NORM
    variance = max(statistics, key=flow.rank.__getitem__)
    return variant_by_axes(graph, flow, variance, site.anchor, named)


def _epsilon(graph: OpGraph, flow: Flow, before: list[int]) -> float | None:
    """A fused norm's setting, or the constant in `rsqrt(variance + 1e-5)`."""
    nearest = next(op for op in before if flow.kinds[op] in _NORM_MARKS)
    found: list[object] = [graph.dialect.settings(graph, nearest).get("epsilon")]
    for total in flow.inputs[nearest] if flow.kinds[nearest] in ROOTS else ():
        for term in flow.inputs[total] if flow.kinds[total] is OpKind.ADD else ():
            found += numbers(graph, flow, term) or ()
    return next((value for value in found if isinstance(value, float)), None)


def _ops_before(flow: Flow, site: SiteFacts) -> list[int]:
    """The site's ops and the nearest that feed them, without leaves or other layers."""
    found = list(site.ops)
    for op in found:
        if len(found) > len(site.ops) + _NORM_SEARCH_OPS:
            break
        found += [
            source
            for source in flow.inputs[op]
            if flow.inputs[source] and source not in found and source not in site.applications
        ]
    return found


def _plain(flow: Flow, site: SiteFacts) -> LayerSpec:
    kind, shape = flow.kinds[site.anchor], site.shapes[0]
    variant = _PLAIN_VARIANTS.get(kind)
    if _is_logarithm(flow, _ops_before(flow, site)):
        variant = Variant.LEARNED_VALUE
    if kind is OpKind.MUL and _scales_negative_part(flow, site):
        variant = Variant.PRELU
    type_name = None if variant else flow.specs[site.anchor].word
    return LayerSpec(LayerKind.OTHER, variant, type_name, units=_width(shape), shape=shape)


def _scales_negative_part(flow: Flow, site: SiteFacts) -> bool:
    """`a * relu(-x)`, `a * minimum(x, 0)`, `a * (x - abs(x))`, `where(x > 0, x, a * x)`."""
    kinds, factors = flow.kinds, flow.inputs[site.anchor]
    for factor in factors:
        made_of = {kinds[source] for source in flow.inputs[factor]}
        is_negated = kinds[factor] is OpKind.RELU and any(
            kinds[op] is OpKind.NEG for op in site.ops
        )
        is_clipped = kinds[factor] is OpKind.MINIMUM and OpKind.CONST in made_of
        if is_negated or is_clipped or (kinds[factor] is OpKind.SUB and OpKind.ABS in made_of):
            return True
    return any(
        kinds[user] in (OpKind.SELECT, OpKind.MAXIMUM) and set(factors) & set(flow.inputs[user])
        for user in flow.consumers[site.anchor]
    )
