"""People with a known curve, for tests and for power by simulation."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

import jastrow
from jastrow import JastrowError, Many, Pairs, kit

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Simulated(jastrow.Observer):
    """Simulated people, whose logistic curve varies between people and between items."""

    name: ClassVar[str] = "simulated"
    needs_stimuli: ClassVar[bool] = False

    x: str = "alpha"
    """The factor that the curve runs along."""
    people: int = Field(default=20, ge=1, le=100_000)
    """How many."""
    pse: float = 0.5
    """The population's PSE."""
    beta: float = 20
    """The curve's steepness; negative for a falling one."""
    lapse: float = Field(default=0, ge=0, lt=0.5)
    """The distance of each asymptote from 0 and 1."""
    pse_sd: float = Field(default=0, ge=0)
    """The SD of the PSE between people."""
    item: str = "item"
    """The factor that names the items, such as seed."""
    item_sd: float = Field(default=0, ge=0)
    """The SD of the PSE between items."""
    shift: Pairs[float] = {}
    """FACTOR=NUMBER moves the PSE by that number for each unit of the factor."""
    repeats: int = Field(default=1, ge=1)
    """Trials for each person and stimulus."""
    levels: Many[float] = (0.3, 0.4, 0.5, 0.6, 0.7)
    """Without stimuli: the levels of x."""
    items: int = Field(default=10, ge=1)
    """Without stimuli: the number of items."""
    label: str = "simulated"
    """The group's name, and the start of each person's."""
    seed: int = Field(default=0, ge=0)
    """Groups with one seed share their items' effects, and differ in their people by `label`."""

    def factors_needed(self) -> list[str]:
        return [self.x, *self.shift, *([self.item] if self.item_sd else [])]

    def factors_given(self) -> list[str]:
        return [self.x, self.item]

    def _design(self, stimuli: xr.Dataset | None) -> pd.DataFrame:
        import pandas as pd

        count = len(self.levels) * self.items if stimuli is None else stimuli.sizes["stimulus"]
        if count * self.people * self.repeats > (most := jastrow.limits.TRIALS):
            raise JastrowError(f"That would be over the limit of {most:,} trials. Simulate fewer people or repeats.")
        if stimuli is not None:
            return jastrow.factors(stimuli).sort_index().reset_index()
        rows = [(f"{self.x}{level:.10g}-{item}", level, item) for level in self.levels for item in range(self.items)]
        return pd.DataFrame(rows, columns=["stimulus", self.x, self.item])

    def observe(self, stimuli: xr.Dataset | None = None) -> xr.Dataset:
        import numpy as np
        from scipy.special import expit

        from jastrow_observers.chance import generator

        design = self._design(stimuli)
        if absent := set(self.factors_needed()) - set(design):
            raise kit.unknown("factor", min(absent), design.columns)
        names = [f"{self.label}-{number + 1:03}" for number in range(self.people)]
        pse = self.pse + self.pse_sd * np.array([[generator(self.seed, name).normal()] for name in names])
        pse = pse + sum(size * kit.numbers(design[factor]) for factor, size in self.shift.items())
        if self.item_sd:
            pse = pse + self.item_sd * np.array(
                [generator(self.seed, "item", item).normal() for item in design[self.item]]
            )
        p = self.lapse + (1 - 2 * self.lapse) * expit(self.beta * (kit.numbers(design[self.x]) - pse))
        draws = [
            generator(self.seed, self.label, name).random((self.people, self.repeats)) for name in design["stimulus"]
        ]
        frame = design.iloc[np.tile(np.arange(len(design)).repeat(self.repeats), self.people)].assign(
            observer=np.repeat(names, len(design) * self.repeats),
            group=self.label,
            human=True,
            response=(np.stack(draws, 1) < p[..., None]).ravel(),
        )
        frame["task"] = frame.get("task", "choice")
        return self.stamp(jastrow.combine(jastrow.responses(frame), stimuli))

    def report(self, result: xr.Dataset) -> list[jastrow.Block]:
        return [jastrow.TextBlock(f'The group "{self.label}" is simulated: these are not real people.', strong=True)]

    def methods(self, result: xr.Dataset) -> str:
        from jastrow_observers.people.wording import counted

        group = "" if self.label == "simulated" else f" ({self.label})"
        shifts = " and ".join(f"by {size:g} for each unit of {factor}" for factor, size in self.shift.items())
        moved = f", and moved {shifts}" if shifts else ""
        return (
            f"We simulated {counted(self.people, 'person', 'people')}{group} with a logistic curve along {self.x} "
            f"(PSE {self.pse:g}, beta {self.beta:g}, lapse {self.lapse:g}), whose PSE varied with an SD of "
            f"{self.pse_sd:g} between people and {self.item_sd:g} between items{moved}."
        )
