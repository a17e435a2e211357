"""Where tasks run: in this process, in spawned processes, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from jastrow.scratch import progress
from jastrow.tasks import Task
from jastrow.workers.cluster import Cluster
from jastrow.workers.processes import Processes

Workers = Callable[[Sequence[Task], str], Iterator[tuple[Task, str]]]
"""Does tasks under a label, and yields each with why it failed, or ""."""


def in_process(tasks: Sequence[Task], label: str) -> Iterator[tuple[Task, str]]:
    for task in progress(tasks, label) if len(tasks) > 1 else tasks:
        yield task, task()


def _spread(
    submit: Callable[[Task], Future[str]],
    collect: Callable[[Future[str], Task], str],
    tasks: Sequence[Task],
    label: str,
) -> Iterator[tuple[Task, str]]:
    futures = {submit(task): task for task in tasks}
    try:
        for future in progress(as_completed(futures), label, len(futures)):
            yield futures[future], collect(future, futures[future])
    finally:
        for future in futures:
            future.cancel()


@contextmanager
def start(count: int, scheduler: str | None, shared: Path) -> Iterator[Workers]:
    """`shared` is a folder that every worker must see."""
    if not scheduler and count <= 1:
        yield in_process
        return
    pool = Cluster(scheduler, shared) if scheduler else Processes(count)
    try:
        yield partial(_spread, pool.submit, pool.collect)
    finally:
        pool.close()
