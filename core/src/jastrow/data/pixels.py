"""The images of a stimuli file, read on demand and hashed as they are read."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from jastrow.base.errors import JastrowError
from jastrow.data.netcdf import opened


def hash_image(image: np.ndarray) -> str:
    digest = hashlib.sha256(str(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.hexdigest()[:16]


def on_disk(path: Path, file: xr.Dataset) -> xr.Variable:
    """The variable `image` of an open file, to be read after that file is closed."""
    return xr.Variable(file["image"].dims, indexing.LazilyIndexedArray(_Pixels(path, file)))


def known_hashes(image: xr.Variable) -> list[str | None]:
    """The hash of each image that has been read from its file already. Pixels in memory may have been edited."""
    lazy = image._data
    if not (isinstance(lazy, indexing.LazilyIndexedArray) and isinstance(pixels := lazy.array, _Pixels)):
        return [None] * len(image)
    return [pixels.seen.get(position) for position in pixels.whole(lazy.key.tuple)] or [None] * len(image)


def _selected(image: Any, key: tuple[Any, ...]) -> np.ndarray:
    """netCDF takes twelve times as long over evenly spaced images as over each of them alone."""
    rows, *sides = key
    positions = range(len(image))[rows] if isinstance(rows, slice) else rows
    if np.ndim(positions) == 1 and (np.diff(positions) > 1).any():
        return np.stack([np.asarray(image[position, *sides]) for position in positions])
    return np.asarray(image[key])


class _Pixels(BackendArray):
    """The file is never left open, and never read once it holds other images."""

    def __init__(self, path: Path, file: xr.Dataset) -> None:
        self.path, self.shape, self.dtype = path.resolve(), file["image"].shape, file["image"].dtype
        self.version = self._version()
        self.stored = list(file["image_hash"].values) if "image_hash" in file else None
        self.seen: dict[int, str] = {}

    def _version(self) -> tuple[int, ...]:
        stat = self.path.stat()
        return stat.st_ino, stat.st_size, stat.st_mtime_ns

    def whole(self, key: tuple[Any, ...]) -> Sequence[int]:
        """The positions of the images that `key` selects; none if it crops or flips them."""
        rows, *sides = key
        sizes = zip(sides, self.shape[1:], strict=True)
        if not all(isinstance(side, slice) and range(size)[side] == range(size) for side, size in sizes):
            return []
        if isinstance(rows, slice):
            return range(self.shape[0])[rows]
        return rows.tolist() if np.ndim(rows) == 1 else []

    def __getitem__(self, key: Any) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        try:
            with opened(self.path) as file:
                if (version := self._version()) != self.version:
                    if "image_hash" not in file.variables or list(file["image_hash"][:]) != self.stored:
                        raise JastrowError(f"{self.path} has been written again since it was loaded. Load it again.")
                    self.version, self.seen = version, {}
                file["image"].set_auto_maskandscale(False)
                images = _selected(file["image"], key)
        except (OSError, RuntimeError) as error:
            raise JastrowError(f"{self.path} is damaged or gone ({error}). Restore it, or make it again.") from None
        for i, position in enumerate(self.whole(key)):
            if position not in self.seen:
                self.seen[position] = hash_image(images[i])
        return images
