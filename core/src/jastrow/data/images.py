"""Reading stimuli's pixels batch by batch, so that memory does not grow with their number."""

import hashlib
import zipfile
from collections import deque
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from contextvars import copy_context
from functools import lru_cache
from itertools import starmap
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from jastrow.base.estimates import Estimate
from jastrow.base.files import atomic
from jastrow.base.progress import progress
from jastrow.base.scratch import task_folder
from jastrow.data.netcdf import LOCK
from jastrow.data.pixels import hash_image, known_hashes

T = TypeVar("T")
DAMAGED_NPZ = (zipfile.BadZipFile, OSError, ValueError, EOFError, KeyError, RuntimeError)
"""What numpy raises for an .npz file that is missing, cut short or altered."""
READ_BYTES = 2**24
"""What is read at a time. Opening the file costs as much as reading 6 MB of it."""


def read_images(stimuli: xr.Dataset, positions: Sequence[int] | np.ndarray | slice) -> np.ndarray:
    """Some images, as uint8 (image, y, x, 3). Safe to call from any thread."""
    with LOCK:
        return np.asarray(stimuli["image"].variable[positions].values)


def _at_once(stimuli: xr.Dataset) -> int:
    return max(1, READ_BYTES // int(np.prod(stimuli["image"].shape[1:])))


def _batch_reader(stimuli: xr.Dataset, size: int) -> Callable[[int], np.ndarray]:
    """Gives the batch that starts at a position. It reads several at once."""
    length = size * max(1, _at_once(stimuli) // size)

    @lru_cache(maxsize=1)
    def run(first: int) -> np.ndarray:
        return read_images(stimuli, slice(first, first + length))

    return lambda start: run(start - start % length)[start % length :][:size]


def stream(stimuli: xr.Dataset) -> Iterator[np.ndarray]:
    size = _at_once(stimuli)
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
    device: object = None,
    lanes: int = 1,
) -> dict[str, np.ndarray]:
    """Apply `function` to all images and join the arrays it returns, each with one row for each image.

    The next batch is read and put through `prepare` in a thread meanwhile. In a run, if `resumable`, each batch's
    result is saved under `label`, which must be unique within the task, so a kill costs only the batch in flight.
    `function` also gets the batch at the same positions of each set in `beside`. With a `device`, work of over half a
    minute logs one line that names it and says about how long is left. With several `lanes`, `function` works on that
    many batches at once, each in a thread.
    """
    count, ids = stimuli.sizes["stimulus"], stimuli["stimulus"].values
    starts = range(0, count, size)
    checkpoints: dict[int, Path] = {}
    if resumable and (folder := task_folder.get()):
        checkpoints = {start: folder / _checkpoint_name(label, ids[start : start + size]) for start in starts}
    saved = {start for start, path in checkpoints.items() if _is_whole(path)}
    readers = [_batch_reader(each, size) for each in (stimuli, *beside)]

    def fetch(start: int) -> list[Any]:
        return [prepare(read(start)) for read in readers]

    inputs = read_ahead(fetch, [start for start in starts if start not in saved])
    estimate = Estimate(label, len(starts) - len(saved), device)
    results: dict[str, np.ndarray] = {}
    with closing(_applied(function, inputs, lanes)) as outputs:
        for start in progress(starts, label):
            if start in saved:
                batch = _load_batch(checkpoints[start])
            else:
                batch = dict(next(outputs))
                if checkpoints:
                    _save_batch(batch, checkpoints[start])
                estimate.advance()
            for name, values in batch.items():
                if name not in results:
                    results[name] = np.empty((count, *values.shape[1:]), values.dtype)
                results[name][start : start + size] = values
    return results


def _applied(function: Callable[..., T], inputs: Iterator[list[Any]], lanes: int) -> Generator[T, None, None]:
    """In the order of the inputs. One more than there are lanes is handed out, so that none stands idle."""
    if lanes == 1:
        yield from starmap(function, inputs)
        return
    pool, running = ThreadPoolExecutor(lanes), deque[Future[T]]()
    try:
        for arguments in inputs:
            running.append(pool.submit(copy_context().run, function, *arguments))
            if len(running) > lanes:
                yield running.popleft().result()
        yield from (each.result() for each in running)
    finally:
        pool.shutdown(cancel_futures=True)


def read_ahead(fetch: Callable[[Any], T], keys: Sequence[Any]) -> Iterator[T]:
    """`fetch` of each key. While one is used, a thread gets the next."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(fetch, keys[0])
        for key in keys[1:]:
            ready, coming = coming.result(), reader.submit(fetch, key)
            yield ready
        last = coming.result()
    yield last


def _checkpoint_name(label: str, ids: np.ndarray) -> str:
    return hashlib.sha256(repr((label, list(ids))).encode()).hexdigest()[:32] + ".npz"


def _save_batch(batch: dict[str, np.ndarray], path: Path) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez(file, np.array(list(batch)), *batch.values())


def _load_batch(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as saved:
        return {str(name): saved[f"arr_{i}"] for i, name in enumerate(saved["arr_0"], 1)}


def _is_whole(path: Path) -> bool:
    try:
        _load_batch(path)
    except DAMAGED_NPZ:
        return False
    return True
