"""Splits the one op that a TransformerEncoderLayer becomes under `no_grad` into its submodules."""

from collections.abc import Callable

from tb_structview._graph import Shape, Tensor
from tb_structview._importers.pytorch import op_tables
from tb_structview._importers.pytorch.calls import Call, Value


def split_encoder_layer(fused: Call, add: Callable[[Call], Tensor]) -> Tensor:
    given, shape = fused.arguments, fused.shapes[0]
    hidden_shape = (*shape[:-1], None) if shape else None  # The file never shows this width.

    def step(op: str, module: str, result: Shape | None, **arguments: Value) -> Tensor:
        return add(
            Call(op, (*fused.module, module) if module else fused.module, arguments, [result])
        )

    def norm(x: Value, index: int) -> Tensor:
        weight, bias = given[f"norm_weight_{index}"], given[f"norm_bias_{index}"]
        arguments = {"input": x, "weight": weight, "bias": bias, "eps": given["eps"]}
        return step("aten::layer_norm", f"LayerNorm[norm{index}]", shape, **arguments)

    def linear(x: Value, index: int, result: Shape | None) -> Tensor:
        weight, bias = given[f"ffn_weight_{index}"], given[f"ffn_bias_{index}"]
        module = f"Linear[linear{index}]"
        return step("aten::linear", module, result, input=x, weight=weight, bias=bias)

    def attend(x: Value) -> Tensor:
        names = ("embed_dim", "num_heads", "qkv_weight", "qkv_bias", "proj_weight", "proj_bias")
        arguments = {name: given.get(name) for name in (*names, "mask", "mask_type")}
        module = "MultiheadAttention[self_attn]"
        return step(op_tables.FUSED_ATTENTION, module, shape, query=x, **arguments)

    def feed_forward(x: Value) -> Tensor:
        activation = "aten::gelu" if given["use_gelu"] else "aten::relu"
        return linear(
            step(activation, "", hidden_shape, input=linear(x, 1, hidden_shape)), 2, shape
        )

    def residual(x: Value, index: int, block: Callable[[Value], Tensor]) -> Tensor:
        if given["norm_first"]:
            return step("aten::add", "", shape, input=x, other=block(norm(x, index)), alpha=1)
        return norm(step("aten::add", "", shape, input=x, other=block(x), alpha=1), index)

    return residual(residual(given["input"], 1, attend), 2, feed_forward)
