"""The work that PyTorch's products take, and the values of the ops that build masks.

The file states every activation's shape, so no rule has to find one.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tb_structview._arrays import arithmetic, layout, products
from tb_structview._arrays.arithmetic import FUNCTIONS, comparison, elementwise
from tb_structview._arrays.array import Array, Call, Rule, all_known, by_type, literal
from tb_structview._arrays.counts import UNCOUNTED, Count, product
from tb_structview._importers.pytorch import op_tables, recorded_ops
from tb_structview._importers.pytorch.calls import TENSOR
from tb_structview._layer_specs import GATE_COUNTS, Lengths
from tb_structview._ops import OpKind

_ADD_GRAPH_BOOL = 11  # How `add_graph` writes `torch.bool`.


def _arguments(call: Call, names: str) -> list[Array]:
    """The first arguments, of which each is a literal or else the next operand."""
    operands, given = iter(call.operands), call.attributes
    found = []
    for position, name in enumerate(names.split()):
        key = name if name in given else f"argument_{position}"
        found.append(literal(given[key]) if key in given else next(operands, literal(None)))
    return found


def _setting(call: Call, name: str, position: int) -> Any:
    given = call.attributes
    return given[name] if name in given else given[f"argument_{position}"]


def _result(call: Call) -> Lengths:
    return Array(call.stated()).lengths


def _each(function: arithmetic.Function | None, names: str = "input other") -> Rule:
    return lambda call: elementwise(function, _arguments(call, names))


def _sum(sign: int, is_reversed: bool = False) -> Rule:
    def rule(call: Call) -> Array:
        factor = sign * call.attributes.get("alpha", 1)
        first, second = _arguments(call, "input other")[:: -1 if is_reversed else 1]
        return elementwise(lambda a, b: arithmetic.add(a, factor * b), [first, second])

    return rule


def _divide(call: Call) -> Array:
    rounded = {"floor": np.floor, "trunc": np.trunc}.get(call.attributes.get("rounding_mode", ""))
    terms = _arguments(call, "input other")
    return elementwise(lambda a, b: rounded(a / b) if rounded else a / b, terms)


def _fill(value: float | None) -> Rule:
    def rule(call: Call) -> Array:
        position = 1 + call.spec.identity.startswith("aten::new_")
        filler = _setting(call, "fill_value", position) if value is None else value
        return layout.spread(literal(filler), _result(call))

    return rule


def _count_up(call: Call) -> Array:
    """`add_graph` numbers the arguments, of which the last four say where the result is kept."""
    given = call.attributes
    numbered = max((int(key[-1]) for key in given if key.startswith("argument_")), default=0)
    names = {5: "start", 6: "start end step"}.get(numbered, "")
    bounds = dict(zip(names.split(), _arguments(call, names), strict=True))
    start, step = (bounds.get(n, literal(given.get(n, d))) for n, d in (("start", 0), ("step", 1)))
    if any(name not in given for name in ("start", "end")) and len(call.operands) > 1:
        raise ValueError("it is not told which bound an operand is")
    (length,) = all_known(_result(call))
    return Array((length,), lambda: start.values + step.values * np.arange(length))


def _table(call: Call) -> Array:
    given, shape = call.attributes, all_known(_result(call))

    def compute() -> Any:
        if "base" in given:
            count = product(shape).at_least
            return np.reshape(given["first"] * given["base"] ** (np.arange(count) / -count), shape)
        if "band" in given:
            square = layout.spread(literal(1), [length for length in shape if length > 1])
            is_inside = layout.band(square, *given["band"]).values.reshape(shape)
            return np.where(is_inside, float(given["inside"]), float(given["outside"]))
        return np.reshape(given["values"], shape)

    return Array(shape, compute)


def _slice(call: Call) -> Array:
    x, axis, *bounds = _arguments(call, "input dim start end step")
    return layout.along(
        x,
        axis.known_integers()[0],
        slice(
            *(
                None if call.attributes.get(name, 0) is None else layout.indices(bound)[0]
                for name, bound in zip(("start", "end", "step"), bounds, strict=True)
            )
        ),
    )


def _index(call: Call) -> Array:
    table, *positions = call.operands

    def compute() -> Any:
        given = (np.reshape(x.known_integers(), x.values.shape) for x in positions)
        items = call.attributes["indices"]
        return table.values[tuple(next(given) if i == TENSOR else slice(None) for i in items)]

    return Array(call.stated(), compute)


def _swap(call: Call) -> Array:
    x = call.operands[0]
    axes = call.attributes.get("dim0", 0), call.attributes.get("dim1", -1)
    return Array(call.stated(), lambda: x.values.swapaxes(*axes))


def _triangle(call: Call) -> Array:
    x, diagonal = _arguments(call, "input diagonal")
    (edge,) = diagonal.known_integers()
    is_lower = call.spec.identity == "aten::tril"
    return layout.band(x, *((-np.inf, edge) if is_lower else (edge, np.inf)))


def _cast(call: Call) -> Array:
    given = call.attributes
    is_bool = given.get("argument_1") == _ADD_GRAPH_BOOL
    return arithmetic.converted(call.operands[0], "bool" if is_bool else given.get("dtype"))


def _costing(count: Callable[[Call], Count]) -> Rule:
    return lambda call: Array(call.stated(), None, count(call))


def _dense(call: Call) -> Count:
    """Each element of the result sums over the last axis of the left factor."""
    has_addend = call.spec.identity.startswith(("aten::add", "aten::baddbmm"))
    left, right = call.operands[has_addend : has_addend + 2]
    if left.shape is None and right.shape:
        return product((*_result(call), right.shape[-2:][0]))
    return product((*_result(call), (left.shape or (None,))[-1]))


def _grouped_product(call: Call) -> Count:
    """Each row meets one matrix of the stack."""
    return product((*call.operands[0].lengths, call.operands[1].lengths[-1]))


def _tensordot(call: Call) -> Count:
    """The factors hold M·K and K·N numbers and the result M·N, so their product is (M·K·N)²."""
    lengths = all_known((*call.operands[0].lengths, *call.operands[1].lengths, *_result(call)))
    return Count(math.isqrt(math.prod(lengths)))


def _einsum(call: Call) -> Array:
    """`add_graph` gives no weight's shape, but its lengths are those of the other tensors."""
    equation = call.attributes["equation"].replace(" ", "")
    terms, _, result = equation.partition("->")
    lengths = dict(
        zip(reversed(result.rpartition("...")[2]), reversed(_result(call)), strict=False)
    )
    operands = [
        Array(map(lengths.get, term)) if x.shape is None else x
        for term, x in zip(terms.split(","), call.operands, strict=True)
    ]
    return products.einsum(equation, operands)


def _convolution(call: Call) -> Count:
    x, kernel = call.operands[0].lengths, call.operands[1].shape or (None,) * len(_result(call))
    is_transposed = call.attributes.get("transposed") or "transpose" in call.spec.identity
    positions = x if is_transposed else _result(call)
    return product((*layout.replaced(positions, 1 - len(kernel)), *kernel))


def _recurrent(call: Call) -> Count:
    """Each matrix is applied once to each step of each sequence."""
    x, *others = call.operands
    weights = [
        w.lengths for w in others[1 + ("lstm" in call.spec.identity) :] if len(w.lengths) == 2
    ]
    return product(x.lengths[:-1]) * sum(map(product, weights), Count())


def _cell(call: Call) -> Count:
    gates = GATE_COUNTS[op_tables.CELLS[call.spec.identity.removesuffix("_cell")]]
    taken, units = all_known((call.operands[0].lengths[-1], _result(call)[-1]))
    return product((*_result(call), gates, taken + units))


def _attention(call: Call) -> Count:
    query, key, value = (x.lengths for x in call.operands[:3])
    return products.attended((*_result(call)[:-1], query[-1]), key[-2], value[-1])


def _projected_attention(call: Call) -> Count:
    """Its kernels only take the batch first, and queries and keys of one length."""
    query = call.operands[0].lengths
    return product((4, *query, query[-1])) + products.attended(query, query[-2], query[-1])


def _aten(rules: dict[str, Rule]) -> dict[str, Rule]:
    return {f"aten::{name}": rule for name, rule in by_type(rules).items()}


RULES: dict[str, Rule] = dict.fromkeys(op_tables.OPAQUE, _costing(lambda _: UNCOUNTED))
RULES[recorded_ops.CONSTANT] = _table
# They multiply or factorise matrices, as often as their values or their algorithm need.
_LINEAR_ALGEBRA = """
    cholesky cholesky_ex cholesky_inverse cholesky_solve cond det eig eigh eigvals eigvalsh geqrf
    householder_product inv inv_ex inverse ldl_factor ldl_factor_ex ldl_solve logdet lstsq lu
    lu_factor lu_factor_ex lu_solve matrix_exp matrix_power matrix_rank nuclear_norm orgqr ormqr
    pinv pinverse qr slogdet solve solve_ex solve_triangular svd svdvals tensorinv tensorsolve
    triangular_solve affine_grid_generator cdist cdist_forward pdist pdist_forward corrcoef cov"""
RULES |= {
    f"aten::{prefix}{name}": _costing(lambda _: UNCOUNTED)
    for prefix in ("", "_", "linalg_", "_linalg_")
    for name in _LINEAR_ALGEBRA.split()
}
RULES |= _aten(
    {
        "size sym_size": lambda call: literal(call.operands[0].lengths[call.attributes["dim"]]),
        "Int ScalarImplicit": lambda call: call.operands[0],
        "view reshape flatten unflatten view_as reshape_as _unsafe_view squeeze unsqueeze": (
            lambda call: layout.with_shape(call.operands[0], _result(call))
        ),
        "expand expand_as broadcast_to": lambda call: layout.spread(
            call.operands[0], _result(call)
        ),
        "to _to_copy type_as": _cast,
        "t transpose": _swap,
        "permute": lambda call: layout.transpose(call.operands[0], call.attributes["dims"]),
        "slice": _slice,
        "select": lambda call: layout.along(
            call.operands[0], call.attributes["dim"], call.attributes["index"]
        ),
        "index": _index,
        "cat": lambda call: layout.concatenate(call.operands, call.attributes["dim"]),
        "repeat": lambda call: Array(
            call.stated(), lambda: np.tile(call.operands[0].values, call.attributes["repeats"])
        ),
        "arange": _count_up,
        "zeros zeros_like new_zeros": _fill(0),
        "ones ones_like new_ones": _fill(1),
        "full full_like new_full": _fill(None),
        "scalar_tensor": lambda call: literal(_setting(call, "s", 0)),
        "tril triu": _triangle,
        "add": _sum(1),
        "sub": _sum(-1),
        "rsub": _sum(-1, is_reversed=True),
        "div": _divide,
        "floor_divide": _each(np.floor_divide),
        "remainder": _each(np.mod),
        "reciprocal": _each(np.reciprocal, "input"),
        "pow": _each(FUNCTIONS[OpKind.POW], "input exponent"),
        "mul": _each(arithmetic.multiply),
        "lt": _each(FUNCTIONS[OpKind.LESS]),
        "le": _each(FUNCTIONS[OpKind.LESS_EQUAL]),
        "gt": _each(FUNCTIONS[OpKind.GREATER]),
        "ge": _each(FUNCTIONS[OpKind.GREATER_EQUAL]),
        "eq": _each(comparison(np.equal)),
        "ne": _each(comparison(np.not_equal)),
        "logical_or bitwise_or __or__": _each(arithmetic.disjunction),
        "logical_not bitwise_not": _each(arithmetic.negation, "input"),
        "where": _each(arithmetic.select, "condition input other"),
        "masked_fill": _each(lambda x, mask, v: arithmetic.select(mask, v, x), "input mask value"),
        """linear addmm addmv baddbmm matmul mm bmm mv dot vdot inner linalg_matmul _int_mm
        _scaled_mm""": _costing(_dense),
        "bilinear": _costing(
            lambda call: product((*_result(call), *(x.lengths[-1] for x in call.operands[:2])))
        ),
        "tensordot": _costing(_tensordot),
        "_grouped_mm": _costing(_grouped_product),
        "einsum": _einsum,
        """convolution _convolution _convolution_mode conv1d conv2d conv3d conv_transpose1d
        conv_transpose2d conv_transpose3d""": _costing(_convolution),
        "lstm gru rnn_tanh rnn_relu": _costing(_recurrent),
        "lstm_cell gru_cell rnn_tanh_cell rnn_relu_cell": _costing(_cell),
        """scaled_dot_product_attention _scaled_dot_product_flash_attention
        _scaled_dot_product_flash_attention_for_cpu _scaled_dot_product_efficient_attention
        _scaled_dot_product_cudnn_attention""": _costing(_attention),
        "_native_multi_head_attention": _costing(_projected_attention),
    }
)
