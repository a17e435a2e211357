"""Shares work that releases Python's lock among as many threads as torch has."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

T = TypeVar("T")
Result = TypeVar("Result")


@cache
def _helpers(count: int, _process: int) -> ThreadPoolExecutor:
    """A forked process has none of its parent's threads."""
    return ThreadPoolExecutor(count)


def spread(work: Callable[[T], Result], jobs: Iterable[T]) -> list[Result]:
    """Each thread, the caller's too, takes the next job when it is free. That costs less than a future for each."""
    waiting, results = iter(list(enumerate(jobs))), dict[int, Result]()

    def take() -> None:
        for place, job in waiting:
            results[place] = work(job)

    count = torch.get_num_threads() - 1
    helpers = [_helpers(count, os.getpid()).submit(take) for _ in range(count)]
    take()
    for helper in helpers:
        helper.result()
    return [results[place] for place in range(len(results))]
