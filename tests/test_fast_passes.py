"""The CPU's faster ways through a network give torch's values, however the images are shared out."""

from threading import get_ident

import numpy as np
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

import jastrow
from jastrow import kit
from jastrow_observers import Framing, Readout, TorchNetwork
from jastrow_observers.runtime import tiling
from jastrow_observers.runtime.backbone import Backbone
from jastrow_observers.runtime.packing import Packed
from jastrow_observers.runtime.resetting import random_copy, seeded
from jastrow_stimuli import Skye

pytestmark = pytest.mark.skipif(not tiling.is_possible(), reason="needs numba, and a processor with AVX2")
channels, sides = st.sampled_from([32, 48, 80, 256]), st.integers(1, 23)


def layer(inputs, outputs, **options):
    with seeded(0):
        return nn.Conv2d(inputs, outputs, **{"kernel_size": 3, "padding": 1} | options).requires_grad_(False)


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def error(found, exact):
    return float(abs(found - exact).max() / abs(exact).max())


@pytest.fixture
def tiled(monkeypatch):
    """Grows by one for each convolution that goes by Winograd's method."""
    calls, convolved = [], tiling.Tiled._convolved
    monkeypatch.setattr(tiling.Tiled, "_convolved", lambda *arguments: calls.append(1) or convolved(*arguments))
    return calls


@given(st.integers(1, 5), channels, channels, sides, sides, st.booleans())
def test_any_map_equals_torchs_in_double_precision(images, inputs, outputs, height, width, bias):
    conv, x = layer(inputs, outputs, bias=bias), noise(images, inputs, height, width)
    found = tiling.Tiled(conv, 0)(x)
    assert error(found, layer(inputs, outputs, bias=bias).double()(x.double())) < 3e-5


@given(st.integers(1, 9), st.integers(1, 7), channels, sides, sides)
def test_an_images_values_depend_on_neither_its_batch_nor_the_threads(images, threads, outputs, height, width):
    forward, x = tiling.Tiled(layer(48, outputs), 0), noise(images, 48, height, width)
    with kit.torch_threads(torch, threads):
        together = forward(x)
    with kit.torch_threads(torch, 1):
        assert torch.equal(together, torch.cat([forward(image[None]) for image in x]))


@given(sides, sides)
def test_nothing_is_read_or_written_beyond_a_map(height, width):
    from jastrow_observers.runtime import winograd

    maps, result = np.full((2, 3, height, width, 32), np.nan, np.float32)
    maps[1] = 1
    corners = np.array([(0, y, x) for y in range(0, height, winograd.SIDE) for x in range(0, width, winograd.SIDE)])
    kernels = winograd.transformed(layer(32, 32).weight.numpy())
    winograd.convolve(maps[1:2], corners, kernels, np.zeros(32, np.float32), result[1:2], (0, 1))
    assert np.isfinite(result[1, :, :, :16]).all() and np.isfinite(result).sum() == height * width * 16


def test_any_other_kind_of_convolution_is_left_to_torch(tiled, monkeypatch):
    monkeypatch.setattr(tiling, "LEAST_WORK", 1)
    others = [{"dilation": 2, "padding": 2}, {"groups": 2}, {"padding_mode": "reflect"}, {"padding": 0}, {"stride": 2}]
    parts = [layer(3, 32), *(layer(32, 32, **options) for options in [*others, {"padding": "same"}])]
    model = nn.Sequential(*parts, layer(32, 32), layer(32, 40))
    images = np.random.default_rng(0).integers(0, 256, (2, 40, 40, 3), np.uint8)
    network = TorchNetwork(model, Framing(mean=(0,) * 3, std=(1,) * 3))
    found = network.activations(images, ["8"])["8"]
    assert len(tiled) == 1
    assert error(torch.tensor(found), model(torch.tensor(images).permute(0, 3, 1, 2) / 255).detach()) < 3e-5


class Restless(nn.Module):
    """Like CORnet-S, it changes a layer's stride during a pass."""

    def __init__(self):
        super().__init__()
        self.first, self.again, self.last = layer(3, 32), layer(32, 32), nn.ReLU()

    def forward(self, x):
        x = self.first(x)
        for self.again.stride in [(2, 2), (1, 1)]:
            x = self.again(x)
        return self.last(x)


def test_a_module_that_changes_its_layers_is_left_to_torch(tiled, monkeypatch):
    monkeypatch.setattr(tiling, "LEAST_WORK", 1)
    images, model = np.random.default_rng(0).integers(0, 256, (2, 40, 40, 3), np.uint8), Restless()
    found = TorchNetwork(model, Framing(mean=(0,) * 3, std=(1,) * 3)).activations(images, ["last"])["last"]
    assert not tiled and error(torch.tensor(found), model(torch.tensor(images).permute(0, 3, 1, 2) / 255)) < 1e-6


@given(st.integers(1, 3), st.sampled_from([3, 20, 64]), st.integers(1, 4), st.integers(1, 2), st.integers(0, 2), sides)
def test_packed_weights_serve_any_later_size(images, inputs, kernel, stride, padding, side):
    conv = layer(inputs, 24, kernel_size=(kernel, 3), stride=(stride, 1), padding=(padding, 1))
    forward = Packed(conv)
    for x in (noise(images, inputs, side + 4, 9), noise(2, inputs, 30, side)):
        assert error(forward(x), conv(x)) < 3e-6


def test_two_batches_at_once_give_what_one_at_a_time_gives(monkeypatch):
    """Each thread's hooks see the other's passes."""
    stimuli = jastrow.make(Skye(series="training", per_level=4, test=0))
    options = {"weights": "random", "crop": (0, 20, 64, 64), "layer": "all", "batch": 2}
    readout = Readout(model="resnet10t", training=stimuli, target="tilt", **options)
    seen, look, found = set(), Backbone.pooled, []
    monkeypatch.setattr(Backbone, "pooled", lambda *arguments: seen.add(get_ident()) or look(*arguments))
    for threads in (1, 2):
        with kit.torch_threads(torch, threads):
            found.append(readout.observe(stimuli)["reading"])
            assert torch.get_num_threads() == threads and (len(seen) > 1) == (threads > 1)
    np.testing.assert_allclose(*found, atol=1e-5)


def test_gradients_and_half_precision_are_left_to_torch(tiled):
    conv, x = layer(32, 32), noise(1, 32, 9, 9)
    forward = tiling.Tiled(conv, 0)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.equal(forward(x), conv(x))
    x.requires_grad_()
    assert torch.equal(*(torch.autograd.grad(each(x).sum(), x)[0] for each in (forward, conv))) and not tiled
    with pytest.raises(RuntimeError, match="channels"):
        forward(noise(1, 48, 9, 9))


@pytest.mark.slow
@pytest.mark.parametrize("is_trained", [True, False])
def test_resnet18_goes_by_it_on_gratings_and_not_at_its_own_size(tiled, is_trained):
    model = timm.create_model("resnet18.a1_in1k", pretrained=True)
    model = (model if is_trained else random_copy(model, 0)).eval()
    images = jastrow.make(Skye(hue=0, width=5))["image"].values
    network = TorchNetwork(model, Framing(224, mean=(0.5,) * 3, std=(0.25,) * 3))
    network.activations(images[:, :, :160], ["layer4"])
    assert not tiled
    found = network.activations(images, ["layer4"])["layer4"]
    assert len(tiled) == 13
    with torch.no_grad():
        exact = model.double().forward_features((torch.tensor(images).permute(0, 3, 1, 2).double() / 255 - 0.5) * 4)
    assert error(torch.tensor(found), exact) < 5e-5
