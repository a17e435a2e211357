"""What any worker needs, be it on this machine or on a cluster."""

import os
import shutil
import subprocess
import sys

from jastrow.base.files import hash_file
from jastrow.base.sources import hash_package, neighbours
from jastrow.engine.keys import hash_packages
from jastrow.engine.tasks import Task
from jastrow.engine.workers import notes

DIED = (
    "Its worker process died each time it was tried, most likely for want of memory or time. Run again with fewer or "
    "larger workers, or a smaller `batch`: finished work is kept."
)
_first_seen: dict[str, str] = {}


def code_of(task: Task) -> dict[str, str]:
    """The hashes of the packages that a task runs. A script's classes are sent, so only its neighbours count."""
    hashes: dict[str, str] = {}
    for component in task.components():
        hashes |= hash_packages(type(component))
    if hashes.pop("__main__", None):
        hashes |= {str(path): hash_file(path) for path in neighbours("__main__")}
    return {name: found for name, found in hashes.items() if found}


def do(task: Task, code: dict[str, str]) -> str:
    """Do a task in a worker, unless its result would be filed under other code than made it."""
    for package, expected in code.items():
        held = hash_package(package, False) if package in sys.modules else _first_seen.setdefault(package, expected)
        if held != expected:
            return (
                f"A worker has other code for {package} than this run. Install the same version everywhere, restart "
                "any Dask workers, and run again."
            )
    # A worker can die after saving, and Dask then repeats even the tasks that it had reported as done.
    if task.out.exists():
        return ""
    with notes.leaving(task):
        return task()


def gpus() -> list[str]:
    """The NVIDIA GPUs that this process may use, found without starting CUDA."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [gpu for gpu in visible.split(",") if gpu]
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    return [str(i) for i in range(sum(line.startswith("GPU ") for line in listing.splitlines()))]
