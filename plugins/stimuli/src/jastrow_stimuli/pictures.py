"""Reads users' image files as 8-bit RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

import jastrow
from jastrow import JastrowError

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}


@contextmanager
def _open(path: Path) -> Iterator[Image.Image]:
    try:
        with Image.open(path) as image:
            if getattr(image, "n_frames", 1) > 1 and image.format != "MPO":
                raise JastrowError(f"{path.name} has several frames. Save the one you want as a file of its own.")
            yield image
    except Image.DecompressionBombError as error:
        raise JastrowError(f"{path.name} is too large to open ({error}) Scale it down.") from None
    except (OSError, SyntaxError) as error:
        raise JastrowError(f"Cannot read {path} as an image ({error}). Restore it, or remove it.") from None


def size_of(path: Path) -> tuple[int, int]:
    """Width and height, once turned upright, of an image that will not be scaled."""
    with _open(path) as image:
        if max(image.size) > (longest := jastrow.limits.IMAGE_SIDE):
            raise JastrowError(f"{path.name} is over the limit of {longest} pixels a side. Scale it down.")
        turned = image.getexif().get(ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
        return (image.height, image.width) if turned else image.size


def read(path: Path, canvas: tuple[int, int], background: int, scale: bool = False) -> np.ndarray:
    """The image upright and centred on a canvas of (width, height); with `scale`, resized to fit it."""
    with _open(path) as opened:
        image = ImageOps.exif_transpose(opened)
        if image.mode.startswith("I;16") or (image.mode == "I" and opened.format in ("PNG", "PPM")):
            # Pillow's own conversion would clip at 255.
            values = np.asarray(image)
            alpha = np.where(values == image.info.get("transparency", -1), 0, 255)
            image = Image.fromarray(np.stack([np.round(values / 257), alpha], -1).astype(np.uint8))
        elif image.mode in ("I", "F"):
            raise JastrowError(f"{path.name} has 32-bit pixels, whose range is unknown. Save it with 8 or 16 bits.")
        image = image.convert("RGBA")
    if scale:
        image = ImageOps.contain(image, canvas, Image.Resampling.LANCZOS)
    page = Image.new("RGBA", canvas, (background, background, background, 255))
    page.alpha_composite(image, ((canvas[0] - image.width) // 2, (canvas[1] - image.height) // 2))
    return np.asarray(page.convert("RGB"))
