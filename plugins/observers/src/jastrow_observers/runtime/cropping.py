"""Stops a run whose centre crop would remove what its stimuli differ in."""

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow import JastrowError, kit
from jastrow_observers.runtime.framing import Framing

MOST_IMAGES, FEWEST_IMAGES, MOST_BYTES = 32, 4, 10**8
MOST_LOST = 0.9
"""Of the squared difference between two images, the share that may lie outside the crop."""


def require_uncropped(framing: Framing, stimuli: xr.Dataset) -> None:
    """Compares each pair in a sample of the stimuli. A `framing` or a `crop` that the user chose is left alone."""
    count, height, width = stimuli["image"].shape[:3]
    if framing.mode != "auto" or framing.crop or count < 2:
        return
    kept = framing.kept(height, width)
    if kept == (1, 1):
        return
    top, left = (round(side * (1 - share) / 2) for side, share in zip((height, width), kept, strict=True))
    positions = _sample(stimuli, int(np.clip(MOST_BYTES // (height * width * 3), FEWEST_IMAGES, MOST_IMAGES)))
    images = kit.read_images(stimuli, positions)
    whole = _distances(images)
    seen = _distances(images[:, top : height - top, left : width - left])
    if len(pairs := np.argwhere(whole - seen > MOST_LOST * whole)):
        first, second = stimuli["stimulus"].values[positions[pairs[0]]]
        raise JastrowError(
            f"The stimuli {first} and {second} differ at their edges and hardly anywhere else, but this model's "
            f"standard transform keeps only {framing.describe_crop(height, width)}. Set framing = 'pad' to show the "
            "whole image, or framing = 'standard' to crop it all the same."
        )


def _sample(stimuli: xr.Dataset, count: int) -> np.ndarray:
    """Positions: pairs that differ in one factor and as few others as may be, then an even spread."""
    total = stimuli.sizes["stimulus"]
    codes = [pd.factorize(values)[0] for _, values in jastrow.factors(stimuli).items()]
    levels = np.reshape(codes, (len(codes), total))
    chosen = []
    for anchor in (0, total - 1, total // 2):
        differs = levels != levels[:, [anchor]]
        unlikeness = differs.sum(0)
        chosen += [anchor, max(anchor - 1, 0)]
        for others in map(np.flatnonzero, differs):
            if len(others):
                nearest = others[unlikeness[others] == unlikeness[others].min()]
                chosen += [nearest[0], nearest[-1]]
    spread = np.linspace(0, total - 1, count).round().astype(int)
    return np.sort(pd.unique(np.concatenate([chosen, spread]))[:count])


def _distances(images: np.ndarray) -> np.ndarray:
    """The squared difference of each pair. It is exact, since float64 holds these whole numbers."""
    products = np.zeros((len(images), len(images)))
    for row in images.swapaxes(0, 1):
        values = row.reshape(len(images), -1).astype(float)
        products += values @ values.T
    squares = products.diagonal()
    return np.asarray(squares[:, None] + squares - 2 * products)
