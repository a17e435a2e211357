"""What each kind of step gives the engine: finished tasks, and a way to make one file of their results."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, Protocol

import xarray as xr

from jastrow.data.store import load
from jastrow.engine.cache import Cache, Record
from jastrow.engine.keys import digest
from jastrow.engine.study import Study
from jastrow.engine.tasks import Task, is_whole, save_sealed
from jastrow.interfaces.options import Ref


class State(Enum):
    CACHED = "cached"
    RAN = "ran"
    SKIPPED = "skipped"
    FAILED = "failed"
    PENDING = "would run"


@dataclass
class Outcome:
    """What became of a step."""

    component: Any
    """With its inputs bound to files."""
    state: State = State.CACHED
    reason: str = ""
    """For a pending step, what would run and why."""
    refs: dict[str, Ref] = field(default_factory=dict)
    """Its result, and its training's, by their steps' ids."""
    units: list[tuple[str, Any]] = field(default_factory=list)
    """The parts of an observer that are ready to be probed, with their labels."""
    failures: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    uses: dict[Path, bool] = field(default_factory=dict)
    """Its files and folders in the cache, and whether each is costly."""

    def fail(self, label: str, failure: str) -> None:
        message = f"{label}: {failure}" if label else failure
        if message not in self.failures:
            self.failures.append(message)


@dataclass
class Context:
    """What planning a step may look at."""

    study: Study
    cache: Cache
    is_dry: bool = False
    redo: Collection[str] = ()
    """Steps to repeat, and the names of costly files that may be made again."""
    is_single: bool = False
    """It is one command, whose `--redo` takes no name."""
    outcomes: dict[str, Outcome] = field(default_factory=dict)

    def redo_flag(self, step: str) -> str:
        return "`--redo`" if self.is_single else f"`--redo {step.partition('.')[2]}`"

    def bind(self, source: Ref | xr.Dataset) -> Ref | None:
        """The file and digest behind a step's name, a user's file or a dataset in memory."""
        if isinstance(source, xr.Dataset):
            key = digest(source)
            if not is_whole(self.cache.result(key)):
                save_sealed(source, self.cache.result(key))
            return Ref("a dataset", self.cache.result(key), key)
        if source.path:
            return Ref(source.name, source.path, digest(load(source.path)))
        return self.outcomes[source.name].refs.get(source.name)

    def bind_all(self, sources: Sequence[Ref]) -> list[Ref]:
        return [ref for source in sources if (ref := self.bind(source))]


class Plan(Protocol):
    step: str
    """The id of the step whose file it writes."""
    parts: dict[str, str]
    """A hash of each thing that the step depends on."""
    code: str
    """A hash of the code that its tasks run."""

    def uses(self) -> dict[Path, bool]:
        """Its files and folders in the cache, and whether each is costly."""

    def version(self) -> str:
        """A hash of its work, which `Record.version` holds if the step's file was made from it; "" if unfinished."""

    def discard(self) -> None:
        """Remove all its work, for a redo."""

    def todo(self, before: Record | None) -> Sequence[Task]:
        """The tasks that have no usable result. During a redo there is no `before`."""

    def describe(self, todo: Sequence[Task]) -> str:
        """How much of the work these tasks are."""

    def receive(self, task: Any, failure: str) -> None:
        """Learn that a task has ended, and why if it failed."""

    def write(self, path: Path) -> Record | None:
        """Join the results into the step's file, unless there are none."""

    def flags(self, record: Record) -> list[str]:
        """Notices about costly work that earlier code did."""
