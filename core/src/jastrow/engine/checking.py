"""Faults that only the study as a whole reveals, found before any work wherever they can be."""

from collections.abc import Iterable, Sequence

import xarray as xr

from jastrow.base.errors import JastrowError, unknown
from jastrow.base.sources import package_of
from jastrow.data.frames import frames
from jastrow.data.schema import MEASURED
from jastrow.data.store import load, variables_in
from jastrow.data.striking import struck
from jastrow.engine.kinds import KINDS
from jastrow.engine.study import Step, Study
from jastrow.interfaces.options import Ref

ANY_TRIALS = {*MEASURED, "answer", "task", "observer", "group", "human", "stimulus", "image_hash", "set"}
"""What the responses of any observer may have, and so is never refused beforehand."""
KEEPING = "A column of people's files is kept only if `factor` names it."


def check_step(step: Step, study: Study) -> None:
    if step.section == "stimuli":
        # Building the design checks it.
        _ = step.design
    if step.section == "probes" and not study.strike:
        _check_count(step, study)
    if step.skipped or not _speaks_for_its_work(step, "factors_needed"):
        return
    if needed := [name for name in step.component.factors_needed() if name not in ANY_TRIALS]:
        refs = [ref for ref in step.refs() if ref.path or not study.steps[ref.name].skipped]
        inputs = [getattr(step.component, option) for option in step.component.input_kinds()]
        known = [_factors(ref, study) for ref in refs]
        known += [set(map(str, each.variables)) for each in inputs if isinstance(each, xr.Dataset)]
        if step.section != "fits" or any(ref in refs for ref in step.observers):
            _require(needed, known, KEEPING if step.section == "fits" else "")


def check_strike(study: Study) -> None:
    makers = [
        Ref(step.id) for step in study.steps.values() if step.section in ("stimuli", "observers") and not step.skipped
    ]
    known = [_factors(ref, study) for ref in [*makers, *_files(study)]] if study.strike else []
    _require(study.strike.keys() - ANY_TRIALS, known, "Correct `strike`.")


def unmatched_strikes(study: Study, made: Sequence[Ref]) -> list[str]:
    """A misspelt value would otherwise strike nothing, silently. People's values are known only after the work."""
    refs = [*(ref for ref in made if ref.name.startswith(("stimuli.", "observers."))), *_files(study)]
    tables = [frames(load(ref.path))[0] for ref in refs if ref.path and study.strike]
    return [
        f"`strike` names {factor} = {value}, which no stimulus or trial has. Correct or remove it."
        for factor, values in study.strike.items()
        for value in values
        if tables and not any(struck(table, {factor: [value]}).any() for table in tables)
    ]


def _files(study: Study) -> list[Ref]:
    """Those that `strike` reaches."""
    refs = []
    for step in study.steps.values():
        refs += [*step.stimuli, *step.observers]
        if step.section == "probes":
            kinds = step.component.input_kinds()
            refs += [ref for option, ref in step.inputs().items() if kinds[option] == "responses"]
    return [ref for ref in refs if ref.path]


def _check_count(probe: Step, study: Study) -> None:
    most, source = probe.component.most_stimuli, study.steps.get(probe.stimuli[0].name)
    if most and source and source.design is not None and (count := len(source.design)) > most:
        raise JastrowError(f"It takes at most {most:,} stimuli, and {source.name} has {count:,}. Give it fewer.")


def _require(needed: Iterable[str], known: Sequence[set[str] | None], fix: str) -> None:
    """Raise for a factor that none of the sources has, if each can tell."""
    if not known or None in known:
        return
    names = {name for each in known for name in each or ()}
    if absent := [name for name in needed if name not in names]:
        raise unknown("factor", absent[0], sorted(names - ANY_TRIALS), fix)


def _factors(ref: Ref, study: Study) -> set[str] | None:
    """Those of a file or of a step's result; None if only the work can tell."""
    if ref.path:
        return variables_in(ref.path)
    step = study.steps[ref.name]
    if step.section == "stimuli":
        return None if step.design is None else {name for name in step.design if not name.startswith("_")}
    own = step.component.factors_given() if _speaks_for_its_work(step, "factors_given") else None
    shown = [_factors(stimuli, study) for stimuli in step.stimuli]
    return None if own is None or None in shown else {*own, *(name for each in shown for name in each or ())}


def _speaks_for_its_work(step: Step, method: str) -> bool:
    """Not so if a subclass in another package has replaced the work, and left `method` as it was."""
    for cls in type(step.component).__mro__:
        if method in vars(cls):
            return True
        if KINDS[step.section].work in vars(cls):
            return package_of(cls) == getattr(step.component, method).__module__.partition(".")[0]
    return False
