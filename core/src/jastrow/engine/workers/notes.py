"""A worker's forecast of its time reaches the run's log as a small file, since all workers share the disk."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from jastrow.base.estimates import Forecast, listener
from jastrow.base.files import atomic
from jastrow.engine.tasks import Task


@contextmanager
def leaving(task: Task) -> Iterator[None]:
    """In a worker: save the task's forecasts in place of logging them."""
    token = listener.set(partial(_leave, task))
    try:
        yield
    finally:
        listener.reset(token)


def take(task: Task) -> Forecast | None:
    """In the run: the task's new forecast, if it has one."""
    try:
        forecast = Forecast(**json.loads(_path(task).read_text("utf-8")))
        _path(task).unlink()
    except (OSError, ValueError, TypeError):
        return None
    return forecast


def _leave(task: Task, forecast: Forecast) -> None:
    # The work matters more than its forecast.
    with suppress(OSError), atomic(_path(task)) as temporary:
        temporary.write_text(json.dumps(asdict(forecast)), "utf-8")


def _path(task: Task) -> Path:
    return task.out.with_suffix(".forecast")
