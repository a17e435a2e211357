"""A step that the user asked to repeat. Its old work is discarded once, so that the redo too can be resumed."""

from collections.abc import Callable
from pathlib import Path

from jastrow.base.files import atomic, hash_value


class Redos:
    """Marks in a folder: `.begun` until a step's result is written, then `.done` until the run ends.

    A mark names the work that it stands for, and counts for no other.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def _mark(self, step: str, state: str) -> Path:
        return self.folder / f"{hash_value(step)}.{state}"

    def has(self, step: str, work: str, state: str) -> bool:
        return (mark := self._mark(step, state)).exists() and mark.read_bytes() == work.encode()

    def begin(self, step: str, work: str, discard: Callable[[], None]) -> None:
        discard()
        with atomic(self._mark(step, "begun")) as temporary:
            temporary.write_text(work, "utf-8")

    def finish(self, step: str) -> None:
        if (mark := self._mark(step, "begun")).exists():
            mark.replace(self._mark(step, "done"))

    def end_run(self) -> None:
        for mark in self.folder.glob("*.done"):
            mark.unlink()
