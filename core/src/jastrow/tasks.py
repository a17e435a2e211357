"""Units of work. They take and give paths, so any process that sees the same disk can do them."""

import os
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import xarray as xr

from jastrow import datasets, scratch
from jastrow.cache import peek
from jastrow.combining import combine, struck, with_strike
from jastrow.component import Component, Observer
from jastrow.errors import DiskFull, JastrowError, explain, is_disk_full
from jastrow.files import atomic
from jastrow.keys import digest, hash_value, sources_of
from jastrow.options import Ref
from jastrow.stamps import origin, stamp
from jastrow.store import load, save

C = TypeVar("C", bound=Component)


def opened(component: C) -> C:
    """The component with its inputs loaded."""
    refs = {key: ref for key in component.input_kinds() if isinstance(ref := getattr(component, key), Ref)}
    return component.replace(**{key: ref.path for key, ref in refs.items()}) if refs else component


@dataclass
class Task:
    action: str
    """The method to call: render, train, observe, fit or probe."""
    component: Any
    out: Path
    label: str = ""
    stimuli: Path | None = None
    responses: list[Path] = field(default_factory=list)
    observer: Component | None = None
    observer_sources: Any = None
    rows: pd.DataFrame | None = None
    strike: dict[str, Any] = field(default_factory=dict)
    base: Path | None = None
    costly: bool = False
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        return self.out.with_suffix(".work")

    def is_done(self) -> bool:
        """Whether it has a result, made from the very files that its key names."""
        made = peek(self.out)
        return bool(made) and hash_value(made["sources"]) == hash_value(self.facts["sources"])

    def is_whole(self) -> bool:
        """Whether its result still holds the very arrays that were saved."""
        try:
            return bool(digest(load(self.out)) == peek(self.out).get("digest"))
        except JastrowError:
            return False

    def last_checkpoint(self) -> int:
        """When it last saved unfinished work; 0 if never."""
        try:
            return max((path.stat().st_mtime_ns for path in self.folder.glob("[!.]*")), default=0)
        except FileNotFoundError:
            # A killed run's task has just finished this work.
            return 0

    def __call__(self) -> str:
        """Do the work. Returns why it failed, or ""."""
        token = scratch.task_folder.set(self.folder)
        try:
            self._render() if self.action == "render" else self._compute()
        except (Exception, SystemExit) as error:
            if is_disk_full(error):
                raise DiskFull(explain(error)) from None
            if os.environ.get("JASTROW_DEBUG"):
                raise
            return explain(error)
        finally:
            scratch.task_folder.reset(token)
        shutil.rmtree(self.folder, ignore_errors=True)
        return ""

    def _render(self) -> None:
        assert self.rows is not None
        if self.component.costly:
            _require_same(self.component, self.facts["sources"])
        pixels = render(opened(self.component), self.rows.drop(columns="_key"))
        with atomic(self.out) as temporary, temporary.open("wb") as file:
            np.savez(file, keys=np.array(self.rows["_key"], "S"), code=self.facts["code"], pixels=pixels)

    def _first_code(self) -> str:
        """The code that began this work. Costly work resumes after a change of code, and must be flagged for it."""
        mark = self.folder / ".code"
        if not self.last_checkpoint():
            with atomic(mark) as temporary:
                temporary.write_text(self.facts["code"], "utf-8")
        return mark.read_text("utf-8") if mark.exists() else "unknown"

    def _compute(self) -> None:
        scratch.held.clear()
        component, facts = opened(self.component), self.facts | {"code": self._first_code()}
        if self.observer:
            _require_same(self.observer, self.observer_sources)
        if isinstance(component, Observer) and component.has_networks():
            _require_same(self.component, facts["sources"])
        else:
            # People's files grow while a study is collected. They are read as they are now, and recorded so.
            facts["sources"] = sources_of(self.component)
        stimuli = load(self.stimuli) if self.stimuli else None
        result: xr.Dataset
        if self.action == "train":
            result = component.train(component.training, component.target)
        elif self.action == "observe":
            result = combine(component.observe(stimuli), stimuli)
        elif self.action == "fit":
            parts = [load(path) for path in self.responses]
            result = component.fit(with_strike(combine(parts), self.strike) if parts else None)
        else:
            assert stimuli is not None and self.observer is not None
            kept = struck(datasets.factors(stimuli).reset_index(), self.strike) == ""
            result = component.probe(opened(self.observer), stimuli if kept.all() else stimuli.isel(stimulus=kept))
        datasets.check(result, "table")
        save(stamp(result, **origin(component, self.base), **facts, digest=digest(result)), self.out)
        if self.costly and not self.is_whole():
            # netCDF gives some types, such as times, back in another form, which must not pass for damage later.
            stored = load(self.out)
            save(stamp(stored, digest=digest(stored)), self.out)


def _require_same(component: Component, planned: Any) -> None:
    now = hash_value(sources_of(component))
    # A fingerprint that is never the same twice is never reused either.
    if now != hash_value(planned) and now == hash_value(sources_of(component)):
        raise JastrowError(
            "Its weights, files or model code have changed during this run, or a worker holds others. "
            "Restart any Dask workers, and run again."
        )


def render(stimulus: Any, rows: pd.DataFrame) -> np.ndarray:
    pixels = np.asarray(stimulus.render(rows.reset_index(drop=True)))
    if pixels.dtype != np.uint8 or pixels.ndim != 4 or pixels.shape[::3] != (len(rows), 3):
        raise JastrowError(
            f"`render` must give uint8 of shape ({len(rows)}, y, x, 3); it gave {pixels.dtype} {pixels.shape}."
        )
    return pixels
