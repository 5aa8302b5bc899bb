"""Small PyTorch models, each with one habit that a capture must survive."""

import torch
from torch import nn

import tb_structview as sv


class Function(nn.Module):
    """`forward(self, *inputs)` with the given modules, parameters and plain attributes."""

    def __init__(self, forward, buffers=None, saved=True, **members):
        super().__init__()
        self.run = forward
        for name, member in members.items():
            setattr(self, name, member)
        for name, buffer in (buffers or {}).items():
            self.register_buffer(name, buffer, persistent=saved)

    def forward(self, *inputs, **keywords):
        return self.run(self, *inputs, **keywords)


class Block(nn.Module):
    def __init__(self, hidden=12, dropout=0.0):
        super().__init__()
        self.norm, self.drop = nn.LayerNorm(8), nn.Dropout(dropout)
        self.up, self.down = nn.Linear(8, hidden), nn.Linear(hidden, 8)

    def forward(self, x):
        return x + self.drop(self.down(self.up(self.norm(x)).relu()))


class Tagger(nn.Module):
    def __init__(self, words=20, depth=3, tied=False, **block):
        super().__init__()
        self.embed = nn.Embedding(words, 8)
        self.blocks = nn.ModuleList(Block(**block) for _ in range(depth))
        self.head = nn.Linear(8, words, bias=False)
        if tied:
            self.head.weight = self.embed.weight

    def forward(self, tokens):
        x = self.embed(tokens)
        for block in self.blocks:
            x = block(x)
        return self.head(x)


def tokens(batch=2):
    return torch.randint(0, 20, (batch, 5))


def rows(batch=2):
    return torch.randn(batch, 4)


def dense(forward, **members):
    return Function(forward, fc=nn.Linear(4, 4), **members)


def changes(before, after, *inputs):
    """The messages of the changes to the model, having checked that the verdict agrees."""
    found = sv.diff(sv.trace(before, *inputs), sv.trace(after, *inputs))
    messages = [c["message"] for c in found.to_dict()["changes"] if c["part"] == "model"]
    assert found.same_model == (not messages)
    return messages


def graph_of(structure):
    return structure._analysis.graph
