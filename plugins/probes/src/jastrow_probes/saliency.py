"""Grad-CAM maps (Selvaraju et al. 2017), and examples of them."""

import base64
import io

import numpy as np
import xarray as xr
from PIL import Image

import jastrow
from jastrow import kit


def grad_cam(
    network: jastrow.Network, images: np.ndarray, layer: str, target: int | np.ndarray | None
) -> dict[str, np.ndarray]:
    """Raw maps (image, y, x), never rescaled, and the answer that each explains."""
    found = network.gradients(images, layer, None if target is None else np.broadcast_to(target, len(images)).tolist())
    maps = np.einsum("icyx,ic->iyx", found.activations, found.gradients.mean((2, 3)))
    answers = found.answers.argmax(1) if found.answers.ndim > 1 else (found.answers > 0.5).astype(int)
    return {"map": np.maximum(maps, 0), "target": found.targets, "answer": answers}


def as_table(maps: np.ndarray, ids: np.ndarray) -> xr.DataArray:
    """With numbered cells, so that the maps of networks of different sizes can be joined."""
    return xr.DataArray(maps, {"stimulus": ids, "map_y": range(maps.shape[1]), "map_x": range(maps.shape[2])})


def region(seen: np.ndarray, without: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The share of each map cell in which two sets of prepared images differ."""
    masks = (abs(seen.astype(np.int16) - without).max(-1) > 16).astype(np.float32)
    return np.stack(
        [np.asarray(Image.fromarray(mask).resize((shape[1], shape[0]), Image.Resampling.BOX)) for mask in masks]
    )


def share(maps: np.ndarray, cover: np.ndarray) -> np.ndarray:
    """Of each map's total, the part on a `region`; NaN for an empty map."""
    total = maps.sum((1, 2))
    return np.asarray((maps * cover).sum((1, 2)) / np.where(total > 0, total, np.nan))


def typical(maps: np.ndarray, members: np.ndarray, ids: np.ndarray) -> int:
    """The position of the member whose map is nearest to the members' mean."""
    distances = ((maps - maps[members].mean(0)) ** 2).sum((1, 2))
    close = np.flatnonzero(members & (distances <= distances[members].min() * 1.001 + 1e-20))
    return int(close[np.argmin(ids[close].astype(str))])


def snapshots(network: jastrow.Network, stimuli: xr.Dataset, positions: list[int]) -> xr.DataArray:
    """What the network saw of some stimuli, as small base64 PNG files; "" for the others."""
    texts = np.full(stimuli.sizes["stimulus"], "", object)
    for position in set(positions):
        image, file = Image.fromarray(network.prepare(kit.read_images(stimuli, [position]))[0]), io.BytesIO()
        image.thumbnail((560, 560))
        image.save(file, "PNG")
        texts[position] = base64.b64encode(file.getvalue()).decode()
    return xr.DataArray(texts, dims="stimulus")
