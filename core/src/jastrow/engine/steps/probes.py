"""A probes step: a task for each part of each observer, and each part of the probe's work on it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from jastrow.base.files import hash_value
from jastrow.data.frames import factors
from jastrow.data.store import load
from jastrow.data.striking import Strike, bearing_on, struck
from jastrow.engine import released
from jastrow.engine.joining import Joining
from jastrow.engine.keys import SOURCES, Recipe, hash_code, recipe_of, settings, without
from jastrow.engine.plans import Context, Outcome, Plan
from jastrow.engine.study import Step
from jastrow.engine.tasks import Computation, opened, require_same
from jastrow.interfaces.component import Component, Learner
from jastrow.interfaces.options import Ref


@dataclass(kw_only=True)
class Examine(Computation):
    action = "probe"
    observer: Any
    observer_recipe: Recipe
    stimuli: Path
    strike: Strike
    former_recipe: Recipe

    def components(self) -> list[Component]:
        return [self.component, self.observer]

    def compute(self, component: Any) -> xr.Dataset:
        require_same(self.observer, self.observer_recipe[SOURCES])
        stimuli = load(self.stimuli)
        kept = struck(factors(stimuli).reset_index(), self.strike) == ""
        table: xr.Dataset = component.probe(
            opened(self.observer), stimuli if kept.all() else stimuli.isel(stimulus=kept)
        )
        return table


def plans(step: Step, context: Context, outcome: Outcome) -> Iterator[Plan]:
    probe, base = outcome.component, context.study.base
    (stimuli,) = context.bind_all(step.stimuli)
    assert stimuli.path
    design = factors(load(stimuli.path)).reset_index()
    strike = bearing_on(design, context.study.strike)
    units = [unit for ref in step.observers for unit in context.outcomes[ref.name].units]
    beforehand = {} if probe.per_stimulus else strike
    tasks = [task for label, unit in units for task in _tasks(probe, label, unit, stimuli, beforehand, base)]

    def join(results: list[tuple[Examine, xr.Dataset]]) -> xr.Dataset:
        tables = [task.observer.relabel(table) if _is_nameless(task) else table for task, table in results]
        if strike and probe.per_stimulus:
            kept = design["stimulus"][struck(design, strike) == ""].to_numpy()
            tables = [table.sel(stimulus=kept) if table.data_vars else table for table in tables]
        merged: xr.Dataset = opened(probe).merge(tables)
        return merged

    if units and not tasks:
        # The probe has picked none of the observers, and says why that is wrong.
        join([])
    more = settings(probe, base) | {"strike": strike, "observers": [unit.options(base) for _, unit in units]}
    plan = Joining(step.id, context, outcome, tasks, join, more, [stimuli])
    for task in tasks:
        if task.costly:
            released.carry_over(task, task.former_recipe, context.is_dry)
    yield plan


def _is_nameless(task: Examine) -> bool:
    """Whether its result is filed apart from its observer's names, so that it outlives a change of them."""
    return task.costly and isinstance(task.observer, Learner) and bool(task.observer.observer_names())


def _tasks(probe: Any, label: str, unit: Any, stimuli: Ref, strike: Strike, base: Path) -> Iterator[Examine]:
    assert stimuli.path
    observer = recipe_of(unit, base, unit.answers_only)
    for part in probe.split(unit):
        own = recipe_of(part, base, part.merge_only) | {"input stimuli": stimuli.digest, "input strike": strike}
        task = Examine(
            component=part,
            label=label,
            recipe=own | {"input observer": hash_value(observer)},
            former_recipe=released.recipe(part, own) | {"input observer": hash_value(released.recipe(unit, observer))},
            code=hash_code(type(part)) + hash_code(type(unit)),
            base=base,
            costly=probe.costly and unit.costly,
            observer=unit,
            observer_recipe=observer,
            stimuli=stimuli.path,
            strike=strike,
        )
        if _is_nameless(task):
            task.recipe = without(own, part.names_only) | {
                "input observer": hash_value(without(observer, unit.names_only))
            }
        yield task
