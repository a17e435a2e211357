"""CORnet-S (Kubilius et al. 2019), with the tensor names of the published checkpoint."""

from collections import OrderedDict

import torch
from torch import nn


def _conv(inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


class Area(nn.Module):
    """A bottleneck that runs for several time steps, with shared convolutions and a batch norm for each step."""

    def __init__(self, inputs: int, channels: int, steps: int) -> None:
        super().__init__()
        self.steps, inside = steps, 4 * channels
        self.conv_input = _conv(inputs, channels)
        self.skip, self.norm_skip = _conv(channels, channels, stride=2), nn.BatchNorm2d(channels)
        self.conv1, self.conv2, self.conv3 = _conv(channels, inside), _conv(inside, inside, 3), _conv(inside, channels)
        for step in range(steps):
            for number, size in enumerate((inside, inside, channels), 1):
                self.add_module(f"norm{number}_{step}", nn.BatchNorm2d(size))
        self.output = nn.ReLU()

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.conv_input(x)
        for step in range(self.steps):
            first, second, third = (self.get_submodule(f"norm{number}_{step}") for number in (1, 2, 3))
            self.conv2.stride = (2, 2) if step == 0 else (1, 1)
            inner = second(self.conv2(first(self.conv1(x)).relu())).relu()
            x = self.output(third(self.conv3(inner)) + (self.norm_skip(self.skip(x)) if step == 0 else x))
        return x


def cornet_s() -> nn.Module:
    def named(**parts: nn.Module) -> nn.Sequential:
        return nn.Sequential(OrderedDict(parts))

    return named(
        V1=named(
            conv1=_conv(3, 64, 7, 2),
            norm1=nn.BatchNorm2d(64),
            relu1=nn.ReLU(),
            pool=nn.MaxPool2d(3, 2, 1),
            conv2=_conv(64, 64, 3),
            norm2=nn.BatchNorm2d(64),
            output=nn.ReLU(),
        ),
        V2=Area(64, 128, 2),
        V4=Area(128, 256, 4),
        IT=Area(256, 512, 2),
        decoder=named(pool=nn.AdaptiveAvgPool2d(1), flatten=nn.Flatten(), linear=nn.Linear(512, 1000)),
    )
