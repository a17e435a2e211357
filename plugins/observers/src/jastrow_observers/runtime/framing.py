"""How a stimulus becomes a network's input. Nothing is ever squeezed, since that would change its angles."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from jastrow import JastrowError

NATIVE_SIDES = range(64, 641)


@dataclass(frozen=True)
class Framing:
    size: int | None = None
    """The side of the model's standard input; None if it has none."""
    crop_share: float = 1.0
    """The share of a square image's side that the standard transform keeps."""
    interpolation: str = "bilinear"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)
    fixed: bool = False
    """The model takes no other size, as with a vision transformer."""
    standard: Callable[[Image.Image], np.ndarray] | None = None
    """The model's own transform to uint8 (y, x, 3), in place of a resize and a centre crop."""
    mode: str = "auto"
    crop: tuple[int, int, int, int] | None = None
    """Left, top, width and height of the part of the stimulus to use."""

    def choice(self, height: int, width: int) -> str:
        """`standard`, `native` or `pad`, for stimuli of this size."""
        if self.crop:
            left, top, *size = self.crop
            if left + size[0] > width or top + size[1] > height or min(size) < 1:
                raise JastrowError(
                    f"The crop {list(self.crop)} does not lie within {width} x {height} pixels. Change it."
                )
            width, height = size
        if self.mode == "native" and self.fixed and (height, width) != (self.size, self.size):
            raise JastrowError(f"This model takes only {self.size} x {self.size} pixels. Use framing = 'pad'.")
        if self.size is None:
            return "native"
        if self.mode != "auto":
            return self.mode
        if height == width and not self.crop:
            return "standard"
        return "native" if not self.fixed and height in NATIVE_SIDES and width in NATIVE_SIDES else "pad"

    def describe(self, height: int, width: int) -> str:
        part = "the region of {2} x {3} pixels at ({0}, {1}), ".format(*self.crop) if self.crop else ""
        return (
            part
            + {
                "standard": f"through its standard evaluation transform to {self.size} x {self.size} pixels",
                "native": "pixel for pixel, with no resizing",
                "pad": f"scaled to fit {self.size} x {self.size} pixels and padded with the mean colour",
            }[self.choice(height, width)]
        )

    def __call__(self, images: np.ndarray) -> np.ndarray:
        choice = self.choice(*images.shape[1:3])
        if self.crop:
            left, top, width, height = self.crop
            images = images[:, top : top + height, left : left + width]
        if choice == "native":
            return np.array(images, order="C")
        transform = self._pad if choice == "pad" else self.standard or self._resize_and_crop
        # Pillow lets go of the interpreter while it resizes.
        with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool:
            return np.stack(list(pool.map(lambda image: transform(Image.fromarray(image)), images)))

    def _pad(self, image: Image.Image) -> np.ndarray:
        assert self.size
        colour = tuple(round(255 * value) for value in self.mean)
        return np.asarray(
            ImageOps.pad(image, (self.size, self.size), Image.Resampling[self.interpolation.upper()], colour)
        )

    def _resize_and_crop(self, image: Image.Image) -> np.ndarray:
        assert self.size
        short = int(self.size / self.crop_share + 1e-6)
        width, height = (short * side // min(image.size) for side in image.size)
        resized = np.asarray(image.resize((width, height), Image.Resampling[self.interpolation.upper()]))
        left, top = (round((side - self.size) / 2) for side in (width, height))
        return resized[top : top + self.size, left : left + self.size]
