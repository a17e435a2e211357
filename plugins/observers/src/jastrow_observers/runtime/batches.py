"""Takes a set of stimuli through a backbone, two batches at a time where that is safe and pays."""

from collections.abc import Callable, Mapping

import numpy as np
import torch
import xarray as xr

import jastrow
from jastrow import kit
from jastrow_observers.runtime.backbone import Backbone
from jastrow_observers.runtime.cropping import require_uncropped

LANES = 2
"""With half the threads each, one batch's Python runs beside the other's arithmetic, and fewer threads wait."""
LEAST_BATCHES = 12
"""The last batch may run alone, on half the threads."""


def map_framed(
    backbone: Backbone,
    stimuli: xr.Dataset,
    look: Callable[[np.ndarray], Mapping[str, np.ndarray]],
    label: str,
    size: int,
) -> dict[str, np.ndarray]:
    """`jastrow.map_batches` on framed images. `look` must be safe to call from two threads at once."""
    require_uncropped(backbone.framing, stimuli)
    threads, device = torch.get_num_threads(), backbone.device.type
    is_long = stimuli.sizes["stimulus"] >= LEAST_BATCHES * size
    lanes = LANES if device == "cpu" and backbone.anatomy.is_stock and is_long and threads % LANES == 0 else 1
    resumable = backbone.recall is None
    with kit.torch_threads(torch, threads // lanes):
        return jastrow.map_batches(
            stimuli, look, label, size=size, prepare=backbone.framing, resumable=resumable, device=device, lanes=lanes
        )
