"""Workers of a Dask scheduler. They outlive a run, and others chose their threads and GPUs."""

import logging
import os
import socket
import threading
import time
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import filelock

from jastrow.base.errors import DiskFull, JastrowError
from jastrow.engine.tasks import Task
from jastrow.engine.workers.common import DIED, code_of, do, gpus

log = logging.getLogger("jastrow")
_ALONE = threading.Lock()
"""One task at a time in a process: torch's random state is shared by all its threads."""
_NOT_SHARED = "A worker and this run do not share the results folder. Put it on a disk that all see under one path."
SHARING_LAG = 90
"""The seconds for which a network file system may hide another machine's new file."""


class Cluster:
    def __init__(self, address: str, shared: Path) -> None:
        if find_spec("distributed") is None:
            raise JastrowError("A scheduler needs Dask. From the jastrow folder, run: pip install './core[dask]'")
        from distributed import Client

        try:
            self.client = Client(address, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise JastrowError(
                f"No Dask scheduler answers at {address} ({error}). Start it, or correct the address."
            ) from None
        self.executor, self.shared = self.client.get_executor(pure=False), shared
        self.lost = f"The Dask scheduler at {address} is gone. Start it and run again: finished work is kept."
        logging.getLogger("distributed.client").addFilter(_is_worth_showing)
        if not self.client.nthreads():
            log.info("The scheduler has no workers yet. Tasks will wait for them.")

    def size(self) -> int:
        try:
            return max(1, len(self.client.nthreads()))
        except (OSError, RuntimeError):
            raise JastrowError(self.lost) from None

    def submit(self, task: Task) -> Future[str]:
        if self.client.status != "running":
            raise JastrowError(self.lost)
        future: Future[str] = self.executor.submit(_do, task, code_of(task), self.shared)
        return future

    def collect(self, future: Future[str], task: Task) -> str:
        from distributed import KilledWorker

        try:
            return future.result() or ("" if _appears(task.out) else _NOT_SHARED)
        except KilledWorker:
            return DIED
        except CancelledError:
            raise JastrowError(self.lost) from None
        except DiskFull:
            raise
        except Exception as error:
            if os.environ.get("JASTROW_DEBUG"):
                raise
            return (
                f"The cluster could not run it ({type(error).__name__}: {str(error).strip().partition(chr(10))[0]}). "
                "Install the same packages for the scheduler and its workers as here."
            )

    def close(self) -> None:
        self.client.close()
        logging.getLogger("distributed.client").removeFilter(_is_worth_showing)


def _is_worth_showing(record: logging.LogRecord) -> bool:
    """Dask logs a traceback on losing its scheduler, which has a message of ours."""
    return not record.exc_info


def _appears(path: Path) -> bool:
    deadline = time.monotonic() + SHARING_LAG
    while not path.exists() and time.monotonic() < deadline:
        time.sleep(0.5)
    return path.exists()


def _do(task: Task, code: dict[str, str], shared: Path) -> str:
    if not _appears(shared):
        return _NOT_SHARED
    task.out.parent.mkdir(parents=True, exist_ok=True)
    # Dask cannot stop a task, so that of a killed run may still be at this very work.
    with _ALONE, filelock.FileLock(task.out.with_suffix(".lock")):
        _claim_gpu()
        return do(task, code)


@cache
def _claim_gpu() -> filelock.BaseFileLock | None:
    """Of several GPUs, take one that the fewest workers on this machine have. The claim ends with the process."""
    from distributed import get_worker

    if len(found := gpus()) > 1:
        for number in count():
            gpu = found[number % len(found)]
            name = f"jastrow-{socket.gethostname()}-{gpu}-{number // len(found)}"
            claim = filelock.FileLock(Path(get_worker().local_directory).parent / name, thread_local=False)
            with suppress(filelock.Timeout):
                claim.acquire(timeout=0)
                os.environ["CUDA_VISIBLE_DEVICES"] = gpu
                return claim
    return None
