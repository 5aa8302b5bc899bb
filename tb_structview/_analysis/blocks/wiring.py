"""The short walks between dense layers that every kind of block is found by."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import takewhile

from tb_structview._analysis.inference import Inference
from tb_structview._analysis.results import Analysis, Block
from tb_structview._arrays.array import UNKNOWABLE
from tb_structview._block_specs import BlockSpec
from tb_structview._graph import Shape, Tensor, element_count
from tb_structview._layer_specs import LayerKind
from tb_structview._ops import (
    ACTIVATIONS,
    INPUTS,
    REARRANGEMENTS,
    RESHAPES,
    ROUTING,
    SUMS,
    OpKind,
)
from tb_structview._portable import OpFacts, PortableOp

# Rotary positions, a norm and repeated heads put about 40 ops between a projection and its use.
MAX_PATH_OPS = 96
PRODUCTS = frozenset({OpKind.MATMUL, OpKind.CONV})
# They hand on each element, or drop it in training.
_HANDING_ON = RESHAPES | {OpKind.TRANSPOSE, OpKind.DROPOUT}
_MIXING = ROUTING | PRODUCTS | {OpKind.CELL, OpKind.ATTENTION}
_ENDS = _MIXING | INPUTS | ACTIVATIONS


@dataclass
class Origin:
    """Where a tensor comes from, and the ops on the way."""

    products: list[int] = field(default_factory=list)  # The main ops of dense layers.
    ops: list[int] = field(default_factory=list)  # Nearest first.


class Wiring:
    def __init__(self, analysis: Analysis, inference: Inference) -> None:
        self.analysis, self.inference = analysis, inference
        self.graph, self.flow, self.kinds = analysis.graph, analysis.flow, analysis.flow.kinds
        self.varying, self.applications = analysis.model.varying, analysis.model.applications
        self._in_model = analysis.model.op_set
        # For the sum that ends an adapter: the main op of the adapted layer, and the adapter.
        self.adapted: dict[int, tuple[int, Block]] = {}
        self._adapters: dict[int, list[Block]] = {}  # By the main op of the adapted layer.

    def ops_of(self, kinds: Iterable[OpKind]) -> list[int]:
        return [op for op in self.flow.ops_of(kinds) if op in self.varying and op in self._in_model]

    def sources(self, op: int) -> list[int]:
        """The operands that carry data."""
        sources = [source for source in self.flow.inputs[op] if source in self.varying]
        return list(dict.fromkeys(sources)) if len(sources) > 1 else sources

    def users(self, op: int) -> list[int]:
        users = dict.fromkeys(self.flow.consumers[op])
        return [user for user in users if user in self.varying and user in self._in_model]

    def shape(self, tensor: Tensor | int) -> Shape | None:
        return self.inference.shape((tensor, 0) if isinstance(tensor, int) else tensor)

    def width(self, tensor: Tensor | int) -> int | None:
        return (self.shape(tensor) or (None,))[-1]

    def factors(self, product: int) -> list[Tensor]:
        """The last two, since an op that also adds takes its addend first."""
        return [t for t in self.flow.operands(product) if t.op in self.varying][-2:]

    def portable(self, op: int) -> PortableOp:
        """For its axes, permutation or equation, in whatever way the framework spells them."""
        spec, operands = self.flow.specs[op], self.flow.operands(op)
        settings = dict(self.graph.dialect.settings(self.graph, op))
        for name in ("axis", "permutation"):
            with suppress(*UNKNOWABLE):
                if (slot := spec.slot(name)) is not None:
                    settings[name] = self.inference.array(operands[slot]).known_integers()
        facts = OpFacts(spec, settings, [None] * len(operands), list(map(self.shape, operands)))
        try:
            return self.graph.dialect.portable(facts)
        except (*UNKNOWABLE, AttributeError):
            return PortableOp(OpKind.OPAQUE)

    def is_projection(self, op: int) -> bool:
        return (
            self.kinds[op] in PRODUCTS and op in self.applications and op in self.analysis.site_of
        )

    def units(self, projection: int) -> int | None:
        """The width of its result, over all heads."""
        site = self.analysis.sites[self.analysis.site_of[projection]]
        if site.anchor != projection or site.spec.kind not in (
            LayerKind.DENSE,
            LayerKind.CONVOLUTION,
        ):
            shape, axes = self.shape(projection), self.feature_axes(projection)
            if not shape or self.kinds[projection] is not OpKind.MATMUL or len(axes) > len(shape):
                return None
            return element_count(tuple(shape[axis] for axis in axes))
        return element_count((site.spec.heads or 1, site.spec.units))

    def feature_axes(self, projection: int) -> list[int]:
        """The axes of its result that its weight gives, counted from the end."""
        portable, rank = self.portable(projection), len(self.shape(projection) or ())
        if self.kinds[projection] is OpKind.CONV:
            return [portable.channel_axis % rank - rank] if rank else []
        sides, _, result = (portable.equation or "...ab,...bc->...ac").partition("->")
        terms, operands = sides.split(","), self.flow.inputs[projection]
        if len(terms) != len(operands):  # It adds a bias too.
            return [-1]
        data = "".join(t for t, op in zip(terms, operands, strict=True) if op in self.varying)
        last = result.replace(" ", "").rpartition(".")[2]
        return [place - len(last) for place, letter in enumerate(last) if letter not in data] or [
            -1
        ]

    def own_activation(self, projection: int) -> str:
        """One that is part of the op itself, as in a Keras layer."""
        declared = self.graph.declared_layers.get(projection)
        return (declared.spec.activation if declared else None) or ""

    def input_of(self, projection: int) -> int | None:
        """What a layer is applied to, before any reshape, cast or dropout."""
        sources = self.sources(projection)
        return self.before_reshapes(sources[0]) if len(sources) == 1 else None

    def before_reshapes(self, op: int) -> int:
        for _ in range(MAX_PATH_OPS):
            sources = self.sources(op)
            if len(sources) != 1 or not (self.kinds[op] in _HANDING_ON or self._drops_out(op)):
                break
            op = sources[0]
        return op

    def _drops_out(self, op: int) -> bool:
        """Written out, dropout scales by a constant, and multiplies or selects by noise."""
        kinds = (OpKind.MUL, OpKind.DIV, OpKind.SELECT)
        return self.kinds[op] in kinds and op not in self.applications

    def origin(self, op: int) -> Origin:
        """The dense layers whose results make up `op`. None for a sum, as on a residual path."""
        origin, seen, pending = Origin(), {op}, [op]
        is_joined = False
        for op in pending:  # Grows as it is read.
            kind = self.kinds[op]
            if len(pending) > MAX_PATH_OPS or (kind in _MIXING and not self.is_projection(op)):
                return Origin()
            origin.ops.append(op)
            if op in self.adapted:
                base, adapter = self.adapted[op]
                origin.products.append(base)
                origin.ops += adapter.ops
            elif self.is_projection(op):
                origin.products.append(op)
            else:
                is_joined |= kind is OpKind.CONCAT
                sources = [s for s in self._data_sources(op) if s not in seen]
                seen.update(sources)
                pending += sources
        return origin if len(origin.products) == 1 or is_joined else Origin()

    def _data_sources(self, op: int) -> list[int]:
        """Without tables of positions, which depend on data where the positions are an input."""
        sources = self.sources(op)
        if self.kinds[op] is OpKind.MUL and len(sources) > 1:
            return [source for source in sources if self.sinusoid_before(source) is None]
        return sources

    def sinusoid_before(self, op: int) -> int | None:
        """The sine or cosine that `op` is a rearranged or scaled copy of."""
        passing = REARRANGEMENTS | {OpKind.MUL, OpKind.GATHER, OpKind.TILE, OpKind.BROADCAST}
        for _ in range(MAX_PATH_OPS):
            kind, sources = self.kinds[op], self.flow.inputs[op]
            if kind is OpKind.SINUSOID:
                return op
            sources = tuple(s for s in sources if self.kinds[s] is not OpKind.CONST)
            if kind not in passing or not sources:
                break
            op = sources[0]
        return None

    def next_projection(self, op: int) -> list[int]:
        """The ops up to the one dense layer that reads `op`, or nothing if others read it too."""
        found, seen = [op], {op}
        for current in found:  # Grows as it is read.
            if self.is_projection(current) and current != op:
                continue
            for user in self.users(current):
                is_sum = self.kinds[user] in SUMS and len(self.sources(user)) > 1
                is_end = self.kinds[user] in _ENDS and not self.is_projection(user)
                if (
                    is_end
                    or len(found) > MAX_PATH_OPS
                    or (is_sum and user not in self.analysis.site_of)
                ):
                    return []
                if user not in seen:
                    seen.add(user)
                    found.append(user)
        ends = [end for end in found[1:] if self.is_projection(end)]
        adapters = [adapter for end in ends for adapter in self._adapters.get(end, ())]
        side_paths = {op for adapter in adapters for op in adapter.ops} - self._adapters.keys()
        main = [end for end in ends if end not in side_paths]
        if len(main) != 1:
            return []
        return [*(op for op in found[1:] if op != main[0]), *side_paths, main[0]]

    def add_adapter(self, total: int, base: int, adapter: Block) -> None:
        self.adapted[total] = base, adapter
        self._adapters.setdefault(base, []).append(adapter)

    def block(self, spec: BlockSpec, ops: Iterable[int], main: Iterable[int]) -> Block:
        """Made of these ops and the whole of their sites. `main` are the ops that lead the list."""
        analysis = self.analysis
        inside = set(ops)
        sites = sorted(
            {analysis.site_of[op] for op in inside & self.applications if op in analysis.site_of}
        )
        inside.update(op for site in sites for op in analysis.sites[site].ops)
        first = [analysis.sites[analysis.site_of[op]].layer for op in main]
        layers = tuple(dict.fromkeys([*first, *(analysis.sites[site].layer for site in sites)]))
        in_order = tuple(sorted(inside, key=self.flow.rank.__getitem__))
        return Block(self._name(layers), spec, layers, tuple(sites), in_order)

    def _name(self, layers: tuple[int, ...]) -> str:
        """The scope that holds its layers, or else its first layer's name."""
        members = [self.analysis.layers[index] for index in layers]
        levels = zip(*(layer.path for layer in members), strict=False)
        scope = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
        return self.graph.dialect.scope_separator.join(scope) or members[0].name
