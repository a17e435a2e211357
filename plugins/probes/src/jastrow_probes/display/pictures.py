"""Drawing maps over what a network saw."""

import base64
import io
from typing import Any

import numpy as np
import xarray as xr
from PIL import Image

MOST_SHOWN = 12
"""Observers in one figure."""


def picture(snapshot: xr.DataArray) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(snapshot.item())))


def panel_size(table: xr.Dataset) -> tuple[float, float]:
    first = table.isel(observer=0)
    width, height = picture(first["seen"].isel(stimulus=int(np.argmax(first["seen"].fillna("").values != "")))).size
    return (2.7, 2.7 * height / width + 0.5) if width > 2 * height else (1.8, 1.8 * height / width + 0.4)


def overlay(ax: Any, one: xr.Dataset, top: float, title: str) -> Any:
    """One stimulus's map over what the network saw, in grey."""
    image = picture(one["seen"]).convert("L")
    extent = (0, image.width, image.height, 0)
    ax.imshow(image, cmap="gray", vmin=0, vmax=255, extent=extent)
    heat = one["map"].dropna("map_y", how="all").dropna("map_x", how="all")
    shown = ax.imshow(heat, cmap="inferno", vmin=0, vmax=top or 1, alpha=0.7, extent=extent, interpolation="bilinear")
    ax.set_title(title, fontsize=7.5)
    ax.set_axis_off()
    return shown
