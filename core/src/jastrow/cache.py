"""A results folder: where its files lie, and what it remembers of earlier runs."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import filelock
import netCDF4

from jastrow.errors import JastrowError
from jastrow.files import PARTIAL, atomic, slugs
from jastrow.keys import hash_value
from jastrow.pixels import LOCK
from jastrow.redoing import Redos


class Cache:
    def __init__(self, out: Path, steps: list[str]) -> None:
        self.out, self.folder, self.results = out, out / ".cache", out / ".cache" / "results"
        self.redos = Redos(self.folder / "redos")
        self.outputs: dict[str, Path] = {}
        for section in {step.partition(".")[0] for step in steps}:
            own = [step for step in steps if step.startswith(f"{section}.")]
            for step, slug in zip(own, slugs(step.partition(".")[2] for step in own), strict=True):
                self.outputs[step] = out / section / f"{slug}.nc"

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / "lock", timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise JastrowError(f"Another run is using {self.out}. Wait for it, or choose another output.") from None
        try:
            # What a killed run was writing.
            for leftover in self.out.rglob(f".*{PARTIAL}"):
                leftover.unlink(missing_ok=True)
            yield
            self.redos.end_run()
        finally:
            lock.release()

    def result(self, key: str) -> Path:
        return self.results / f"{key}.nc"

    def _record(self, step: str) -> Path:
        return self.folder / "steps" / f"{hash_value(step)}.json"

    def recall(self, step: str) -> dict[str, Any]:
        """What was remembered of a step. `intact` says that its output file is still the one written then."""
        try:
            record = json.loads(self._record(step).read_text("utf-8"))
        except (FileNotFoundError, ValueError):
            return {}
        return dict(record, intact=record["file"] == self._signature(step))

    def remember(self, step: str, **record: Any) -> None:
        with atomic(self._record(step)) as temporary:
            temporary.write_text(json.dumps(record | {"file": self._signature(step)}, default=str), "utf-8")
        self.redos.finish(step)

    def _signature(self, step: str) -> list[int]:
        path = self.outputs[step]
        return [path.stat().st_size, path.stat().st_mtime_ns] if path.exists() else []


def peek(path: Path) -> dict[str, Any]:
    """The provenance of a cached result; empty if there is none or it is damaged."""
    try:
        with LOCK, netCDF4.Dataset(path) as file:
            return dict(json.loads(file.provenance))
    except (OSError, AttributeError, RuntimeError, ValueError):
        return {}


def why(before: dict[str, Any], parts: dict[str, Any]) -> str:
    """Why a step cannot be taken as it was."""
    if not before:
        return "first run"
    changed = [name for name in {**before["parts"], **parts} if before["parts"].get(name) != parts.get(name)]
    return f"changed: {', '.join(changed)}" if changed else "its result is missing or was altered"
