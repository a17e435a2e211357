"""Runs a study from its first step to its report."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import xarray as xr

from jastrow import datasets, study
from jastrow import workers as pools
from jastrow.cache import Cache
from jastrow.combining import struck
from jastrow.component import Component
from jastrow.errors import DiskFull, JastrowError, explain, is_disk_full
from jastrow.execution import Execution, Outcome, Pending
from jastrow.files import slugs
from jastrow.options import listed
from jastrow.sources import hash_package
from jastrow.store import load, save
from jastrow.study import Step, Study

log = logging.getLogger("jastrow")


class Results(Mapping[str, xr.Dataset]):
    """A run's datasets, by step: `results["curves"]` or `results["fits.curves"]`."""

    def __init__(self, paths: dict[str, Path], report: Path, ran: list[str]) -> None:
        self.paths, self.report, self.ran = paths, report, ran

    def __getitem__(self, name: str) -> xr.Dataset:
        steps = [step for step in self.paths if step == name or not step.startswith("training.")]
        try:
            step = study.resolve(name, steps)
        except JastrowError as error:
            raise KeyError(str(error)) from None
        return load(self.paths[step])

    def __iter__(self) -> Iterator[str]:
        return iter(self.paths)

    def __len__(self) -> int:
        return len(self.paths)


def run(
    source: str | Path | Mapping[str, Any],
    out: str | Path | None = None,
    *,
    changes: Mapping[str, Any] | None = None,
    redo: str | Iterable[str] = (),
    workers: int = 1,
    scheduler: str | None = None,
) -> Results:
    """Run a study: a file, a built-in name, or a mapping shaped like a study file.

    Results go to `out`, by default `results/NAME`. `changes` sets options, as in `{"curves.x": "alpha"}`.
    If a step fails, the others and the report still run, and then the failure is raised.
    """
    from jastrow.report.page import write_report

    plan = study.read(source, changes)
    cache, again = _cache(plan, out), _redone(plan, redo)
    with cache.locked():
        with pools.start(workers, scheduler, cache.folder) as pool:
            outcomes = _execute(Execution(plan, cache, pool, again))
        report = write_report(plan, outcomes, cache)
    if failures := _failures(outcomes):
        raise JastrowError(f"{failures}\nOther results are kept, and {report} says what is missing.")
    refs = [ref for outcome in outcomes.values() for ref in (outcome.ref, outcome.training) if ref]
    ran = [name for name, outcome in outcomes.items() if outcome.state == "ran"]
    return Results({ref.name: ref.path for ref in refs if ref.path}, report, ran)


def dry_run(source: str, out: Path | None, changes: Mapping[str, Any], redo: Iterable[str]) -> Iterator[str]:
    """One line for each step: whether it is cached, and what it must download."""
    plan = study.read(source, changes)
    for name, outcome in _execute(Execution(plan, _cache(plan, out), None, _redone(plan, redo))).items():
        step = plan.steps[name]
        yield " ".join([f"{name} ({step.component.name}): {outcome.state}", *outcome.notes, *outcome.failures])
        yield from (f"    must download {item}" for item in step.component.downloads())


def run_step(
    section: str, component: Component, out: Path, observer: Component | None = None, **wires: Any
) -> xr.Dataset:
    """Run one component as a study of its own. Costly work is cached beside `out`, so that it resumes."""
    redo = wires.pop("redo", False)
    content: dict[str, Any] = {section: {component.name or section: {"use": component, **wires}}}
    if observer:
        content["observers"] = {observer.name: {"use": observer, **wires}}
    plan = study.read(content)
    name = list(plan.steps)[-1]
    out = out.resolve()
    out.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        folder = out.parent / ".jastrow-cache" / slugs([out.name])[0]
        if not (observer or component).costly:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".jastrow-", dir=out.parent)))
        cache = _cache(plan, folder)
        if folder.parent.name == ".jastrow-cache":
            # Shared, so that `probe` finds the very network that `observe` trained.
            cache.results = folder.parent / ".results"
        if out.suffix.lower() != ".csv":
            cache.outputs[name] = out
        stack.enter_context(cache.locked())
        outcomes = _execute(Execution(plan, cache, pools.in_process, _redone(plan, plan.steps if redo else ())))
        if outcomes[name].ref and cache.outputs[name] != out:
            save(load(cache.outputs[name]), out)
        if failures := _failures(outcomes):
            raise JastrowError(failures + (f"\n{out} holds the others." if outcomes[name].ref else ""))
        return load(cache.outputs[name])


def _cache(plan: Study, out: str | Path | None) -> Cache:
    training = [f"training.{step.name}" for step in plan.steps.values() if step.section == "observers"]
    return Cache(Path(out or plan.base / "results" / plan.name).resolve(), [*plan.steps, *training])


def _redone(plan: Study, names: str | Iterable[str]) -> set[str]:
    steps = {study.resolve(name, list(plan.steps)) for name in listed(names if isinstance(names, str) else list(names))}
    return steps | {step.replace("observers.", "training.", 1) for step in steps if step.startswith("observers.")}


def _failures(outcomes: dict[str, Outcome]) -> str:
    return "\n".join(f"[{name}] {failure}" for name, outcome in outcomes.items() for failure in outcome.failures)


def _execute(execution: Execution) -> dict[str, Outcome]:
    hash_package.cache_clear()
    for name, step in execution.study.steps.items():
        outcome = Outcome(step.component)
        if reason := step.skipped or _waits_for(step, execution.outcomes):
            outcome.state = reason if reason.startswith("would") else "skipped"
            outcome.notes += [] if reason.startswith("would") else [reason]
        elif execution.workers is None and step.section == "stimuli" and step.component.downloads():
            outcome.state = "would run"
        else:
            try:
                execution.perform(step, outcome)
            except Pending as work:
                outcome.state = str(work)
            except (Exception, SystemExit) as error:
                if is_disk_full(error):
                    raise DiskFull(explain(error)) from None
                if os.environ.get("JASTROW_DEBUG"):
                    raise
                outcome.failures.append(explain(error))
            if outcome.failures and not outcome.ref:
                outcome.state = "failed"
        execution.outcomes[name] = outcome
        if execution.workers and (outcome.state != "ran" or outcome.notes):
            log.info("%s: %s", name, ". ".join([outcome.state, *outcome.notes]))
    if execution.workers:
        _check_strike(execution)
    return execution.outcomes


def _waits_for(step: Step, outcomes: dict[str, Outcome]) -> str:
    """Why a step cannot run. It can do without some of its observers, and without skipped optional inputs."""
    if pending := [name for name in step.needs() if outcomes[name].state.startswith("would")]:
        return f"would run if {pending[0]} changes"
    absent = {name for name in step.needs() if outcomes[name].ref is None}
    vital = [ref.name for ref in step.stimuli]
    for key, ref in step.inputs().items():
        if type(step.component).model_fields[key].is_required() or (
            ref.name in absent and outcomes[ref.name].state == "failed"
        ):
            vital.append(ref.name)
    if all(ref.name in absent for ref in step.observers):
        vital += [ref.name for ref in step.observers]
    return next((f"It needs {name}, which has no result." for name in vital if name in absent), "")


def _check_strike(execution: Execution) -> None:
    """A misspelt factor or value would otherwise strike nothing, silently."""
    if not execution.study.strike:
        return
    made = {n: o for n, o in execution.outcomes.items() if n.startswith(("stimuli.", "observers.")) and o.ref}
    frames = [datasets.frames(load(execution.cache.outputs[name]))[0] for name in made]
    given = {ref.path for step in execution.study.steps.values() for ref in (*step.stimuli, *step.observers)}
    frames += [datasets.frames(load(path))[0] for path in given if path]
    first = next(iter((made or execution.outcomes).values()))
    for factor, values in execution.study.strike.items():
        for value in values:
            if frames and not any(struck(frame, {factor: [value]}).any() for frame in frames):
                first.failures.append(
                    f"`strike` names {factor} = {value}, which no stimulus or trial has. Correct or remove it."
                )
