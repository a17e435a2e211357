"""A fits step: one task, on all its observers' trials."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import xarray as xr

from jastrow.data.combining import combine
from jastrow.data.netcdf import peek
from jastrow.data.schema import check
from jastrow.data.stamps import gather, notices
from jastrow.data.store import load
from jastrow.data.striking import Strike, require_reach, with_strike
from jastrow.engine.joining import Joining
from jastrow.engine.keys import hash_code, recipe_of, sources_of
from jastrow.engine.plans import Context, Outcome, Plan
from jastrow.engine.study import Step
from jastrow.engine.tasks import Computation


@dataclass(kw_only=True)
class Fit(Computation):
    action = "fit"
    responses: list[Path]
    strike: Strike

    def sources(self) -> Any:
        return sources_of(self.component)

    def compute(self, component: Any) -> xr.Dataset:
        if not self.responses:
            return check(component.fit(None))
        responses = combine(load(path) for path in self.responses)
        require_reach(responses, self.strike)
        result = check(component.fit(with_strike(responses, self.strike)))
        # A doubt about the responses is one about their fit.
        return gather(result, "notices", notices(responses))


def plans(step: Step, context: Context, outcome: Outcome) -> Iterator[Plan]:
    fitter, refs = outcome.component, context.bind_all(step.observers)
    base, strike = context.study.base, context.study.strike
    # Joining reads these beside the arrays.
    stated = [[peek(ref.path).get(key) for key in ("unstated", "own_coding", "notices")] for ref in refs if ref.path]
    inputs = {"input responses": [ref.digest for ref in refs], "what they state": stated, "strike": strike}
    task = Fit(
        component=fitter,
        recipe=recipe_of(fitter, base) | inputs,
        code=hash_code(type(fitter)),
        base=base,
        responses=[ref.path for ref in refs if ref.path],
        strike=strike,
    )
    yield Joining(step.id, context, outcome, [task], lambda results: results[0][1], {}, refs)
