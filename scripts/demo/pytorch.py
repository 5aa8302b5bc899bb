"""A small language model in PyTorch, built as Llama is, and an edit of it."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tb_structview._live import payload_of

_WORDS, _WIDTH, _HIDDEN, _HEADS, _BLOCKS = 8000, 256, 688, 8, 6
_HEAD_WIDTH = _WIDTH // _HEADS


class Rotary(nn.Module):
    def __init__(self, base: float) -> None:
        super().__init__()
        frequencies = base ** -(torch.arange(0, _HEAD_WIDTH, 2) / _HEAD_WIDTH)
        self.register_buffer("frequencies", frequencies, persistent=False)

    def forward(self, length: int) -> tuple[Tensor, Tensor]:
        angles = torch.outer(torch.arange(length), self.frequencies).repeat(1, 2)
        return angles.cos(), angles.sin()


def _rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    first, second = x.chunk(2, dim=-1)
    return x * cos + torch.cat([-second, first], dim=-1) * sin


class Attention(nn.Module):
    def __init__(self, key_value_heads: int) -> None:
        super().__init__()
        self.q_proj = nn.Linear(_WIDTH, _WIDTH, bias=False)
        self.k_proj = nn.Linear(_WIDTH, key_value_heads * _HEAD_WIDTH, bias=False)
        self.v_proj = nn.Linear(_WIDTH, key_value_heads * _HEAD_WIDTH, bias=False)
        self.o_proj = nn.Linear(_WIDTH, _WIDTH, bias=False)

    def forward(self, x: Tensor, positions: tuple[Tensor, Tensor]) -> Tensor:
        query, key, value = (
            projection(x).unflatten(-1, (-1, _HEAD_WIDTH)).transpose(1, 2)
            for projection in (self.q_proj, self.k_proj, self.v_proj)
        )
        query, key = _rotated(query, *positions), _rotated(key, *positions)
        mixed = F.scaled_dot_product_attention(query, key, value, is_causal=True, enable_gqa=True)
        return self.o_proj(mixed.transpose(1, 2).flatten(2))


class GatedMLP(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gate_proj = nn.Linear(_WIDTH, _HIDDEN, bias=False)
        self.up_proj = nn.Linear(_WIDTH, _HIDDEN, bias=False)
        self.down_proj = nn.Linear(_HIDDEN, _WIDTH, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down_proj(F.silu(self.gate_proj(x)) * self.up_proj(x))


class Block(nn.Module):
    def __init__(self, key_value_heads: int) -> None:
        super().__init__()
        self.attention_norm, self.attention = nn.RMSNorm(_WIDTH), Attention(key_value_heads)
        self.mlp_norm, self.mlp = nn.RMSNorm(_WIDTH), GatedMLP()

    def forward(self, x: Tensor, positions: tuple[Tensor, Tensor]) -> Tensor:
        x = x + self.attention(self.attention_norm(x), positions)
        return x + self.mlp(self.mlp_norm(x))


class LanguageModel(nn.Module):
    def __init__(self, key_value_heads: int, rotary_base: float) -> None:
        super().__init__()
        self.embedding, self.rotary = nn.Embedding(_WORDS, _WIDTH), Rotary(rotary_base)
        self.blocks = nn.ModuleList(Block(key_value_heads) for _ in range(_BLOCKS))
        self.norm, self.head = nn.RMSNorm(_WIDTH), nn.Linear(_WIDTH, _WORDS, bias=False)
        self.head.weight = self.embedding.weight

    def forward(self, tokens: Tensor) -> dict[str, Tensor]:
        x, positions = self.embedding(tokens), self.rotary(tokens.shape[1])
        for block in self.blocks:
            x = block(x, positions)
        return {"logits": self.head(self.norm(x))}


def language_model(edited: bool) -> Any:
    """The GraphDef that `log_graph` writes. The edit groups heads and raises the rotary base."""
    model = LanguageModel(2, 500_000.0) if edited else LanguageModel(_HEADS, 10_000.0)
    return payload_of(model, [torch.zeros(1, 128, dtype=torch.int64)]).content
