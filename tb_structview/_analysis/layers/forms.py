"""Says what a person would call a site: its kind, size and activation."""

from collections.abc import Container
from dataclasses import dataclass, replace
from math import prod

from tb_structview._analysis import op_tables
from tb_structview._analysis.literals import numbers
from tb_structview._analysis.results import Flow
from tb_structview._graph import LayerForm, LayerKind, OpGraph, Shape
from tb_structview._names import last_part
from tb_structview._wording import shape_text

# How many ops before a normalization's scale are searched for its mean and variance.
_NORM_SEARCH_OPS = 14
_LSTM_SIGMOIDS = 3  # The input, forget and output gates.
_MIN_ATTENTION_PRODUCTS = 4  # Its projections, and the products that score and sum.
_NORM_NAMES = {"group": "GroupNorm", "instance": "InstanceNorm", "rms": "RMSNorm"}
_PLAIN_TITLES = {
    "Add": "Bias",
    "BiasAdd": "Bias",
    "Mul": "Scale",
    "LoopVariable": "Initial state",
    "ConcatV2": "Learned value",
}


@dataclass(frozen=True)
class SiteFacts:
    name: str
    ops: list[int]
    anchor: int
    gates: list[str]
    shapes: list[Shape | None]  # Of its weights, largest first.
    has_state: bool
    applications: Container[int]  # Those of every layer.


def describe_site(graph: OpGraph, flow: Flow, site: SiteFacts) -> LayerForm:
    declared = graph.declared_layers.get(site.anchor)
    if declared and flow.types[site.anchor] in op_tables.SCALINGS:
        # A norm that its author wrote out is declared as no more than the scale at its end.
        declared = replace(declared, form=_normalization(graph, flow, site) or declared.form)
    form = (
        (declared.form if declared else None)
        or _cell(graph, flow, site)
        or _convolution(graph, flow, site)
        or _embedding(flow, site)
        or _attention(flow, site)
        or _dense(graph, flow, site)
        or _normalization(graph, flow, site)
        or _plain(flow, site)
    )
    if declared and form.kind is LayerKind.RECURRENT:
        return form
    if form.activation or form.kind is LayerKind.ATTENTION or form.title == "PReLU" or site.gates:
        return form
    return replace(form, activation=_activation(graph, flow, site))


def _width(shape: Shape | None) -> int | None:
    return shape[-1] if shape else None


def _sized(kind: LayerKind, title: str, units: int | None) -> LayerForm:
    return LayerForm(kind, title, "" if units is None else str(units), units=units)


def _cell(graph: OpGraph, flow: Flow, site: SiteFacts) -> LayerForm | None:
    kind = flow.types[site.anchor]
    if kind in op_tables.FUSED_CELLS:
        return _sized(
            LayerKind.RECURRENT, op_tables.FUSED_CELLS[kind], _cell_units(graph, site, kind)
        )
    matrices = [shape for shape in site.shapes if shape and len(shape) > 1]
    if not matrices or kind not in op_tables.KERNEL_OPERAND or kind in op_tables.LOOKUPS:
        return None
    prefix = "Conv" if kind in op_tables.CONVOLUTIONS else ""
    columns = sum(shape[-1] or 0 for shape in site.shapes if shape and len(shape) == 1)
    sigmoids = site.gates.count("Sigmoid")
    if sigmoids >= _LSTM_SIGMOIDS:
        title, gate_count = "LSTM", sigmoids + 1
    elif sigmoids and "Sub" in site.gates and len(matrices) > 1:
        title, gate_count = "GRU", 3
    elif _is_plain_cell(flow, site, matrices):
        return _sized(LayerKind.RECURRENT, f"{prefix}RNN", matrices[0][-1])
    else:
        return None
    columns = columns or matrices[0][-1] or 0
    return _sized(LayerKind.RECURRENT, prefix + title, columns // gate_count or None)


def _cell_units(graph: OpGraph, site: SiteFacts, kind: str) -> int | None:
    columns = _width(site.shapes[0])
    gate_count = {"LSTM": 4, "GRU": 2}.get(op_tables.FUSED_CELLS[kind])
    if columns and gate_count:
        return columns // gate_count
    return _width(graph.details.shape(site.anchor))


def _is_plain_cell(flow: Flow, site: SiteFacts, matrices: list[Shape]) -> bool:
    """x·W + h·U with a square U, or [x, h]·W where h is the loop's state and the site's result."""
    products = {op for op in site.ops if flow.types[op] in op_tables.MATRIX_PRODUCTS}
    if len(matrices) == len(products) == 2 and matrices[0][-1] == matrices[1][-1]:
        side_by_side = all(
            flow.types[source] not in op_tables.ACTIVATIONS or source not in site.ops
            for op in products
            for source in flow.inputs[op]
        )
        return side_by_side and any(shape[0] == shape[-1] for shape in matrices)
    joined = [s for s in flow.inputs[site.anchor] if flow.types[s] == "ConcatV2"]
    return any(
        flow.types[state] == "LoopVariable" and flow.inputs[state][1] in site.ops
        for op in joined
        for state in flow.inputs[op]
    )


def _convolution(graph: OpGraph, flow: Flow, site: SiteFacts) -> LayerForm | None:
    convolutions = [op for op in site.ops if flow.types[op] in op_tables.CONVOLUTIONS]
    if not convolutions:
        return None
    titles = {op_tables.CONVOLUTIONS[flow.types[op]] for op in convolutions}
    separable = titles == {"Conv", "DepthwiseConv"}
    title = "SeparableConv" if separable else op_tables.CONVOLUTIONS[flow.types[convolutions[0]]]
    kernels = [shape for shape in site.shapes if shape and len(shape) > 2]
    if not kernels:
        return LayerForm(LayerKind.CONVOLUTION, title)
    window = max((kernel[:-2] for kernel in kernels), key=lambda w: prod(n or 1 for n in w))
    fan_in, units = max(kernels, key=lambda kernel: kernel[-1] or 0)[-2:]
    if title == "ConvTranspose":
        units = fan_in
    elif title == "DepthwiseConv" and fan_in and units:
        units *= fan_in
    form = _sized(LayerKind.CONVOLUTION, f"{title} {shape_text(window)}", units)
    form = replace(form, dilation=_dilation(graph, flow, convolutions[0]))
    stride = _largest(graph.details.attributes(convolutions[0]).get("strides"))
    return replace(form, size=f"{form.size} /{stride}") if stride > 1 else form


def _dilation(graph: OpGraph, flow: Flow, convolution: int) -> int:
    """TensorFlow often dilates by moving space into the batch around a plain convolution."""
    for source in flow.inputs[convolution][:1]:
        # A convolution over one axis is given a second.
        for op in flow.inputs[source][:1] if flow.types[source] == "ExpandDims" else (source,):
            if flow.types[op] == op_tables.DILATION and len(flow.inputs[op]) > 1:
                return _largest(numbers(graph, flow, flow.inputs[op][1]))
    return _largest(graph.details.attributes(convolution).get("dilations"))


def _largest(sizes: object) -> int:
    items = sizes if isinstance(sizes, tuple) else ()
    return max((size for size in items if isinstance(size, int)), default=1)


def _embedding(flow: Flow, site: SiteFacts) -> LayerForm | None:
    if flow.types[site.anchor] not in op_tables.LOOKUPS:
        return None
    table = site.shapes[0]
    size = shape_text(table) if table else ""
    return LayerForm(LayerKind.EMBEDDING, "Embedding", size, units=_width(table))


def _attention(flow: Flow, site: SiteFacts) -> LayerForm | None:
    """Scores made by the site's weights and turned into a weighted sum."""
    kinds = [flow.types[op] for op in site.ops]
    products = sum(kind in op_tables.MATRIX_PRODUCTS for kind in kinds)
    multiplicative = products >= _MIN_ATTENTION_PRODUCTS and "Softmax" in kinds
    additive = (
        flow.types[site.anchor] == "Mul"
        and any(flow.types[op] == "Tanh" for op in flow.inputs[site.anchor])
        and any(flow.types[op] == "Sum" for op in flow.consumers[site.anchor])
    )
    if not (multiplicative or additive):
        return None
    return _sized(LayerKind.ATTENTION, "Attention", _width(site.shapes[-1]))


def _dense(graph: OpGraph, flow: Flow, site: SiteFacts) -> LayerForm | None:
    if flow.types[site.anchor] not in op_tables.MATRIX_PRODUCTS:
        return None
    kernel, last = site.shapes[0], site.shapes[-1]
    taken = _width(graph.details.shape(*flow.operands(site.anchor)[0]))
    heads = (graph.details.shape(site.ops[-1]) or ())[-2:] if kernel and kernel[0] == taken else ()
    if kernel and len(kernel) > 2 and kernel[-2:] in (last, heads):
        # One projection for each attention head.
        return LayerForm(LayerKind.DENSE, "Dense", shape_text(kernel[-2:]), units=kernel[-1])
    transposed = graph.details.attributes(site.anchor).get("transpose_b") is True
    units = kernel[0] if kernel and transposed else _width(kernel)
    if len(site.shapes) == 1 and kernel and len(kernel) == 2:
        units = _width(graph.details.shape(site.anchor)) or units  # A tied table is transposed.
    return _sized(LayerKind.DENSE, "Dense", units)


def _normalization(graph: OpGraph, flow: Flow, site: SiteFacts) -> LayerForm | None:
    if flow.types[site.anchor] == "FusedBatchNorm":
        return _sized(LayerKind.NORMALIZATION, "BatchNorm", _width(site.shapes[0]))
    if flow.types[site.anchor] not in op_tables.ARITHMETIC | op_tables.SCALINGS:
        return None
    before = _ops_before(flow, site)
    kinds = {flow.types[op] for op in before}
    if kinds.isdisjoint(op_tables.NORM_MARKS):
        return None
    over_batch = any(
        0 in (numbers(graph, flow, flow.inputs[op][-1]) or ())
        for op in before
        if flow.types[op] == "Mean" and flow.inputs[op]
    )
    name = last_part(site.name).lower()
    titles = [title for word, title in _NORM_NAMES.items() if word in name]
    if (
        site.has_state
        or over_batch
        or ("Mean" not in kinds and "FusedBatchNorm" not in kinds and "batch" in name)
    ):
        titles = ["BatchNorm"]
    is_uncentred = kinds & op_tables.SQUARES and kinds.isdisjoint(op_tables.CENTRINGS)
    title = next(iter(titles), "RMSNorm" if is_uncentred else "LayerNorm")
    return _sized(LayerKind.NORMALIZATION, title, _width(site.shapes[0]))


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


def _plain(flow: Flow, site: SiteFacts) -> LayerForm:
    kind, shape = flow.types[site.anchor], site.shapes[0]
    size = shape_text(shape) if shape else ""
    if kind == "Mul" and any(flow.types[op] == "Relu" for op in flow.inputs[site.anchor]):
        kind = "PReLU" if any(flow.types[op] == "Neg" for op in site.ops) else kind
    title = _PLAIN_TITLES.get(kind, kind.removeprefix("aten::"))
    return LayerForm(LayerKind.OTHER, title, size, units=_width(shape))


def _activation(graph: OpGraph, flow: Flow, site: SiteFacts) -> str:
    after = [op for op in site.ops if flow.rank[op] > flow.rank[site.anchor]]
    kinds = [flow.types[op] for op in after]
    if "Erf" in kinds or "Erfc" in kinds or ("Pow" in kinds and "Tanh" in kinds):
        return "gelu"
    for op in reversed(after):
        if flow.types[op] in op_tables.ACTIVATIONS:
            gated = flow.types[op] == "Sigmoid" and any(
                flow.types[user] == "Mul" and set(flow.inputs[user]) <= set(site.ops)
                for user in flow.consumers[op]
                if user in after
            )
            named = graph.details.attributes(op).get("activation", "")
            return "swish" if gated else op_tables.ACTIVATIONS[flow.types[op]] or str(named)
    return ""
