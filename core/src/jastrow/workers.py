"""Where tasks run: in this process, in spawned processes, or on a Dask cluster."""

import multiprocessing
import os
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from functools import partial
from importlib.util import find_spec
from typing import Any

from jastrow.errors import JastrowError
from jastrow.scratch import progress
from jastrow.tasks import Task

Workers = Callable[[Sequence[Task], str], Iterator[tuple[Task, str]]]
"""Does tasks under a label, and yields each with why it failed, or ""."""


def in_process(tasks: Sequence[Task], label: str) -> Iterator[tuple[Task, str]]:
    for task in progress(tasks, label) if len(tasks) > 1 else tasks:
        yield task, task()


def _on(executor: Executor, tasks: Sequence[Task], label: str) -> Iterator[tuple[Task, str]]:
    futures = {executor.submit(Task.__call__, task): task for task in tasks}
    try:
        for future in progress(as_completed(futures), label, len(futures)):
            yield futures[future], future.result()
    except BrokenExecutor:
        raise JastrowError(
            "A worker process died, most likely for want of memory. Run again with fewer workers: finished work is "
            "kept."
        ) from None
    finally:
        for future in futures:
            future.cancel()


@contextmanager
def start(count: int = 1, scheduler: str | None = None) -> Iterator[Workers]:
    if scheduler:
        with _connect(scheduler) as client:
            yield partial(_on, client.get_executor(pure=False))
    elif count > 1:
        context = multiprocessing.get_context("spawn")
        arguments = (context.Value("i", 0), _gpus(), max(1, (os.cpu_count() or 1) // count))
        others = set(multiprocessing.active_children())
        with ProcessPoolExecutor(count, context, _prepare_worker, arguments) as pool:
            try:
                yield partial(_on, pool)
            except BaseException:
                for worker in set(multiprocessing.active_children()) - others:
                    worker.kill()
                raise
    else:
        yield in_process


def _connect(address: str) -> Any:
    if find_spec("distributed") is None:
        raise JastrowError("A scheduler needs Dask. From the jastrow folder, run: pip install './core[dask]'")
    from distributed import Client

    try:
        return Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise JastrowError(
            f"No Dask scheduler answers at {address} ({error}). Start it, or correct the address."
        ) from None


def _gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in visible.split(",") if gpu]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    return [str(i) for i in range(sum(line.startswith("GPU ") for line in listing.splitlines()))]


def _prepare_worker(counter: Any, gpus: list[str], threads: int) -> None:
    with counter.get_lock():
        number, counter.value = counter.value, counter.value + 1
    if gpus:
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[number % len(gpus)]
    os.environ.setdefault("OMP_NUM_THREADS", str(threads))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
