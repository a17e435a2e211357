"""The ways in from Python: a whole study, or one component as a study of its own."""

import logging
import tempfile
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr

from jastrow.base.errors import JastrowError, Notice
from jastrow.base.files import slugs
from jastrow.data.netcdf import peek
from jastrow.data.originals import refuse_to_replace
from jastrow.data.store import load, save
from jastrow.engine import workers as pools
from jastrow.engine.cache import Cache
from jastrow.engine.drawing import draw_in_memory
from jastrow.engine.execution import execute, failures
from jastrow.engine.manifest import Manifest
from jastrow.engine.plans import Context
from jastrow.engine.reading import read
from jastrow.engine.study import Study, resolve
from jastrow.interfaces.component import Component, Stimulus
from jastrow.report.results import Results

log = logging.getLogger("jastrow")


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

    context = _context(read(source, changes), out, redo)
    cache = context.cache
    _protect(cache.outputs.values(), context.study.given())
    with cache.locked():
        manifest = Manifest.read(cache.out)
        manifest.begin(context)
        with pools.start(workers, scheduler, cache.folder) as pool:
            execute(context, pool, partial(manifest.update, context))
        report = write_report(context, manifest)
        manifest.update(context)
    if manifest.former:
        log.info("No step now makes %s. `jastrow clean` can remove such files.", ", ".join(manifest.former.values()))
    _warn(context)
    if failed := failures(context):
        raise JastrowError(f"{failed}\nOther results are kept, and {report} says what is missing.")
    return Results(cache.out, manifest, {name: outcome.component for name, outcome in context.outcomes.items()})


def dry_run(source: str, out: Path | None, changes: Mapping[str, Any], redo: Iterable[str]) -> Iterator[str]:
    """One line for each step: whether it is cached, and what it must download."""
    context = _context(read(source, changes), out, redo)
    context.is_dry = True
    execute(context, pools.in_process)
    for name, outcome in context.outcomes.items():
        words = [outcome.state.value, outcome.reason, *outcome.notices, *outcome.failures]
        yield f"{name} ({outcome.component.name}): {' '.join(filter(None, words))}"
        yield from (f"    must download {item}" for item in outcome.component.downloads())


def make(stimulus: Stimulus, path: Path | str | None = None) -> xr.Dataset:
    """Render a stimulus: in memory or, with `path`, streamed to that file and resumable."""
    return draw_in_memory(stimulus) if path is None else run_step("stimuli", stimulus, Path(path))


def run_step(
    section: str, component: Component, out: Path, observer: Component | None = None, redo: bool = False, **wires: Any
) -> xr.Dataset:
    """Run one component as a study of its own. Costly work is cached beside `out`, so that it resumes."""
    content: dict[str, Any] = {section: {component.name or section: {"use": component, **wires}}}
    if observer:
        content["observers"] = {observer.name: {"use": observer, **wires}}
    study, out = read(content), out.resolve()
    name = list(study.steps)[-1]
    _protect([out], [*study.given(), *_files_of(component), *(_files_of(observer) if observer else ())])
    out.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        is_costly = (observer or component).costly
        if is_costly:
            folder = out.parent / ".jastrow-cache" / slugs([out.name])[0]
        else:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix=".jastrow-", dir=out.parent)))
        context = _context(study, folder, study.steps if redo else ())
        context.is_single = True
        if is_costly:
            # Shared, so that `probe` finds the very network that `observe` trained.
            context.cache.results = folder.parent / ".results"
        if out.suffix.lower() != ".csv":
            context.cache.outputs[name] = out
        stack.enter_context(context.cache.locked())
        execute(context, pools.in_process)
        _warn(context)
        if name not in context.outcomes[name].refs:
            raise JastrowError(failures(context))
        result = load(context.cache.outputs[name])
        if out.suffix.lower() == ".csv":
            save(result, out)
        if failed := failures(context):
            raise JastrowError(f"{failed}\n{out} holds the others.")
        return result


def _context(study: Study, out: str | Path | None, redo: str | Iterable[str]) -> Context:
    again = set()
    for name in [redo] if isinstance(redo, str) else redo:
        if name.endswith(".nc"):
            again.add(Path(name).name)
        else:
            step = study.steps[resolve(name, list(study.steps))]
            again |= {step.id, step.training} if step.trains else {step.id}
    folder = Path(out or study.base / "results" / study.name).resolve()
    return Context(study, Cache(folder, study.files()), redo=again)


def _protect(outputs: Iterable[Path], inputs: Sequence[Path]) -> None:
    """No output may replace an input, nor a file that an input was made from."""
    given = {path.resolve() for path in inputs}
    for out in (out for out in outputs if out.exists()):
        if out.resolve() in given:
            raise JastrowError(f"{out} is an input too, and would be overwritten. Choose another output.")
        for dataset in (path for path in inputs if path.suffix.lower() == ".nc"):
            refuse_to_replace(out, peek(dataset))


def _files_of(component: Component) -> list[Path]:
    """Those that it reads, and those that its datasets were loaded from."""
    datasets = [getattr(component, option) for option in component.input_kinds()]
    sources = [dataset.encoding.get("source") for dataset in datasets if dataset is not None]
    return [*component.input_files(), *map(Path, filter(None, sources))]


def _warn(context: Context) -> None:
    """Each notice once, under the first step that has it."""
    steps: dict[str, str] = {}
    for name, outcome in context.outcomes.items():
        steps |= {text: name for text in outcome.notices if text not in steps}
    for text, name in steps.items():
        warnings.warn(f"[{name}] {text}", Notice, stacklevel=3)
