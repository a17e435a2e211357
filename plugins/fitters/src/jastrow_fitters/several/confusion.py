"""Confusion matrices."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

import jastrow
from jastrow import JastrowError
from jastrow_fitters.analysis import Analysis

if TYPE_CHECKING:
    import xarray as xr


class Confusion(Analysis):
    """For each group, how often each category was the answer to each true one. A network gives its likeliest."""

    name: ClassVar[str] = "confusion"

    truth: str
    """The factor whose values are the right categories."""

    def factors(self) -> list[str]:
        return [self.truth]

    def fit(self, responses: xr.Dataset) -> xr.Dataset:
        import pandas as pd
        import xarray as xr

        from jastrow_fitters import categories

        words, trials = categories.words_of(responses), self.trials(categories.with_likeliest(responses))
        trials = trials.assign(_truth=categories.named_by(trials, self.truth, words)).dropna(subset="response")
        if trials.empty:
            raise JastrowError("No trial has an answer. Check `where` and the exclusions.")
        keys = {"group": trials["group"], "truth": trials["_truth"], "answer": trials["_said"]}
        counts = (
            pd.DataFrame(keys)
            .value_counts()
            .to_xarray()
            .sortby(["group", "truth"])
            .reindex(answer=sorted(words))
            .fillna(0)
        )
        by_group = (trials["_truth"] == trials["_said"]).groupby(trials["group"])
        result = xr.Dataset({"share": counts / counts.sum("answer"), "trials": counts})
        human = trials.groupby("group")["human"].all().to_xarray()
        return self.stamp(result.assign(accuracy=by_group.mean().to_xarray()).assign_coords(human=human))

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        from jastrow_fitters.several.display import confusion

        return confusion(result, self.truth)

    def methods(self, result: xr.Dataset) -> str:
        return (
            f"Confusion matrices pool each group's answered trials by {self.truth}, with a network's likeliest answer."
        )
