"""Ports that spell a padding, a pool or a move of axes with other ops than their originals do."""

import random
from functools import partial

import equinox
import jax
import keras
import numpy as np
import pytest
import torch
from keras import layers
from torch import nn
from torch.nn.functional import avg_pool2d, max_pool2d, pad

import tb_structview as sv
from tests.compare.test_ports import Port

STEPS = [(1, 1), (1, 1), (2, 1), (1, 2), (1, 3)]  # Stride and dilation.


def port(forward, shape, **modules):
    return sv.trace(Port(forward, **modules), torch.zeros(2, *shape))


def messages(diff):
    return [change["message"] for change in diff.to_dict()["changes"]]


def causal_original(length=10):
    convolution = layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="relu")
    return keras.Sequential([keras.Input((length, 3)), convolution])


def causal_port(forward):
    return port(forward, (3, 10), conv=nn.Conv1d(3, 4, 3, padding=4, dilation=2))


@pytest.mark.parametrize("length", [10, None])
@pytest.mark.parametrize(
    "forward",
    [
        lambda own, x: own.conv(x)[:, :, :-4].contiguous().relu(),
        lambda own, x: own.conv(x).relu()[..., : x.shape[-1]],
    ],
)
def test_padding_that_is_cut_off_again_was_never_added(forward, length):
    found = sv.diff(causal_original(length), causal_port(forward)).to_dict()
    assert found["same_layers"] is True and not any("conv" in line for line in found["unchecked"])


@pytest.mark.parametrize("size", [(9, 12), (None, None)])
@pytest.mark.parametrize("kind", [layers.Conv2D, layers.SeparableConv2D])
@pytest.mark.parametrize(("padding", "same"), [((3, 2), True), ((2, 3), False), (0, False)])
def test_the_padding_of_a_dilated_convolution_is_checked(size, kind, padding, same):
    conv = kind(4, 3, padding="same", dilation_rate=(3, 2), use_bias=False)
    original = keras.Sequential([keras.Input((*size, 3)), conv, layers.GlobalAveragePooling2D()])
    window = {"padding": padding, "dilation": (3, 2), "bias": False}
    stack = (
        [nn.Conv2d(3, 4, 3, **window)]
        if kind is layers.Conv2D
        else [nn.Conv2d(3, 3, 3, groups=3, **window), nn.Conv2d(3, 4, 1, bias=False)]
    )
    ported = port(lambda own, x: own.conv(x).mean((2, 3)), (3, 9, 12), conv=nn.Sequential(*stack))
    found = sv.diff(original, ported).to_dict()
    assert found["same_layers"] is same and not any("axes" in line for line in found["unchecked"])


@pytest.mark.parametrize("kept", [slice(4, None), slice(2, -2), slice(None, -3)])
def test_cutting_off_the_wrong_part_is_a_slip_in_the_padding(kept):
    diff = sv.diff(causal_original(), causal_port(lambda own, x: own.conv(x)[..., kept].relu()))
    (message,) = messages(diff)
    assert diff.same_layers is False and "padding" in message


@pytest.mark.parametrize(
    "forward",
    [
        lambda own, x: own.conv(x)[:, :-1].relu(),
        lambda own, x: own.conv(x)[..., :-4:2].relu(),
        lambda own, x: own.conv(x)[..., :-5].relu(),
    ],
)
def test_other_slices_stay(forward):
    diff = sv.diff(causal_original(), causal_port(forward))
    assert diff.same_layers is False and any("Slice" in message for message in messages(diff))


@pytest.mark.parametrize("seed", range(40))
def test_two_windows_are_the_same_exactly_if_their_results_are(seed):
    choose = random.Random(seed).choice
    rank, kernel, (stride, dilation) = choose([1, 1, 2]), choose([2, 3, 4]), choose(STEPS)
    shape = (3, *(choose([13, 14, 16]) for _ in range(rank)))
    named = choose(["same", "valid", *["causal"] * 2 * (rank == 1)])
    first = getattr(layers, f"Conv{rank}D")(4, kernel, stride, named, dilation_rate=dilation)
    original = keras.Sequential([keras.Input((*shape[1:], 3)), first])
    reach = (kernel - 1) * dilation
    start, end = {"same": (reach // 2, reach - reach // 2), "causal": (reach, 0)}.get(named, (0, 0))
    padding = reach + choose([0, 1])
    cuts = [(padding - start) // stride, (padding - end) // stride][:: choose([1, 1, -1])]
    kept = (..., *[slice(cuts[0], -cuts[1] or None)] * rank)
    second = getattr(nn, f"Conv{rank}d")(3, 4, kernel, stride, padding, dilation)
    second.weight.data = torch.tensor(first.kernel.numpy()).permute(rank + 1, rank, *range(rank))
    nn.init.zeros_(second.bias)

    x = torch.randn(2, *shape, generator=torch.Generator().manual_seed(seed))
    expected = original(x.movedim(1, -1).numpy()).numpy()
    got = second(x)[kept].movedim(1, -1).detach().numpy()
    agree = got.shape == expected.shape and np.allclose(got, expected, atol=1e-4)
    ported = port(lambda own, x: own.conv(x)[kept], shape, conv=second)
    assert sv.diff(original, ported).same_layers is agree


@pytest.mark.parametrize("dilation", [1, 2])
@pytest.mark.parametrize("kind", ["Depthwise", "Separable"])
def test_a_depthwise_convolution_over_one_axis(kind, dilation):
    sizes = (3,) if kind == "Depthwise" else (4, 3)
    conv = getattr(layers, f"{kind}Conv1D")(
        *sizes, padding="same", dilation_rate=dilation, use_bias=False
    )
    original = sv.load(keras.Sequential([keras.Input((10, 3)), conv]))
    stack = [nn.Conv1d(3, 3, 3, 1, dilation, dilation, 3, False), nn.Conv1d(3, 4, 1, bias=False)]
    ported = sv.trace(nn.Sequential(*stack[: len(sizes)]), torch.zeros(2, 3, 10))
    found = sv.diff(original, ported).to_dict()
    assert (found["same_layers"], found["unchecked"]) == (True, [])
    assert original.to_dict()["layers"][0]["form"].endswith(", dilation 2") == (dilation == 2)


@pytest.mark.parametrize(("factors", "same"), [((2, 2), True), ((2,), False)])
def test_one_axis_that_is_upsampled_twice(factors, same):
    stack = [layers.Conv1D(4, 1), layers.UpSampling1D(), layers.UpSampling1D()]
    ported = nn.Sequential(nn.Conv1d(3, 4, 1), *(nn.Upsample(scale_factor=n) for n in factors))
    sides = keras.Sequential([keras.Input((5, 3)), *stack]), sv.trace(ported, torch.zeros(2, 3, 5))
    assert sv.diff(*sides).same_layers is same


def test_a_convolution_that_is_also_read_whole_keeps_its_padding():
    def forward(own, x):
        whole = own.conv(x)
        return whole[..., :-4] + whole.mean(2, keepdim=True)

    inputs = keras.Input((10, 3))
    x = layers.Conv1D(4, 3, padding="causal", dilation_rate=2)(inputs)
    original = keras.Model(inputs, x + layers.GlobalAveragePooling1D(keepdims=True)(x))
    assert sv.diff(original, causal_port(forward)).same_layers is False


def test_a_crop_on_both_axes_of_an_image():
    original = keras.Sequential([keras.Input((8, 8, 3)), layers.Conv2D(4, 2, padding="same")])
    conv = nn.Conv2d(3, 4, 2, padding=1)
    cropped = port(lambda own, x: own.conv(x)[..., 1:, 1:], (3, 8, 8), conv=conv)
    assert sv.diff(original, cropped).same_layers is True


@pytest.mark.parametrize(
    ("pool", "forward", "same"),
    [
        (layers.GlobalAveragePooling2D, lambda x: x.mean(3).mean(2), True),
        (layers.GlobalAveragePooling2D, lambda x: x.sum(3).sum(2) / 48, True),
        (layers.GlobalMaxPooling2D, lambda x: x.amax(2).amax(2), True),
        (layers.GlobalAveragePooling2D, lambda x: x.mean(3).mean(1), False),
        (layers.GlobalAveragePooling2D, lambda x: x.mean(3).amax(2), False),
        (layers.GlobalAveragePooling2D, lambda x: x.mean(3).relu().mean(2), False),
        (layers.GlobalMaxPooling2D, lambda x: x.amax(2).neg().amax(2), False),
        (
            lambda: layers.AveragePooling2D(2),
            lambda x: x.reshape(-1, 4, 3, 2, 4, 2).mean((3, 5)),
            None,
        ),
    ],
)
def test_a_pool_that_is_written_as_reductions(pool, forward, same):
    original = keras.Sequential([keras.Input((6, 8, 3)), layers.Conv2D(4, 1), pool()])
    written = port(lambda own, x: forward(own.conv(x)), (3, 6, 8), conv=nn.Conv2d(3, 4, 1))
    assert sv.diff(original, written).same_layers is same


@pytest.mark.parametrize(("size", "same"), [(1, True), (2, None)])
def test_the_adaptive_pool_of_equinox(size, same):
    class Pooled(equinox.Module):
        stack: equinox.nn.Sequential

        def __call__(self, x):
            return jax.vmap(self.stack)(x)

    conv = equinox.nn.Conv2d(3, 4, 1, key=jax.random.key(0))
    model = Pooled(equinox.nn.Sequential([conv, equinox.nn.AdaptiveAvgPool2d(size)]))
    original = nn.Sequential(nn.Conv2d(3, 4, 1), nn.AdaptiveAvgPool2d(size))
    sides = (
        sv.trace(original, torch.zeros(2, 3, 6, 8)),
        sv.trace(model, jax.numpy.zeros((2, 3, 6, 8))),
    )
    assert sv.diff(*sides).same_layers is same


def compared(first, second):
    """Two functions of a convolution's result, and whether their values agree."""
    conv, x = (
        nn.Conv2d(3, 4, 1),
        torch.randn(3, 3, 6, 6, generator=torch.Generator().manual_seed(0)),
    )
    models = [Port(lambda own, x, f=f: f(own.conv(x)), conv=conv) for f in (first, second)]
    found = sv.diff(*(sv.trace(model, x) for model in models)).to_dict()
    return found, torch.allclose(*(model(x) for model in models), atol=1e-5)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda h: h.softmax(1), lambda h: h.movedim(1, -1).softmax(-1).movedim(-1, 1)),
        (lambda h: h.softmax(2), lambda h: h.movedim(1, -1).softmax(-1).movedim(-1, 1)),
        (lambda h: h.mean((1, 2)), lambda h: h.moveaxis((1, 2), (3, 0)).mean((0, 3))),
        (lambda h: h.softmax(1), lambda h: h.swapaxes(1, 3).softmax(-1).swapdims(1, 3)),
        (lambda h: h.softmax(2), lambda h: h.mT.softmax(-1).mT),
        (lambda h: h.softmax(3), lambda h: h.mT.softmax(-1).mT),
        (lambda h: h[:, 2:], lambda h: h.narrow(1, -2, 2)),
        (lambda h: h[:, 2:], lambda h: h.narrow(1, 1, 2)),
        (lambda h: pad(h, (1, 2, 3, 4)), lambda h: pad(pad(h, (1, 1)), (0, 1, 3, 4))),
        (lambda h: pad(h, (2, 2)), lambda h: pad(pad(h, (1, 1), value=1), (1, 1))),
        (lambda h: max_pool2d(h.relu(), 2), lambda h: max_pool2d(h, 2).relu()),
        (
            lambda h: max_pool2d(max_pool2d(h, 2).relu(), 3),
            lambda h: max_pool2d(max_pool2d(h, 2), 3).relu(),
        ),
        (lambda h: max_pool2d(h.abs(), 2), lambda h: max_pool2d(h, 2).abs()),
        (lambda h: avg_pool2d(h.relu(), 2), lambda h: avg_pool2d(h, 2).relu()),
    ],
)
def test_two_spellings_have_the_same_layers_exactly_if_their_values_agree(first, second):
    found, agree = compared(first, second)
    assert found["same_layers"] is agree


@pytest.mark.parametrize(
    "use", [torch.mean, partial(torch.select, index=0), lambda h, dim: h.softmax(dim).amax(dim)]
)
def test_the_inner_part_of_a_split_axis_is_not_taken_for_the_outer(use):
    found, agree = compared(
        lambda h: use(h.unflatten(3, (2, 3)), dim=3), lambda h: use(h.unflatten(3, (3, 2)), dim=4)
    )
    assert not agree and found["same_layers"] is None
