"""What a running task may use: a folder that outlives a kill, a loaded model, a progress bar."""

import sys
import tempfile
from collections.abc import Callable, Hashable, Iterable, Iterator, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from multiprocessing import parent_process
from pathlib import Path
from typing import Any, TypeVar

from jastrow.base.estimates import Estimate

T = TypeVar("T")

task_folder: ContextVar[Path | None] = ContextVar("task_folder", default=None)
held: dict[Hashable, Any] = {}


def in_task() -> bool:
    return task_folder.get() is not None


@contextmanager
def workdir() -> Iterator[Path]:
    """A folder for checkpoints. In a run it is there again after a kill; elsewhere it is temporary."""
    if folder := task_folder.get():
        folder.mkdir(parents=True, exist_ok=True)
        yield folder
    else:
        with tempfile.TemporaryDirectory() as temporary:
            yield Path(temporary)


def kept(key: Hashable, build: Callable[[], T]) -> T:
    """Keep one large thing, such as a model, in this process from one batch of rendering to the next."""
    if key not in held:
        held.clear()
        held[key] = build()
    thing: T = held[key]
    return thing


def progress(items: Iterable[T], label: str, total: int | None = None, device: object = None) -> Iterable[T]:
    """Iterate with a bar on stderr that shows the time left.

    With a `device`, work of over half a minute logs one line that names it and says about how long is left.
    """
    from tqdm import tqdm

    interval = 0.2 if sys.stderr.isatty() else 20
    quiet = parent_process() is not None
    bar: Iterable[T] = tqdm(items, label, total, leave=False, delay=1, mininterval=interval, disable=quiet)
    if device is None:
        return bar
    count = total or (len(items) if isinstance(items, Sized) else 0)
    return _timed(bar, Estimate(label, count, device))


def _timed(items: Iterable[T], estimate: Estimate) -> Iterator[T]:
    for item in items:
        yield item
        estimate.advance()
