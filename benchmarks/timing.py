import time
from collections.abc import Callable
from typing import Any


def race(*runners: Callable[[], Any], rounds: int = 1) -> tuple[list[float], list[Any]]:
    """Each runner's best time in seconds, and its result. They take turns, so that a slow spell hits all."""
    times, results = [float("inf")] * len(runners), [None] * len(runners)
    for _ in range(rounds):
        for i, runner in enumerate(runners):
            start = time.perf_counter()
            results[i] = runner()
            times[i] = min(times[i], time.perf_counter() - start)
    return times, results
