"""An illusion's strength from people's adjustments, as Zhang, Yoshida and Li (2024) define it."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

import jastrow
from jastrow import JastrowError, Many
from jastrow_fitters.analysis import Analysis, shown

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


def signed(trials: pd.DataFrame) -> pd.Series:
    """Settings, positive in the illusion's direction: the stimulus's `direction` on the first bar, then alternating."""
    if "bar" not in trials:
        return trials["response"] * trials.get("direction", 1)
    bars = trials["response"] * 0 + jastrow.numbers(trials["bar"])
    bars -= bars.groupby(trials["group"]).transform("min")
    return trials["response"] * trials.get("direction", 1) * (1 - 2 * (bars % 2))


class Strength(Analysis):
    """Each stimulus's illusion strength from people's adjustments: mean angle, level, and class C1 or C2."""

    name: ClassVar[str] = "strength"

    by: Many[str] = ()
    """One or two factors for the figures."""
    step: float = Field(default=0.1, gt=0)
    """The range of each level."""
    levels: int = Field(default=8, ge=2)
    """The number of levels. The last has no upper end."""
    threshold: float = Field(default=0.4, gt=0)
    """The mean absolute setting above which a stimulus is C2, with `label` 1. For choices, use 0.5."""
    unit: str = "degrees"
    """The unit of the settings."""

    def fit(self, responses: xr.Dataset) -> xr.Dataset:
        import numpy as np

        trials = self.trials(responses, ["stimulus", *self.by])
        trials = trials[trials["human"] & trials["response"].notna()]
        if trials.empty:
            raise JastrowError("Strength needs people's responses, and there are none.")
        trials = trials.assign(absolute=trials["response"].abs(), signed=signed(trials))
        each = trials.groupby(["stimulus", "observer"])[["absolute", "signed"]].mean().groupby("stimulus")
        table = each.mean().join(each.sem().add_suffix("_sem"))
        table = table.assign(minimum=each["absolute"].min(), maximum=each["absolute"].max(), people=each.size())
        table["level"] = np.ceil(table["absolute"] / self.step - 1e-9).clip(1, self.levels).astype(int)
        table["label"] = (table["absolute"] > self.threshold + 1e-9).astype(int)
        if published := bool("published_level" in trials and trials["published_level"].notna().all()):
            table["level"] = trials.groupby("stimulus")["published_level"].first().astype(int)
            table["label"] = (table["level"] * self.step > self.threshold + 1e-9).astype(int)
        elif "published_level" in trials and trials["published_level"].notna().any():
            raise JastrowError(
                "The published average cannot be pooled with single people. Give `strength` one or the other."
            )
        factors = trials.groupby("stimulus")[[name for name in self.by if name not in table]].first()
        units = dict.fromkeys(("absolute", "signed", "minimum", "maximum"), self.unit)
        result = jastrow.table(factors.join(table).reset_index(), "stimulus", units).set_coords(list(factors))
        return self.stamp(result, published=published)

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        table = result.to_dataframe().reset_index().dropna(axis=1, how="all")
        source = "Levels are the published ones." if jastrow.provenance(result)["published"] else ""
        yield jastrow.TextBlock(
            f"{(table['label'] == 0).sum()} stimuli are C1 (no illusion) and {table['label'].sum()} are C2. The mean "
            "absolute "
            f"setting is {table['absolute'].mean():.2f} {self.unit}, and the mean signed one "
            f"{table['signed'].mean():+.2f}. "
            f"Noise alone raises the absolute value, but not the signed one. {source}"
        )
        if self.by:
            yield from self._figures(table)
        yield jastrow.TableBlock("strength", table, "Each stimulus's strength. `label` is 0 for C1 and 1 for C2.")

    def _figures(self, table: pd.DataFrame) -> Iterable[jastrow.Block]:
        import matplotlib as mpl
        import numpy as np

        first, levels = self.by[0], np.sort(table[self.by[0]].unique())
        series = list(table.groupby(self.by[1])) if len(self.by) > 1 else [("", table)]
        figure, axes = jastrow.figure(2, 1, (7, 2.1), sharex=True)
        for ax, measure in zip(axes, ("absolute", "signed"), strict=True):
            for i, (value, own) in enumerate(series):
                cells = (
                    own.groupby(first)
                    .agg(mean=(measure, "mean"), low=("minimum", "min"), high=("maximum", "max"))
                    .reindex(levels)
                )
                ranges = [(cells["mean"] - cells["low"]).clip(0), (cells["high"] - cells["mean"]).clip(0)]
                ax.bar(
                    np.arange(len(levels)) + 0.8 * ((i + 0.5) / len(series) - 0.5),
                    cells["mean"],
                    0.8 / len(series),
                    yerr=ranges if measure == "absolute" else None,
                    error_kw={"lw": 0.6},
                    color=mpl.colormaps["Greys"](0.3 + 0.6 * (i + 1) / len(series)),
                    label=f"{self.by[1]} {shown(value)}" if len(self.by) > 1 else None,
                )
            ax.set(ylabel=f"{measure} setting ({self.unit})")
        axes[0].axhline(self.threshold, c="black", ls="--", lw=0.7)
        axes[1].set_xticks(range(len(levels)), map(shown, levels))
        axes[1].set(xlabel=first)
        jastrow.legend(figure)
        caption = (
            "People's mean setting. Whiskers span the lowest and the highest person and stimulus; the dashed line "
            "parts C1 from C2."
        )
        yield jastrow.FigureBlock("strength", figure, caption)
        figure, (ax,) = jastrow.figure(1, size=(7, 2.2))
        counts = table.groupby([first, "label"]).size().unstack(fill_value=0).reindex(columns=[0, 1], fill_value=0)
        for label, (name, shade) in enumerate({"C1, no illusion": "0.7", "C2, illusion": "black"}.items()):
            ax.bar(list(map(shown, levels)), counts[label], 0.7, counts[0] * label, color=shade, label=name)
        ax.set(xlabel=first, ylabel="stimuli")
        jastrow.legend(figure)
        yield jastrow.FigureBlock("classes", figure, f"How many stimuli of each {first} fall in each class.")

    def methods(self, result: xr.Dataset) -> str:
        if jastrow.provenance(result)["published"]:
            return "Illusion levels and classes were taken as published."
        return (
            f"Illusion strength was the mean absolute setting, in levels of {self.step:g} {self.unit}, with C2 above "
            f"{self.threshold:g}."
        )
