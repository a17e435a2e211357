"""Where drawn images lie: in shards, which tasks write, or in an earlier stimuli file."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from jastrow.base.errors import JastrowError
from jastrow.base.files import atomic
from jastrow.data.images import DAMAGED_NPZ, image_hashes, read_images
from jastrow.data.store import load
from jastrow.engine.drawing import refuse_mixed


@dataclass(frozen=True)
class Place:
    file: Path
    position: int
    code: str
    """The hash of the code that drew the image."""


def write_shard(path: Path, keys: Sequence[str], code: str, pixels: np.ndarray) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez(file, keys=np.array(keys, "S"), code=code, pixels=pixels)


def shard_pixels(path: Path) -> np.ndarray:
    with np.load(path) as shard:
        return np.asarray(shard["pixels"])


def in_shard(path: Path) -> dict[str, Place]:
    """Each image by its key; none if the shard is damaged."""
    try:
        shard_pixels(path)
        with np.load(path) as shard:
            code = str(shard["code"])
            return {key.decode(): Place(path, i, code) for i, key in enumerate(shard["keys"])}
    except DAMAGED_NPZ:
        return {}


def drawn_in(path: Path) -> dict[str, list[str]]:
    """The key and the code of each id in a costly stimuli file, which it holds itself so that it may be copied."""
    stimuli = load(path)
    drawn = json.loads(stimuli.attrs.get("drawn", "{}"))
    return {name: drawn.get(name, ["", ""]) for name in stimuli["stimulus"].values}


def in_costly_file(path: Path) -> dict[str, Place]:
    """Each image by its key. Raises if any is damaged."""
    stimuli = load(path)
    if image_hashes(stimuli) != list(stimuli.get("image_hash", [])):
        raise JastrowError(f"The images in {path} have been altered.")
    return {key: Place(path, i, code) for i, (key, code) in enumerate(drawn_in(path).values())}


def batches(places: Sequence[Place], size: int) -> Iterator[np.ndarray]:
    """The images at these places, in their order."""
    earlier, shard = cache(load), lru_cache(maxsize=2)(shard_pixels)
    shapes: set[tuple[int, ...]] = set()
    for start in range(0, len(places), size):
        some, found = places[start : start + size], {}
        for file in dict.fromkeys(place.file for place in some):
            positions = [place.position for place in some if place.file == file]
            images = read_images(earlier(file), positions) if file.suffix == ".nc" else shard(file)[positions]
            shapes.add(images.shape[1:])
            found[file] = iter(images)
        refuse_mixed(shapes)
        yield images if len(found) == 1 else np.stack([next(found[place.file]) for place in some])
