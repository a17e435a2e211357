"""Carries out one step at a time: finds what is cached, hands out the rest, and writes the result."""

import logging
import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import xarray as xr

from jastrow import datasets
from jastrow.cache import Cache, peek, why
from jastrow.combining import bearing_on, combine, concatenate, stack, struck
from jastrow.component import Component, Learner
from jastrow.errors import DiskFull, JastrowError, explain
from jastrow.guard import protect_answered
from jastrow.keys import describe, digest, hash_value
from jastrow.options import Ref
from jastrow.rendering import Drawing
from jastrow.stamps import inherit, origin, stamp
from jastrow.store import load, save
from jastrow.study import Step, Study
from jastrow.tasks import Task, opened
from jastrow.workers import Workers

log = logging.getLogger("jastrow")


class Pending(Exception):
    """Ends a step of a dry run that has work to do, and says what."""


@dataclass
class Outcome:
    """What became of a step."""

    component: Any = None
    """With its inputs bound to files."""
    ref: Ref | None = None
    """Its result, if it has one."""
    training: Ref | None = None
    units: list[Any] = field(default_factory=list)
    """The parts of an observer that are ready to be probed."""
    state: str = "cached"
    failures: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass
class Execution:
    study: Study
    cache: Cache
    workers: Workers | None
    """None in a dry run."""
    redo: Collection[str] = ()
    outcomes: dict[str, Outcome] = field(default_factory=dict)
    redoing: set[str] = field(default_factory=set)

    def perform(self, step: Step, outcome: Outcome) -> None:
        inputs = {key: self._bind(getattr(step.component, key)) for key in step.component.input_kinds()}
        outcome.component = step.component.replace(
            **{k: ref for k, ref in inputs.items() if getattr(step.component, k) is not None}
        )
        getattr(self, f"_{step.section}")(step, outcome)

    def _bind(self, source: Any) -> Ref | None:
        """The file and digest behind a step's name, a user's file or a dataset in memory."""
        if isinstance(source, xr.Dataset):
            key = digest(source)
            if not self.cache.result(key).exists():
                save(source, self.cache.result(key))
            return Ref("a dataset", self.cache.result(key), key)
        if source is not None and source.path:
            return Ref(source.name, source.path, digest(load(source.path)))
        return source and self.outcomes[source.name].ref

    def _bound(self, sources: Sequence[Ref]) -> list[Ref]:
        return [ref for source in sources if (ref := self._bind(source))]

    def _announce(self, name: str, outcome: Outcome, work: str, parts: dict[str, Any]) -> Workers:
        reason = "asked to redo" if name in self.redoing else why(self.cache.recall(name), parts)
        if self.workers is None:
            raise Pending(f"would run {work} ({reason})")
        outcome.state = "ran"
        log.info("%s: running %s (%s)", name, work, reason)
        return self.workers

    def _parts(self, component: Component, tasks: Sequence[Task] = (), **inputs: Any) -> dict[str, Any]:
        """A step's dependencies, for the log."""
        parts = {f"option {key}": value for key, value in component.options(self.study.base).items()} | inputs
        for key in component.input_kinds():
            parts[f"input {key}"] = getattr(getattr(component, key), "digest", None)
        parts["code"] = sorted({task.facts["code"] for task in tasks})
        parts["files or weights"] = sorted({hash_value(task.facts["sources"]) for task in tasks})
        return {name: hash_value(value) for name, value in parts.items()}

    def _stimuli(self, step: Step, outcome: Outcome) -> None:
        stimulus, path, before = outcome.component, self.cache.outputs[step.id], self.cache.recall(step.id)
        recipe = describe(stimulus, self.study.base, stimulus.design_only)
        drawing = Drawing(stimulus, recipe, self.cache.folder / "images")
        decisive = ["files or weights"] if stimulus.costly else ["files or weights", "code"]
        parts = self._parts(stimulus) | {name: hash_value(recipe[name]) for name in decisive}
        parts["design"] = hash_value(drawing.design.to_csv())
        drew = self._draw(step, outcome, drawing, before, parts)
        if stimulus.costly and set(drawing.codes()) != {drawing.code}:
            outcome.notes.append(
                f"Its images were drawn by earlier code, and were kept. `--redo {step.name}` draws them again."
            )
        is_current = before.get("intact") and (before["keys"], before["parts"]) == (drawing.keys, parts)
        if drew or not is_current or step.id in self.redoing:
            if not drew:
                self._announce(step.id, outcome, "from cached images", parts)
            facts = origin(stimulus, self.study.base) | {"sources": recipe["files or weights"]}
            before["digest"] = drawing.assemble(path, stamp(xr.Dataset(), **facts).attrs)
            self.cache.remember(step.id, parts=parts, digest=before["digest"], keys=drawing.keys, codes=drawing.codes())
            if not stimulus.costly:
                drawing.discard()
        outcome.ref = Ref(step.id, path, before["digest"])

    def _draw(
        self, step: Step, outcome: Outcome, drawing: Drawing, before: dict[str, Any], parts: dict[str, Any]
    ) -> bool:
        """Draw the images that no earlier run has left, and say whether there were any."""
        self._check_redo(step.id, drawing.shards.name + drawing.code, drawing.discard)
        if step.id not in self.redoing:
            if before.get("intact"):
                drawing.reuse(self.cache.outputs[step.id], before["keys"], before["codes"])
            elif drawing.stimulus.costly:
                drawing.salvage(self.cache.outputs[step.id])
            if drawing.stimulus.costly:
                protect_answered(self.study, self.cache, step, drawing)
        if (missing := drawing.missing()).empty:
            return False
        drawing.draw(self._announce(step.id, outcome, f"{len(missing)} of {len(drawing.keys)} images", parts), step.id)
        return True

    def _check_redo(self, name: str, work: str, discard: Callable[[], None]) -> None:
        """Begin a redo that was asked for, unless an interrupted run has begun or finished it."""
        redos = self.cache.redos
        if name in self.redo and not (redos.has(name, work, "begun") or redos.has(name, work, "done")):
            if self.workers is None:
                raise Pending("would run (asked to redo)")
            redos.begin(name, work, discard)
        if redos.has(name, work, "begun"):
            self.redoing.add(name)

    def _task(
        self,
        action: str,
        component: Any,
        label: str,
        ignore: Sequence[str] = (),
        costly: bool = False,
        code: str = "",
        **inputs: Any,
    ) -> Task:
        """`code` is that of another component that the task runs. Costly work outlives a change of code."""
        recipe = describe(component, self.study.base, ignore) | {f"input {name}": v for name, v in inputs.items()}
        facts = {"code": recipe.pop("code") + code, "sources": recipe["files or weights"]}
        facts["inputs"] = {name.removeprefix("input "): v for name, v in recipe.items() if name.startswith("input ")}
        key = hash_value([action, recipe, "" if costly else facts["code"]])
        return Task(action, component, self.cache.result(key), label, base=self.study.base, costly=costly, facts=facts)

    def _do(self, name: str, outcome: Outcome, tasks: list[Task], parts: dict[str, Any]) -> list[Task]:
        """Run the tasks that have no result yet, and return those that have one now."""

        def discard() -> None:
            for task in tasks:
                task.out.unlink(missing_ok=True)
                shutil.rmtree(task.folder, ignore_errors=True)

        self._check_redo(name, hash_value([(task.out.name, task.facts["code"]) for task in tasks]), discard)
        failed = set()
        if todo := [task for task in tasks if not task.is_done()]:
            workers = self._announce(name, outcome, f"{len(todo)} of {len(tasks)} tasks", parts)
            for task in todo:
                # A worker would take an unusable result for a finished one.
                task.out.unlink(missing_ok=True)
            for task, failure in workers(todo, name):
                if failure:
                    failed.add(task.label)
                    self._fail(outcome, task.label, failure)
        return [task for task in tasks if task.label not in failed]

    def _fail(self, outcome: Outcome, label: str, failure: str) -> None:
        message = f"{label}: {failure}" if label else failure
        if message not in outcome.failures:
            outcome.failures.append(message)

    def _write(
        self, name: str, outcome: Outcome, tasks: list[Task], parts: dict[str, Any], join: Callable[..., xr.Dataset]
    ) -> Ref | None:
        """Do the tasks, and join their results into the step's file unless it is up to date."""
        if not (tasks := self._do(name, outcome, tasks, parts)):
            return None
        made, before = [peek(task.out) for task in tasks], self.cache.recall(name)
        if any(facts["code"] != task.facts["code"] for task, facts in zip(tasks, made, strict=True)):
            short = name.partition(".")[2]
            outcome.notes.append(
                f"Its networks were trained by earlier code, and were kept. `--redo {short}` trains again."
            )
        key = hash_value([[task.out.name for task in tasks], [facts["digest"] for facts in made], parts])
        if not before.get("intact") or before["key"] != key or name in self.redoing:
            if outcome.state != "ran":
                self._announce(name, outcome, "from cached results", parts)
            if self._discard_damaged(name, tasks) and self._do(name, outcome, tasks, parts) != tasks:
                return None
            result = join([load(task.out) for task in tasks], tasks)
            facts = origin(outcome.component, self.study.base)
            before["digest"] = digest(result)
            save(
                stamp(result, component=facts["component"], options=facts["options"], digest=before["digest"]),
                self.cache.outputs[name],
            )
            self.cache.remember(name, parts=parts, key=key, digest=before["digest"])
        return Ref(name, self.cache.outputs[name], before["digest"])

    def _discard_damaged(self, name: str, tasks: list[Task]) -> bool:
        """Whether some cached result had to go."""
        damaged = [task for task in tasks if not task.is_whole()]
        for task in damaged:
            if task.costly:
                raise JastrowError(
                    f"{task.out} is damaged. Restore it, or do that work again with `--redo {name.partition('.')[2]}`."
                )
            task.out.unlink()
        return bool(damaged)

    def _units(self, step: Step, outcome: Outcome) -> list[tuple[str, Any]]:
        """An observer's parts with their labels, trained where they learn. One that fails is left out."""
        units, ready = outcome.component.split(), []
        for unit in units:
            own = [
                str(v)
                for k, v in unit.options(self.study.base).items()
                if getattr(unit, k) != getattr(outcome.component, k)
            ]
            label = " ".join(own).translate(str.maketrans("", "", "[]'"))
            try:
                if self.workers is None and unit.downloads():
                    raise Pending("would run")
                unit.fingerprint()
                ready.append((label, unit))
            except (Pending, DiskFull):
                raise
            except (Exception, SystemExit) as error:
                self._fail(outcome, label, explain(error))
        if not isinstance(outcome.component, Learner) or outcome.component.trained is not None:
            return ready
        name = f"training.{step.name}"
        tasks = [self._task("train", unit, label, unit.answers_only, unit.costly) for label, unit in ready]
        parts = self._parts(outcome.component, tasks)
        parts = {
            key: value
            for key, value in parts.items()
            if key.removeprefix("option ") not in outcome.component.answers_only
        }
        outcome.training = self._write(name, outcome, tasks, parts, lambda results, _: stack(results))
        done = [(task, facts) for task in tasks if (facts := peek(task.out))]
        return [
            (task.label, task.component.replace(trained=Ref(name, task.out, facts["digest"]))) for task, facts in done
        ]

    def _observers(self, step: Step, outcome: Outcome) -> None:
        units, sets, tasks = self._units(step, outcome), self._bound(step.stimuli), []
        for label, unit in units:
            for stimuli in sets or [Ref("")]:
                tasks.append(self._task("observe", unit, label, stimuli=stimuli.digest))
                tasks[-1].stimuli = stimuli.path
        names = {ref.path: ref.name.removeprefix("stimuli.") for ref in sets}

        def join(results: list[xr.Dataset], tasks: list[Task]) -> xr.Dataset:
            frames = []
            for path, name in names.items() if names else [(None, "")]:
                frame = datasets.trials(
                    combine(r for r, task in zip(results, tasks, strict=True) if task.stimuli == path)
                )
                frames.append(frame.assign(set=name) if len(names) > 1 else frame)
            frame = concatenate(frames)
            frame["excluded"] = frame["excluded"].where(frame["excluded"] != "", struck(frame, self.study.strike))
            return inherit(datasets.responses(frame), results)

        shown = {"input stimuli": [(ref.name, ref.digest) for ref in sets], "strike": self.study.strike}
        outcome.ref = self._write(step.id, outcome, tasks, self._parts(outcome.component, tasks, **shown), join)
        answered = {task.label for task in tasks if task.out.exists()}
        outcome.units = [(label or step.name, unit) for label, unit in units if label in answered]

    def _fits(self, step: Step, outcome: Outcome) -> None:
        refs, strike = self._bound(step.observers), self.study.strike
        task = self._task("fit", outcome.component, "", responses=[ref.digest for ref in refs], strike=strike)
        task.strike = strike
        task.responses = [ref.path for ref in refs if ref.path]
        shown = {"input responses": [ref.digest for ref in refs], "strike": strike}
        parts = self._parts(outcome.component, [task], **shown)
        outcome.ref = self._write(step.id, outcome, [task], parts, lambda results, _: results[0])

    def _probes(self, step: Step, outcome: Outcome) -> None:
        whole, (stimuli,), tasks, seen = outcome.component, self._bound(step.stimuli), [], []
        assert stimuli.path
        design = datasets.factors(load(stimuli.path)).reset_index() if self.study.strike else pd.DataFrame()
        strike = bearing_on(design, self.study.strike)
        for label, unit in (pair for ref in step.observers for pair in self.outcomes[ref.name].units):
            recipe = describe(unit, self.study.base, unit.answers_only)
            code, beforehand = recipe.pop("code"), {} if whole.per_stimulus else strike
            seen.append(hash_value(recipe))
            for probe in whole.split(unit):
                inputs = {"stimuli": stimuli.digest, "observer": seen[-1], "strike": beforehand}
                task = self._task("probe", probe, label, probe.merge_only, whole.costly and unit.costly, code, **inputs)
                task.stimuli, task.observer, task.strike = stimuli.path, unit, beforehand
                task.observer_sources = recipe["files or weights"]
                tasks.append(task)

        def join(results: list[xr.Dataset], _: list[Task]) -> xr.Dataset:
            if strike and whole.per_stimulus:
                kept = design["stimulus"][struck(design, strike) == ""].to_numpy()
                results = [table.sel(stimulus=kept) if table.data_vars else table for table in results]
            return opened(whole).merge(results)

        parts = self._parts(
            whole, tasks, **{"input stimuli": stimuli.digest, "input observers": seen, "strike": strike}
        )
        outcome.ref = self._write(step.id, outcome, tasks, parts, join)
