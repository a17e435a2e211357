"""What lets several threads work on one network."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import torch
from torch import nn
from torch.utils.hooks import RemovableHandle

T = TypeVar("T")
Result = TypeVar("Result")


def own_hook(part: nn.Module, hook: Callable[..., Any]) -> RemovableHandle:
    """A forward hook that sees only the passes of the thread that sets it."""
    owner = threading.get_ident()
    return part.register_forward_hook(lambda *seen: hook(*seen) if threading.get_ident() == owner else None)


@cache
def _helpers(_process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads."""
    return ThreadPoolExecutor(os.cpu_count())


def spread(work: Callable[[T], Result], jobs: Iterable[T]) -> list[Result]:
    """For work that releases Python's lock, on as many threads as torch has, the caller's among them.

    Each takes the next job when it is free, which costs less than a future for each job.
    """
    waiting, results = iter(list(enumerate(jobs))), dict[int, Result]()

    def take() -> None:
        for place, job in waiting:
            results[place] = work(job)

    helpers = [_helpers(os.getpid()).submit(take) for _ in range(torch.get_num_threads() - 1)]
    take()
    for helper in helpers:
        helper.result()
    return [results[place] for place in range(len(results))]
