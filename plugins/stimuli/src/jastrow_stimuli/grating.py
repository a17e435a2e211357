"""Draws Skye's Oblique Grating, in the geometry of the images that Zhang et al. (2024) published."""

import colorsys
from collections.abc import Sequence

import numpy as np

WIDTH, PERIOD, BAR = 560, 80, 40
STRIPE = (173, 216, 230)
COLUMNS = np.arange(WIDTH, dtype=np.float32) + 0.5
DIAMONDS = np.arange(20, WIDTH, 40)
WHITE_TOP = (True, False, False, True)
"""Whether the first diamond's top lobe is white, edge by edge, in the setting `white-top`."""


def draw(hue: float, tilts: Sequence[float], diamonds: str, width: float, setting: str) -> np.ndarray:
    """One grating as uint8 (y, x, 3), with a bar for each tilt, in degrees counter-clockwise.

    Edges cover pixels in exact proportion: a tilt of 0.1 degree moves a bar's end by half a pixel.
    """
    ground = np.array(STRIPE, np.float32)[:, None] * ((COLUMNS - 20) % PERIOD < BAR)
    planes = np.repeat(ground[:, None], PERIOD * len(tilts), axis=1)
    colour = np.round(255 * np.array(colorsys.hsv_to_rgb(hue / 360 % 1, 1, 1), np.float32))
    edges = []
    for number, tilt in enumerate(np.radians(tilts)):
        middle, half, slope = PERIOD * (number + 0.5), BAR / 2 / np.cos(tilt), np.tan(tilt)
        line = (middle - slope * (COLUMNS - WIDTH / 2)).astype(np.float32)
        first, last = max(0, int(line.min() - half)), min(planes.shape[1], int(line.max() + half) + 1)
        depth = np.arange(first + 1, last + 1, dtype=np.float32)[:, None] - line
        cover = np.clip(depth + float(half), 0, 1) - np.clip(depth - float(half), 0, 1)
        planes[:, first:last] += cover * (colour[:, None, None] - planes[:, first:last])
        edges += [(middle + side * half - slope * (DIAMONDS - WIDTH / 2), tilt) for side in (-1, 1)]
    if diamonds != "none":
        for number, (heights, tilt) in enumerate(edges):
            white = np.full(len(DIAMONDS), WHITE_TOP[number % 4] == (setting == "white-top"))
            white[1::2] ^= diamonds == "alternating"
            # The published diamonds sit a little off their edge, by an amount that depends on their size.
            _stamp(planes, heights + (width - 7) / np.sqrt(2), float(tilt), width, white)
    planes += 0.5
    return np.stack(list(planes.astype(np.uint8)), axis=-1)


def _stamp(planes: np.ndarray, heights: np.ndarray, tilt: float, width: float, white_top: np.ndarray) -> None:
    """Draw one edge's diamonds: four square lobes each, turned by 45 degrees."""
    reach = int(width * np.sqrt(2)) + 2
    first, last = max(0, int(heights.min()) - reach), min(planes.shape[1], int(heights.max()) + reach + 1)
    if first >= last:
        return
    dy = (np.arange(first, last)[:, None, None] + 0.5 - heights[:, None]).astype(np.float32)
    dx = np.arange(-20, 20, dtype=np.float32) + 0.5
    cos, sin = float(np.cos(tilt + np.pi / 4)), float(np.sin(tilt + np.pi / 4))
    # Along each of the lobes' two sides: how much of a pixel lies in the diamond, and on which side of its middle.
    # A ramp of sqrt(2) pixels keeps the covered area constant as a diagonal edge moves.
    inside, side = [], []
    for along in (dx * cos - dy * sin, dx * sin + dy * cos):
        along *= 0.5**0.5
        inside.append(np.clip(width * 0.5**0.5 + 0.5 - np.abs(along), 0, 1))
        side.append(np.clip(2 * along, -1, 1))
    cover = inside[0] * inside[1]
    polarity = np.where(white_top, -127.5, 127.5).astype(np.float32)[:, None]
    light = cover * (127.5 + polarity * side[0] * side[1])
    band = planes[:, first:last]
    band *= 1 - cover.reshape(-1, WIDTH)
    band += light.reshape(-1, WIDTH)
