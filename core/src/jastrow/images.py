"""Reading stimuli's pixels batch by batch, so that memory does not grow with their number."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from jastrow.files import atomic
from jastrow.pixels import LOCK, hash_image, known_hashes
from jastrow.scratch import progress, task_folder


def read_images(stimuli: xr.Dataset, positions: Sequence[int] | np.ndarray | slice) -> np.ndarray:
    """Some images, as uint8 (image, y, x, 3). Safe to call from any thread."""
    with LOCK:
        return np.asarray(stimuli["image"].variable[positions].values)


def stream(stimuli: xr.Dataset) -> Iterator[np.ndarray]:
    size = max(1, 2**23 // int(np.prod(stimuli["image"].shape[1:])))
    for start in range(0, stimuli.sizes["stimulus"], size):
        yield read_images(stimuli, slice(start, start + size))


def image_hashes(stimuli: xr.Dataset) -> list[str]:
    """Each image's hash, from its pixels: a stored hash would be stale once a user edits them."""
    known = known_hashes(stimuli["image"].variable)
    unread = stimuli if not any(known) else stimuli.isel(stimulus=[i for i, found in enumerate(known) if not found])
    rest = (hash_image(image) for batch in stream(unread) for image in batch)
    return [found or next(rest) for found in known]


def map_batches(
    stimuli: xr.Dataset,
    function: Callable[..., Mapping[str, np.ndarray]],
    label: str,
    *,
    size: int = 8,
    prepare: Callable[[np.ndarray], Any] = lambda images: images,
    beside: Sequence[xr.Dataset] = (),
    resumable: bool = True,
) -> dict[str, np.ndarray]:
    """Apply `function` to all images and join the arrays it returns, each with one row for each image.

    The next batch is read and put through `prepare` in a thread meanwhile. In a run, if `resumable`, each batch's
    result is saved under `label`, which must be unique within the task, so a kill costs only the batch in flight.
    `function` also gets the batch at the same positions of each set in `beside`.
    """
    count, ids = stimuli.sizes["stimulus"], stimuli["stimulus"].values
    starts, folder = range(0, count, size), task_folder.get() if resumable else None

    def checkpoint(start: int) -> Path | None:
        name = hashlib.sha256(repr((label, list(ids[start : start + size]))).encode()).hexdigest()[:32]
        return folder and folder / f"{name}.npz"

    def fetch(start: int) -> Any:
        return [prepare(read_images(each, slice(start, start + size))) for each in (stimuli, *beside)]

    missing = [start for start in starts if not ((path := checkpoint(start)) and path.exists())]
    following = dict(zip(missing, [*missing[1:], None], strict=False))
    results: dict[str, np.ndarray] = {}
    with ThreadPoolExecutor(1) as reader:
        pending = {start: reader.submit(fetch, start) for start in missing[:1]}
        for start in progress(starts, label):
            path = checkpoint(start)
            if start in pending:
                if (after := following[start]) is not None:
                    pending[after] = reader.submit(fetch, after)
                batch = dict(function(*pending.pop(start).result()))
                if path:
                    with atomic(path) as temporary, temporary.open("wb") as file:
                        np.savez(file, np.array(list(batch)), *batch.values())
            else:
                with np.load(str(path)) as saved:
                    batch = {str(name): saved[f"arr_{i}"] for i, name in enumerate(saved["arr_0"], 1)}
            for name, values in batch.items():
                if name not in results:
                    results[name] = np.empty((count, *values.shape[1:]), values.dtype)
                results[name][start : start + size] = values
    return results
