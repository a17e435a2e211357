"""From a stimulus's design to a stimuli dataset, drawing each image only once."""

import json
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jastrow import datasets, scratch
from jastrow.component import Stimulus
from jastrow.errors import JastrowError
from jastrow.images import image_hashes, read_images
from jastrow.keys import digest, hash_value
from jastrow.store import load, save_stimuli
from jastrow.tasks import Task, opened, render
from jastrow.workers import Workers

RESERVED = {*datasets.MEASURED, "observer", "trial", "group", "human", "image", "image_hash", "y", "x", "channel"}


def design_of(stimulus: Stimulus) -> pd.DataFrame:
    design = pd.DataFrame(stimulus.design()).reset_index(drop=True)
    datasets.check_ids(design.get("stimulus", []))
    for name in sorted(RESERVED & set(design)):
        raise JastrowError(f"A factor cannot be called {name!r}: datasets use that name. Rename it.")
    return design


def _labels(design: pd.DataFrame) -> xr.Dataset:
    return xr.Dataset(coords={k: ("stimulus", datasets.plain(design[k])) for k in design if not k.startswith("_")})


def _refuse_mixed(shapes: set[tuple[int, ...]]) -> None:
    if len(shapes) > 1:
        raise JastrowError(f"All images of one set must have one size, but these have {sorted(shapes)}.")


def make(stimulus: Stimulus, path: Path | str | None = None) -> xr.Dataset:
    """Render a stimulus: in memory or, with `path`, streamed to that file and resumable."""
    if path is not None:
        from jastrow.runner import run_step

        return run_step("stimuli", stimulus, Path(path))
    stimulus.preflight()
    design, size = design_of(stimulus), stimulus.batch_size()
    batches = []
    for start in scratch.progress(range(0, len(design), size), stimulus.name):
        batches.append(render(stimulus, design[start : start + size]))
        datasets.check_size((len(design), *batches[0].shape[1:]))
        _refuse_mixed({batches[0].shape[1:], batches[-1].shape[1:]})
    scratch.held.clear()
    return stimulus.stamp(_labels(design).assign(image=(datasets.IMAGE_DIMS, np.concatenate(batches))))


@dataclass(frozen=True)
class Place:
    """Where a drawn image lies, and the hash of the code that drew it."""

    file: Path
    position: int
    code: str


class Drawing:
    """One stimuli step's images: those that its shards or its earlier file hold, and those still to draw."""

    def __init__(self, stimulus: Stimulus, recipe: dict[str, Any], folder: Path) -> None:
        shared = hash_value(recipe | {"code": ""} if stimulus.costly else recipe)
        self.stimulus, self.shards, self.code = stimulus, folder / shared, recipe["code"]
        self.sources = recipe["files or weights"]
        self.design = design_of(opened(stimulus))
        self.keys = [hash_value([shared, row]) for row in self.design.to_dict("records")]
        self.places: dict[str, Place] = {}
        self._index(sorted(self.shards.glob("*.npz")))

    def discard(self) -> None:
        shutil.rmtree(self.shards, ignore_errors=True)
        self.places.clear()

    def _index(self, shards: list[Path]) -> None:
        for path in shards:
            try:
                with np.load(path) as shard:
                    code = str(shard["code"])
                    self.places |= {key.decode(): Place(path, i, code) for i, key in enumerate(shard["keys"])}
            except (zipfile.BadZipFile, ValueError, EOFError, KeyError):
                path.unlink()

    def reuse(self, file: Path, keys: list[str], codes: list[str]) -> None:
        self.places |= {key: Place(file, i, code) for i, (key, code) in enumerate(zip(keys, codes, strict=True))}

    def salvage(self, file: Path) -> None:
        """Reuse the images of a costly file whose cache record is gone, as after a copy. It names their keys itself."""
        with suppress(JastrowError):
            stimuli = load(file)
            drawn = json.loads(stimuli.attrs.get("drawn", "{}"))
            for i, (name, pixels) in enumerate(zip(stimuli["stimulus"].values, image_hashes(stimuli), strict=True)):
                if name in drawn and pixels == stimuli["image_hash"].values[i]:
                    self.places.setdefault(drawn[name][0], Place(file, i, drawn[name][1]))

    def replaces(self, file: Path) -> set[str]:
        """The ids in a costly file that would now get another image, drawn anew or left from another recipe."""
        with suppress(JastrowError):
            stimuli = load(file)
            drawn, present = json.loads(stimuli.attrs.get("drawn", "{}")), set(stimuli["stimulus"].values)
            pairs = (
                (name, key) for name, key in zip(self.design["stimulus"], self.keys, strict=True) if name in present
            )
            return {name for name, key in pairs if key not in self.places or drawn.get(name, [key])[0] != key}
        return set(self.missing()["stimulus"])

    def missing(self) -> pd.DataFrame:
        return self.design.assign(_key=self.keys)[[key not in self.places for key in self.keys]]

    def codes(self) -> list[str]:
        return [self.places[key].code for key in self.keys if key in self.places]

    def draw(self, workers: Workers, label: str) -> None:
        missing, size = self.missing(), self.stimulus.batch_size()
        tasks = [
            Task(
                "render",
                self.stimulus,
                self.shards / f"{hash_value(list(rows['_key']))}.npz",
                rows=rows,
                facts={"code": self.code, "sources": self.sources},
            )
            for rows in (missing[start : start + size] for start in range(0, len(missing), size))
        ]
        for number, (task, failure) in enumerate(workers(tasks, label)):
            if failure:
                raise JastrowError(failure)
            if number == 0:
                datasets.check_size((len(self.design), *_shard_pixels(task.out).shape[1:]))
            self._index([task.out])
        scratch.held.clear()

    def _batches(self) -> Iterator[np.ndarray]:
        """All images in the design's order, from wherever they lie."""
        earlier, shard = cache(load), lru_cache(maxsize=2)(_shard_pixels)
        size, shapes = self.stimulus.batch_size(), set[tuple[int, ...]]()
        for start in range(0, len(self.keys), size):
            places, found = [self.places[key] for key in self.keys[start : start + size]], {}
            for file in dict.fromkeys(place.file for place in places):
                some = [place.position for place in places if place.file == file]
                images = read_images(earlier(file), some) if file.suffix == ".nc" else shard(file)[some]
                shapes.add(images.shape[1:])
                found[file] = iter(images)
            _refuse_mixed(shapes)
            yield images if len(found) == 1 else np.stack([next(found[place.file]) for place in places])

    def assemble(self, path: Path, attrs: dict[str, Any]) -> str:
        """Write the stimuli file, and return its digest."""
        if self.stimulus.costly:
            drawn = zip(self.design["stimulus"], zip(self.keys, self.codes(), strict=True), strict=True)
            attrs = attrs | {"drawn": json.dumps(dict(drawn))}
        shape, labels = next(self._batches()).shape[1:], _labels(self.design)
        return digest(labels, save_stimuli(labels.assign_attrs(attrs), shape, self._batches(), path))


def _shard_pixels(path: Path) -> np.ndarray:
    try:
        with np.load(path) as shard:
            return np.asarray(shard["pixels"])
    except zipfile.BadZipFile:
        raise JastrowError(f"The cached images in {path} are damaged. Delete that file and run again.") from None
