"""Puts back together what JAX takes apart: activations, means, softmax, norms, lookups, dropout.

Each is known by its arithmetic. What fits no pattern stays as it was traced.
"""

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeAlias

from tb_structview._graph import TOP_LEVEL, Tensor
from tb_structview._importers.jax import recorded_ops as ops
from tb_structview._importers.recorded.records import INPUT, VARIABLE, Recording, with_tensors
from tb_structview._live.jax.patterns import Match, Matcher

_Fused: TypeAlias = tuple[str, list[Tensor], dict[str, Any]] | None

_SHIFTED = "sub(x, stop_gradient(max(reduce_max(x), '-inf') | reduce_max(x)))"
# Each keeps the shape of `x`. Its capitalized names become settings.
_FUNCTIONS = {
    "relu": "max(x, 0)",
    "relu6": "min(relu(x), 6)",
    "silu": "mul(x, logistic(x))",
    "gelu": "mul(mul(0.5, x), erfc(mul(neg(x), 0.7071067811865476)))",
    "gelu_tanh": "mul(x, mul(0.5, add(1, tanh(mul(0.7978845608028654,"
    " add(x, mul(0.044715, pow(x, 3))))))))",
    "leaky_relu": "where(ge(x, 0), x, mul(Slope, x))",
    "elu": "where(gt(x, 0), x, mul(Alpha, expm1(where(gt(x, 0), 0, x))))",
    "softplus": "where(ne(sub(x, 0), sub(x, 0)), add(x, 0),"
    " add(relu(x), log1p(exp(neg(abs(sub(x, 0)))))))",
    "softmax": f"div(exp({_SHIFTED}), reduce_sum(exp({_SHIFTED})))",
    "log_softmax": f"sub({_SHIFTED}, log(reduce_sum(exp({_SHIFTED}))))",
}
_CENTRED = "sub(x, reduce_mean(x))"
_MEAN_SQUARE = "reduce_mean(square(x) | mul(x, x))"
_VARIANCE = f"reduce_mean(square({_CENTRED})) | sub({_MEAN_SQUARE}, square(reduce_mean(x)))"
_NORMS = [
    (name, f"mul({top}, rsqrt({total}) | mul(rsqrt({total}), scale)) | div({top}, sqrt({total}))")
    for name, top, total in (
        ("layer_norm", _CENTRED, f"add({_VARIANCE} | relu({_VARIANCE}), Epsilon)"),
        ("rms_norm", "sub(x, 0) | x", f"add({_MEAN_SQUARE}, Epsilon)"),
        ("batch_norm", "sub(x, mean)", "add(variance, Epsilon)"),
    )
]
_NORM_TYPES = frozenset({"group_norm", *(name for name, _ in _NORMS)})
# `jnp.repeat` along the second of two axes, from its last op back.
_REPEATING = [("reshape", None), ("broadcast", None), ("expand_dims", (2,))]
_KEPT = "bernoulli(Keep) | broadcast(bernoulli(Keep))"
_DROPOUT = f"where({_KEPT}, div(x, Keep), 0) | mul(x, div(convert_element_type({_KEPT}), Keep))"
_AVERAGE = "add(mul(Momentum, old), mul(Rest, new))"
_UPDATE = f"{ops.ASSIGN}(old, {_AVERAGE} | stop_gradient({_AVERAGE}))"
_INDEX = "where(lt(i, 0), add(i, Rows), i)"  # A negative index counts from the end.
_FOLDED: dict[str, Callable[..., Any]] = {
    "sub": operator.sub,
    "gt": operator.gt,
    "convert_element_type": float,
    "stop_gradient": float,
}
_RESHAPES = ("reshape", "expand_dims", "convert_element_type")


def fuse(recording: Recording) -> None:
    fuser = _Fuser(recording)
    for op, record in enumerate(recording.records):
        fused = next(filter(None, fuser.candidates(op)), None) if record.operands() else None
        if fused:
            record.type, operands, settings = fused
            record.arguments = {ops.OPERANDS: tuple(operands), **settings} if operands else settings
    _drop_unused(recording)


class _Fuser:
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        self._records, self._matcher = recording.records, Matcher(recording.records)
        self._readers = Counter(op for sources in recording.sources() for op in sources)
        self._readers.update(tensor.op for _, tensor in recording.outputs)

    def _shape(self, tensor: Tensor) -> Any:
        return self._records[tensor.op].results[tensor.port].shape or ()

    def candidates(self, op: int) -> Iterator[_Fused]:
        shape, matches = self._shape(Tensor(op, 0)), self._matcher.matches
        yield self._folded(op)
        for name, pattern in _FUNCTIONS.items():
            for found in matches(pattern, op):
                if self._shape(found["x"]) == shape:
                    yield name, [found["x"]], _settings(found)
        for found in matches("div(reduce_sum(x), Count)", op):
            lengths = [self._shape(found["x"])[axis] or 0 for axis in found["axes"]]
            if found.pop("Count") == math.prod(lengths):
                yield (
                    "reduce_mean",
                    [found["x"]],
                    _settings(found) | {"keepdims": "expand_dims" in found},
                )
        for found in matches("div(reduce_window_sum(x), Count)", op):
            window = found["reduce_window_sum"].arguments
            if found["Count"] == math.prod(window["window_dimensions"]) and "axes" not in found:
                yield "reduce_window_mean", [found["x"]], window
        for found in matches(_DROPOUT, op):
            drawn = found["bernoulli"].results[0].shape
            shared = {} if drawn == shape else {"shape": drawn}
            if self._shape(found["x"]) == shape and "axes" not in found:
                yield "dropout", [found["x"]], {"rate": round(1 - found["Keep"], 7), **shared}
        for name, pattern in _NORMS:
            yield from (self._norm(op, name, found) for found in matches(pattern, op))
        yield self._affine(op)
        yield self._moving_average(op)
        yield self._transposed_product(op)
        yield from (self._lookup(found, shape) for found in matches(f"gather(table, {_INDEX})", op))

    def _folded(self, op: int) -> _Fused:
        """`jnp.var` works out its divisor with ops, and Equinox the share that dropout keeps."""
        record = self._records[op]
        operands, (shape, dtype) = record.operands(), record.results[0]
        numbers = list(map(self._matcher.number, operands))
        if record.type == "where" and numbers[0] is not None:
            chosen = self._records[operands[1 if numbers[0] else 2].op]
            if chosen.type == "reduce_mean" and chosen.results == record.results:
                return chosen.type, chosen.operands(), chosen.arguments
        is_exact = "float" in (dtype or "") or record.type == "gt"
        if record.type not in _FOLDED or shape != () or None in numbers or not is_exact:
            return None
        return ops.CONST, [], {"values": (_FOLDED[record.type](*numbers),)}

    def _vector(self, tensor: Tensor, rank: int) -> tuple[Tensor, tuple[int, ...], set[Any]] | None:
        """The variable behind a tensor, the axes that it lies along, and the casts on the way."""
        shape, casts = self._shape(tensor), set()
        while (record := self._records[tensor.op]).type in _RESHAPES:
            casts.add(record.arguments.get("new_dtype"))
            tensor = record.operands()[0]
        axes = tuple(axis for axis, length in enumerate(shape) if length != 1)
        is_variable = record.type in (VARIABLE, ops.SCAN_WEIGHT)
        return (
            (tensor, axes, casts - {None}) if is_variable and axes and len(shape) == rank else None
        )

    def _with_vectors(self, fused: _Fused, rank: int, **vectors: Tensor) -> _Fused:
        assert fused is not None
        name, operands, settings = fused
        for word, tensor in vectors.items():
            vector = self._vector(tensor, rank)
            if vector is None or settings.get("features", vector[1]) != vector[1]:
                return None
            operands = [*operands, vector[0]]
            words = (*settings.get("vectors", ()), word)
            settings = settings | {"features": vector[1], "vectors": words}
            if vector[2]:
                settings["casts"] = tuple(sorted({*settings.get("casts", ()), *vector[2]}))
        return name, operands, settings | {ops.OPERANDS: tuple(operands)}

    def _norm(self, op: int, name: str, found: Match) -> _Fused:
        shape, module = self._shape(Tensor(op, 0)), self._recording.calls[self._records[op].call]
        if self._shape(found["x"]) != shape or (name == "batch_norm" and "axes" in found):
            return None
        vectors = {word: found[word] for word in ("mean", "variance", "scale") if word in found}
        if name == "batch_norm" and (groups := self._groups(found)):
            del vectors["mean"], vectors["variance"]
            name, found = "group_norm", found | {"Groups": groups}
        if name == "layer_norm" and self._recording.classes.get(module.path) == "BatchNorm":
            name = "batch_norm"  # In training the two differ only in which axis is the batch.
        return self._with_vectors((name, [found["x"]], _settings(found)), len(shape), **vectors)

    def _groups(self, found: Match) -> int | None:
        """How many groups of the last axis have statistics of their own, as in Flax's GroupNorm."""
        if len(self._shape(found["x"])) < 2:
            return None
        batch, *space, channels = self._shape(found["x"])
        statistics = []
        for word, pattern in (("mean", "reduce_mean(x)"), ("variance", f"relu({_VARIANCE})")):
            tensor, steps = found[word], []
            while (record := self._records[tensor.op]).type in (*_RESHAPES, "broadcast"):
                steps.append((record.type, record.arguments.get("axes")))
                tensor = record.operands()[0]
            is_spread = self._shape(found[word]) == (batch, *[1] * len(space), channels)
            if is_spread and steps[-3:] == _REPEATING:
                statistics += list(self._matcher.matches(pattern, tensor.op))[:1]
        if len(statistics) < 2 or len({(each["x"], each["axes"]) for each in statistics}) > 1:
            return None
        grouped, axes = statistics[0]["x"], statistics[0]["axes"]
        sources = (each["x"] for each in self._matcher.matches("reshape(x)", grouped.op))
        shape = self._shape(grouped)
        is_whole = axes == (*range(1, len(space) + 1), len(space) + 2)
        fits = is_whole and shape[:-2] == (batch, *space) and found["x"] in sources
        return shape[-2] if fits else None

    def _affine(self, op: int) -> _Fused:
        """A norm takes in the scale and then the bias that follow it in its module."""
        record = self._records[op]
        word, operands = {"mul": "scale", "add": "bias"}.get(record.type), record.operands()
        for first, second in (operands, operands[::-1]) if word else ():
            norm = self._records[first.op]
            taken: Any = norm.arguments.get("vectors", ())
            is_next = norm.type in _NORM_TYPES and {word, "bias"}.isdisjoint(taken)
            if is_next and (norm.call, norm.results) == (record.call, record.results):
                fused = norm.type, norm.operands(), norm.arguments
                return self._with_vectors(fused, len(self._shape(first)), **{str(word): second})
        return None

    def _moving_average(self, op: int) -> _Fused:
        """A batch norm's update of its statistics becomes its `momentum`, and is then dropped."""
        for found in self._matcher.matches(_UPDATE, op):
            call = self._records[op].call
            norms = [r for r in self._records if r.call == call and r.type == "batch_norm"]
            if norms and math.isclose(found["Momentum"] + found["Rest"], 1, abs_tol=1e-6):
                for norm in norms:
                    norm.arguments = norm.arguments | {"momentum": found["Momentum"]}
                return "moving_average", [], {}
        return None

    def _transposed_product(self, op: int) -> _Fused:
        """An einsum is traced as a product and then a transpose."""
        record = self._records[op]
        product = self._records[record.operands()[0].op]
        if (record.type, product.type) != ("transpose", "dot_general"):
            return None
        if self._readers[record.operands()[0].op] > 1:  # Its work would be counted twice.
            return None
        order: Any = record.arguments["permutation"]
        terms, _, result = str(product.arguments["equation"]).partition("->")
        (left, right), operands = terms.split(","), product.operands()
        result = "".join(result[axis] for axis in order)
        if result[-1] in left and result[-1] not in right:  # So that queries come before keys.
            left, right, operands = right, left, operands[::-1]
        settings = {ops.OPERANDS: tuple(operands), "equation": f"{left},{right}->{result}"}
        return product.type, operands, product.arguments | settings

    def _lookup(self, found: Match, shape: Any) -> _Fused:
        table, indices, given = self._shape(found["table"]), found["i"], found["gather"].arguments
        rank = len(self._shape(indices))
        numbers = (tuple(range(rank, len(shape))), (0,), (0,), (), ())
        is_by_row = given["dimension_numbers"] == numbers and found["Rows"] == table[0]
        if not is_by_row or shape != self._shape(indices) + table[1:]:
            return None
        kept = {"mode": given.get("mode"), "fill_value": str(given.get("fill_value"))}
        return "take", [found["table"], indices], kept | _settings({"casts": found["casts"]})


def _settings(found: Match) -> dict[str, Any]:
    settings = {name.lower(): v for name, v in found.items() if name[0].isupper() or name == "axes"}
    return settings | ({"casts": tuple(sorted(set(found["casts"])))} if found["casts"] else {})


def _drop_unused(recording: Recording) -> None:
    """A jaxpr keeps equations whose results nothing reads, and fusing leaves more."""
    records, regions = recording.records, recording.regions
    pending = [tensor.op for _, tensor in recording.outputs]
    pending += [op for op, r in enumerate(records) if r.type in (INPUT, VARIABLE, ops.ASSIGN)]
    used: set[int] = set()
    used_regions = {TOP_LEVEL}
    while pending:
        if (op := pending.pop()) not in used:
            used.add(op)
            pending += [tensor.op for tensor in records[op].operands()]
            region = records[op].region
            while region not in used_regions:
                used_regions.add(region)
                pending += [test.op] if (test := regions[region].predicate) else []
                region = regions[region].parent
    places = {op: place for place, op in enumerate(sorted(used))}
    region_places = {region: place - 1 for place, region in enumerate(sorted(used_regions))}

    def moved(tensor: Tensor) -> Tensor:
        return Tensor(places[tensor.op], tensor.port)

    recording.records = [records[op] for op in places]
    for record in recording.records:
        record.arguments = {key: with_tensors(v, moved) for key, v in record.arguments.items()}
        record.region = region_places[record.region]
    recording.outputs = [(name, moved(tensor)) for name, tensor in recording.outputs]
    recording.regions = [
        replace(r, parent=region_places[r.parent], predicate=r.predicate and moved(r.predicate))
        for index, r in enumerate(regions)
        if index in used_regions
    ]
