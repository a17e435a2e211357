"""The options of `power`, and its report."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

import jastrow
from jastrow import JastrowError, Many
from jastrow_fitters.analysis import Analysis, values_of
from jastrow_fitters.groups.fitter import MOST_ITEMS, MOST_PEOPLE, Groups

if TYPE_CHECKING:
    import xarray as xr

    from jastrow_fitters.power.setting import Setting

MOST_DESIGNS = 64
USUAL_LEVELS = (0.3, 0.4, 0.5, 0.6, 0.7)
POPULATION = ("pse", "beta", "beta_sd", "lapse", "pse_sd", "item_sd", "effect_sd", "item_effect_sd")


class Power(Analysis):
    """The chance that `groups` finds an effect on the PSE, by the numbers of people and items.

    It takes the population from a pilot's trials, from stated values, or from both.
    """

    name: ClassVar[str] = "power"
    needs_responses: ClassVar[bool] = False

    effect: Many[float] = Field(min_length=1)
    """The true changes of the PSE to look for, in the units of x."""
    test: Literal["difference", "paired", "mean"] = "difference"
    """Between two groups of people; between two conditions within people; or of one group's bias."""
    people: Many[Annotated[int, Field(ge=2, le=MOST_PEOPLE)]] = Field(default=(10, 20, 40, 80), min_length=1)
    """The sizes of each group to try."""
    items: Many[Annotated[int, Field(ge=1, le=MOST_ITEMS)]] | None = Field(default=None, min_length=1)
    """The numbers of items to try in each group or condition. By default 5, 10 and 20, or 1 for a pilot with none."""
    shared: bool | None = None
    """Whether both groups or conditions get the same items. By default both ways are tried."""
    x: str | None = None
    """The factor that the pilot's curves run along. Without it, no pilot is used."""
    by: Many[str] = ()
    """The pilot's conditions. The first two show how an effect varies between people and items."""
    item: str | None = None
    """The factor that names the pilot's items, as in `groups`."""
    levels: Many[float] | None = Field(default=None, min_length=2)
    """The levels to test. By default the pilot's, or 0.3 to 0.7 in five steps."""
    repeats: int | None = Field(default=None, ge=1)
    """Trials for each person, item and level. By default the pilot's, or 1."""
    pse: float | None = None
    """The true PSE. By default the pilot's, or the middle of the levels; for `mean`, `effect` away from that."""
    beta: float | None = None
    """The curves' mean steepness. Needed without a pilot."""
    beta_sd: float | None = Field(default=None, ge=0)
    """Its SD between people. By default the pilot's, or 0."""
    lapse: float | None = Field(default=None, ge=0, lt=0.3)
    """The lapse rate. By default the pilot's, or 0."""
    pse_sd: float | None = Field(default=None, ge=0)
    """The SD of the PSE between people. Needed without a pilot."""
    item_sd: float | None = Field(default=None, ge=0)
    """The SD of the PSE between items. Needed for several items, unless a pilot has them."""
    effect_sd: float | None = Field(default=None, ge=0)
    """For a paired test, the SD of the effect between people. By default the pilot's, or 0."""
    item_effect_sd: float | None = Field(default=None, ge=0)
    """The SD of the effect between shared items. By default the pilot's, or 0."""
    alternatives: int | None = Field(default=None, ge=2)
    """For right and wrong answers: the number of alternatives."""
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    """An effect is found where an interval of this coverage lies on its side of zero."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.x is None:
            needed = ["beta", "pse_sd", *(["item_sd"] if self.items != (1,) else [])]
            if missing := [name for name in needed if getattr(self, name) is None]:
                raise ValueError(f"give a pilot's trials and name their `x`, or state {', '.join(missing)}")
        if self.beta == 0 or 0 in self.effect or (self.levels and len(set(self.levels)) < 2):
            raise ValueError("`beta` and `effect` cannot be 0, and `levels` needs two different values")
        if min(self.effect) < 0 < max(self.effect):
            raise ValueError("`effect` has both signs; try one direction at a time")
        if len(self.people) * len(self.items or (1,)) > MOST_DESIGNS:
            raise ValueError(f"`people` times `items` is over the limit of {MOST_DESIGNS} designs; try fewer")
        return self

    def factors_needed(self) -> list[str]:
        return list(self._pilot().factors_needed()) if self.x else []

    def _pilot(self) -> Groups:
        return Groups(**{name: getattr(self, name) for name in ("x", "by", "item", "where", "alternatives")})

    def _setting(self, responses: xr.Dataset | None) -> tuple[Setting, list[str]]:
        """The population and trials to simulate, and the names of the values that the pilot gave."""
        import numpy as np

        from jastrow_fitters.power.pilot import measure
        from jastrow_fitters.power.setting import Setting

        piloted, schedule = dict[str, float](), np.array(USUAL_LEVELS)
        if self.x is not None:
            if responses is None:
                raise JastrowError("`x` names a pilot's factor, but there are no trials. Give them, or drop `x`.")
            piloted, schedule = measure(self._pilot(), responses, self.test == "paired")
        if self.levels or self.repeats:
            repeats = self.repeats or round(len(schedule) / len(np.unique(schedule)))
            schedule = np.repeat(np.unique(self.levels or schedule), repeats)
        stated = {name: value for name in POPULATION if (value := getattr(self, name)) is not None}
        values = {"pse": (schedule.min() + schedule.max()) / 2} | piloted | stated
        if "item_sd" not in values and max(self.items or [1]) > 1:
            raise JastrowError("The pilot has no items, so it cannot show how they vary. State `item_sd`.")
        chance = 1 / self.alternatives if self.alternatives else None
        setting = Setting(schedule, chance, **values, is_neutral="pse" not in piloted | stated)
        return setting, [name for name in piloted if name not in stated]

    def fit(self, responses: xr.Dataset | None = None) -> xr.Dataset:
        from jastrow_fitters.power.planning import Wanted, table

        setting, piloted = self._setting(responses)
        items = self.items or ((5, 10, 20) if self.item_sd is not None or "item_sd" in piloted else (1,))
        assumed = {name: float(getattr(setting, name)) for name in POPULATION}
        return self.stamp(
            jastrow.table(table(values_of(self, Wanted), setting, sorted(set(items)))),
            assumed=assumed,
            from_pilot=piloted,
            trials_per_item=len(setting.schedule),
            level_range=[setting.schedule.min(), setting.schedule.max()],
        )

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        from jastrow_fitters.power.display import describe

        return describe(self.test, result)

    def methods(self, result: xr.Dataset) -> str:
        from jastrow_fitters.power.display import methods

        return methods(self.test, self.confidence, result)
