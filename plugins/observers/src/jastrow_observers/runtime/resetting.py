"""Random weights."""

import copy
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


def randomise(module: nn.Module, is_trained: bool) -> None:
    if is_trained:
        # Some parameters, such as position embeddings, belong to no layer that could reset them.
        for parameter in module.parameters():
            nn.init.normal_(parameter, std=0.02)
    for part in module.modules():
        # timm starts each residual branch at zero, which would leave an untrained network with no depth.
        reset = getattr(part, "reset_parameters", getattr(part, "_reset_parameters", None))
        if reset and (is_trained or isinstance(part, nn.BatchNorm2d)):
            reset()


def random_copy(module: nn.Module, seed: int) -> nn.Module:
    twin = copy.deepcopy(module).cpu()
    with seeded(seed):
        randomise(twin, is_trained=True)
    return twin
