"""Writes the graphs that the PyTorch importer's tests read, so that they need no torch.

Each is what `add_graph` logs for a small model, beside the shapes of its real parameters.
"""

import gzip
import json
import warnings
from pathlib import Path

import torch
from google.protobuf import json_format
from torch import nn
from torch.nn import functional
from torch.utils.tensorboard._pytorch_graph import graph

FIXTURES = Path(__file__).resolve().parents[1] / "tests/importers/pytorch/graphs.json.gz"


class Net(nn.Module):
    """A model from its forward function and its members."""

    def __init__(self, run, **members):
        super().__init__()
        self.run = run
        for name, member in members.items():
            setattr(self, name, member)

    def forward(self, *inputs):
        return self.run(self, *inputs)


def parameter(*shape):
    return nn.Parameter(torch.ones(*shape))


def tokens(batch=2):
    return torch.zeros(batch, 5, dtype=torch.long)


def cnn(batch=2, kernel=3, width=4, stride=1, in_place=False):
    features = nn.Sequential(
        nn.Conv2d(3, width, kernel, stride), nn.BatchNorm2d(width), nn.ReLU(in_place)
    )
    model = Net(
        lambda m, x: m.fc(m.pool(m.features(x)).view(len(x), -1)),
        features=features,
        pool=nn.AdaptiveAvgPool2d(1),
        fc=nn.Linear(width, 7),
    )
    return model, torch.ones(batch, 3, 12, 12)


def recurrent(cell):
    model = Net(
        lambda m, x: m.head(m.rnn(m.embed(x))[0][:, -1]),
        embed=nn.Embedding(11, 6),
        rnn=cell,
        head=nn.LazyLinear(3),
    )
    model(tokens())
    return model, tokens()


def stepped_lstm():
    def run(m, x):
        state = None
        for step in x.unbind(1):
            state = m.cell(step, state)
        return state

    return Net(run, cell=nn.LSTMCell(6, 8)), torch.ones(2, 4, 6)


def unet():
    def block(taken, given):
        convolution = nn.Conv2d(taken, given, 3, padding=1)
        return Net(lambda m, x: m.conv(torch.tanh(x)).relu(), conv=convolution)

    def run(m, x):
        skip = m.down[0](x)
        middle = m.down[1](functional.max_pool2d(skip, 2))
        return m.up[0](torch.cat([m.grow(m.up[1](middle)), skip], 1))

    down, up = nn.ModuleList([block(1, 4), block(4, 8)]), nn.ModuleList([block(8, 1), block(8, 8)])
    model = Net(run, down=down, up=up, grow=nn.ConvTranspose2d(8, 4, 2, 2))
    return model, torch.ones(2, 1, 8, 8)


def language_model(is_tied):
    model = Net(lambda m, x: m.out(m.embed(x)), embed=nn.Embedding(11, 6), out=nn.Linear(6, 11))
    if is_tied:
        model.out.weight = model.embed.weight
    return model, tokens()


def bare_parameters():
    def run(m, x):
        x = torch.cat([m.token.expand(x.shape[0], -1, -1), x], 1) + m.position
        return m.fc(x.masked_fill(m.mask == 0, 0)) @ m.projection.t()

    model = Net(
        run,
        token=parameter(1, 1, 6),
        position=parameter(1, 5, 6),
        projection=parameter(3, 8),
        fc=nn.Linear(6, 8),
    )
    model.register_buffer("mask", torch.ones(5, 6))
    return model, torch.ones(2, 4, 6)


def written_out():
    """A norm, a table of biases and a pruned weight, each from single ops."""
    norm = Net(
        lambda m, x: m.weight * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)),
        weight=parameter(4),
    )
    pruned = Net(
        lambda m, x: functional.linear(x, m.weight * (m.weight.abs() > 0.1)), weight=parameter(5, 4)
    )
    model = Net(
        lambda m, x: m.clip(m.pruned(m.rms_norm(x))) + m.bias_table[m.places],
        rms_norm=norm,
        pruned=pruned,
        clip=nn.ReLU6(),
        bias_table=parameter(9),
    )
    model.register_buffer("places", torch.arange(5))
    return model, torch.ones(3, 4)


def odd_names():
    model = Net(
        lambda m, x: m.heads["left"](m.bias(m.weight(x))) + m.heads["right"](m.relu(x).relu()),
        weight=nn.Linear(4, 5),
        bias=nn.Linear(5, 6),
        relu=nn.utils.parametrizations.weight_norm(nn.Linear(4, 4)),
        heads=nn.ModuleDict({"left": nn.Linear(6, 2), "right": nn.Linear(4, 2)}),
    )
    return model, torch.ones(3, 4)


def slice_write(activation):
    def run(m, x):
        result = torch.zeros_like(x)
        result[:, :2] = activation(m.fc(x))
        return result

    return Net(run, fc=nn.Linear(4, 2)), torch.ones(3, 4)


def after_dense(function):
    return Net(lambda m, x: function(m.fc(x)), fc=nn.Linear(4, 6)), torch.ones(3, 4)


def weight_on_the_left(rows):
    return Net(lambda m, x: (m.mix @ x).sum(1), mix=parameter(rows, 4)), torch.ones(3, 4, 5)


def tuple_input():
    model = Net(lambda m, pair: m.fc(pair[0]) - m.fc(pair[1]), fc=nn.Linear(4, 2))
    return model, ((torch.ones(3, 4), torch.ones(3, 4)),)


def dictionary_input():
    model = Net(lambda m, batch: m.fc(batch["image"]) * batch["gain"], fc=nn.Linear(4, 2))
    return model, ({"image": torch.ones(3, 4), "gain": torch.ones(3, 1)},)


def functional_layers():
    def run(m, x):
        return functional.linear(functional.linear(x, m.w1, m.b1).relu(), m.w2)

    return Net(run, w1=parameter(5, 4), b1=parameter(5), w2=parameter(2, 5)), torch.ones(3, 4)


class Looping(nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(4, 4)

    def forward(self, x):
        for _ in range(x.size(0)):
            x = self.fc(x)
        return x


def scripted_loop():
    return Net(lambda m, x: m.inner(x), inner=torch.jit.script(Looping())), torch.ones(3, 4)


def fused_encoder(**options):
    layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **options)
    return nn.TransformerEncoder(layer, 3, enable_nested_tensor=False), torch.ones(2, 5, 8)


def models():
    return {
        "cnn": cnn(),
        "cnn_batch_5": cnn(batch=5),
        "cnn_in_place": cnn(in_place=True),
        "cnn_kernel_5": cnn(kernel=5),
        "cnn_wide": cnn(width=6),
        "cnn_stride_2": cnn(stride=2),
        "lstm": recurrent(nn.LSTM(6, 8, 2, batch_first=True, bidirectional=True)),
        "lstm_projected": recurrent(nn.LSTM(6, 8, batch_first=True, proj_size=4)),
        "gru": recurrent(nn.GRU(6, 8, bias=False, batch_first=True)),
        "lstm_cell": stepped_lstm(),
        "transformer": (nn.Transformer(8, 2, 3, 3, 16), (torch.ones(5, 2, 8), torch.ones(4, 2, 8))),
        "unet": unet(),
        "tied": language_model(is_tied=True),
        "untied": language_model(is_tied=False),
        "bare_parameters": bare_parameters(),
        "written_out": written_out(),
        "odd_names": odd_names(),
        "slice_write_relu": slice_write(torch.relu),
        "slice_write_tanh": slice_write(torch.tanh),
        "sorted_values": after_dense(lambda x: x.sort()[0]),
        "sorted_indices": after_dense(lambda x: x.sort()[1]),
        "first_half": after_dense(lambda x: x.chunk(2, 1)[0]),
        "second_half": after_dense(lambda x: x.chunk(2, 1)[1]),
        "times_2": after_dense(lambda x: x * 2.0),
        "times_3": after_dense(lambda x: x * 3.0),
        "left_weight_6": weight_on_the_left(6),
        "left_weight_7": weight_on_the_left(7),
        "unbatched": (nn.Conv2d(3, 4, 3, padding="valid"), torch.ones(3, 8, 8)),
        "tuple_input": tuple_input(),
        "dictionary_input": dictionary_input(),
        "functional_layers": functional_layers(),
        "scripted_loop": scripted_loop(),
        "one_linear": (nn.Linear(4, 2), torch.ones(3, 4)),
    }


def fixture(model, inputs):
    shapes = {name: list(value.shape) for name, value in model.state_dict().items()}
    return {"graph": json_format.MessageToDict(graph(model, inputs)[0]), "shapes": shapes}


def main():
    warnings.simplefilter("ignore")
    fixtures = {name: fixture(*made) for name, made in models().items()}
    with torch.no_grad():
        fixtures["fused"] = fixture(*fused_encoder())
        fixtures["fused_gelu"] = fixture(*fused_encoder(activation="gelu"))
    FIXTURES.write_bytes(gzip.compress(json.dumps(fixtures, sort_keys=True).encode(), mtime=0))


if __name__ == "__main__":
    main()
