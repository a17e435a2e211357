"""A model of early vision as an observer. Every probe works on it, since it is a `Readout`."""

from typing import Any

import jastrow
from jastrow_observers import Readout


def gabor_bank() -> Any:
    """Eight orientations in two phases, rectified and then blurred."""
    import torch
    from torch import nn

    y, x = torch.meshgrid(torch.arange(-7.0, 8), torch.arange(-7.0, 8), indexing="ij")
    angles = torch.arange(8).view(8, 1, 1) * torch.pi / 8
    phase = 2 * torch.pi * (x * angles.cos() + y * angles.sin()) / 8
    kernels = torch.cat([phase.cos(), phase.sin()]) * torch.exp(-(x**2 + y**2) / 18)
    filters = nn.Conv2d(3, 16, 15, stride=2, padding=7, bias=False)
    filters.weight.data[:] = (kernels - kernels.mean((1, 2), keepdim=True))[:, None] / 3
    return nn.Sequential(filters, nn.ReLU(), nn.AvgPool2d(4))


class Gabor(Readout):
    """A linear read-out of a bank of Gabor filters."""

    name = "gabor"
    architectures = {"gabor": gabor_bank}

    model: jastrow.Many[str] = ("gabor",)
    """The filter bank."""


@jastrow.hookimpl
def jastrow_components() -> list[type[jastrow.Component]]:
    return [Gabor]
