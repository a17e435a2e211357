"""Group statistics on psychometric curves."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import combinations, product
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

import jastrow
from jastrow import JastrowError
from jastrow_fitters.analysis import condition
from jastrow_fitters.curves.fitters import Bayes, CurveAnalysis

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

    from jastrow_fitters.crossed import Sample
    from jastrow_fitters.curves.counts import Tally

COLUMNS = "test measure group versus condition estimate sem se low high p p_holm p_equivalent df F df_effect".split()
COLUMNS += "observers steps censored left_out note human".split()


class Groups(CurveAnalysis):
    """Group means and differences of bias and slope, treating both people and items as samples.

    Networks enter with their probabilities, so more repeats cannot narrow an interval.
    """

    name: ClassVar[str] = "groups"

    item: str | None = None
    """The factor that names the items, or `none` to generalise over people only. By default `item` or `seed`."""
    curves: Literal["logistic", "bayes"] = "logistic"
    """How each observer's curve is fitted, with that fitter's defaults."""
    alternatives: int | None = Field(default=None, ge=2)
    """For right and wrong answers: the number of alternatives. The curves are then `bayes`'s for a forced choice."""
    equivalence: float | None = Field(default=None, gt=0)
    """A difference in PSE smaller than this counts as none. Adds two one-sided tests."""

    def scores_right_answers(self) -> bool:
        return self.alternatives is not None

    def _item(self, tally: Tally) -> str | None:
        trials = tally.trials
        item = self.item or next((name for name in ("item", "seed") if name in trials and name not in tally.dims), None)
        if (
            item is None
            and "stimulus" in trials
            and (trials.groupby([self.x, *self.by])["stimulus"].nunique() > 1).any()
        ):
            raise JastrowError(
                f"Each level has several images, which differ in {', '.join(tally.pooled_over()) or 'no factor'}. "
                "Name the "
                "factors that are conditions in `by`, and the one that samples images in `item`; or set item = 'none' "
                "to draw conclusions about these very images."
            )
        if item in (None, "none"):
            return None
        if item not in trials:
            raise jastrow.unknown("factor", item, trials.columns)
        for group in trials["group"][trials[item].isna() | (trials[item] == "")][:1]:
            raise JastrowError(
                f"Trials of {group!r} have no {item}. Keep that factor for everyone, or set item = 'none'."
            )
        return item

    def _refit(self, tally: Tally, item: str | None) -> dict[str, np.ndarray]:
        """(1 + item, observer, condition) arrays: from all items, then without each."""
        import numpy as np
        import pandas as pd

        from jastrow_fitters.curves.estimates import quick_logistic

        codes, items = pd.factorize(
            tally.trials[item] if item else np.zeros(len(tally.x)), sort=True, use_na_sentinel=False
        )
        if len(items) > 1000:
            raise JastrowError(
                f"{item!r} has {len(items):,} values, over the limit of 1,000 items. Choose a coarser factor."
            )
        bayes = Bayes(
            x=self.x,
            design="forced-choice" if self.alternatives else "equal-asymptotes",
            alternatives=self.alternatives,
        )
        estimate = bayes.estimate if self.curves == "bayes" or self.alternatives else quick_logistic
        fits = []
        for left_out in jastrow.progress(range(-1, len(items) if len(items) > 1 else 0), "items"):
            counts = tally.counts(codes != left_out)
            fits.append(estimate(counts) | {"low": counts.low, "high": counts.low + counts.span, "trend": counts.trend})
        return {name: np.array([fit[name] for fit in fits]).reshape(len(fits), tally.sizes[0], -1) for name in fits[0]}

    def fit(self, responses: xr.Dataset) -> xr.Dataset:
        import numpy as np
        import pandas as pd
        from scipy.special import stdtr

        from jastrow_fitters import crossed

        tally = self.tally(responses)
        names = [condition(self.by, values) for values in product(*(tally.coords[factor] for factor in self.by))]
        if len(names) > 50:
            raise JastrowError(
                f"`by` gives {len(names)} conditions, over the limit of 50. Use fewer factors, or `where`."
            )
        if len(names) > 1 and (np.bincount(np.unique(tally.curve) // len(names)) <= 1).all():
            raise JastrowError(
                "Each observer has one level of `by`. Make a factor between people their `group` instead."
            )
        item, neutral = self._item(tally), self.neutral_level(tally)
        fits, location = self._refit(tally, item), "pse" if neutral is None else "bias"
        human = tally.observers.groupby("group")["human"].all().sort_values(ascending=False, kind="stable")
        rows, against, samples = [], list[str](), dict[str, dict[str, "Sample"]]({location: {}, "slope": {}})
        for group in human.index:
            own = {name: values[:, tally.observers["group"] == group] for name, values in fits.items()}
            # A curve that never crosses has its PSE beyond the end towards which its group's curves point.
            rising = np.where(own["trend"][0].sum(0) + 1e-9 * fits["trend"][0].sum(0) < 0, -1, 1)
            sides = ((own["stays"] == "below") * 1 - (own["stays"] == "above")) * rising
            pse = np.select([sides > 0, sides < 0], [own["high"], own["low"]], own["pse"]) - (neutral or 0)
            samples[location][group] = crossed.sample(pse, sides, human[group])
            samples["slope"][group] = crossed.sample(own["slope"], 0 * sides, human[group])
            reversed_ = (own["slope"][0] * rising < 0) & (own["status"][0] != "shallow")
            against += list(tally.observers.index[tally.observers["group"] == group][reversed_.any(1)])
            for measure, (i, name) in product(samples, enumerate(names)):
                mean = samples[measure][group].contrast(np.eye(len(names))[:, [i]])
                row = {"test": "mean", "measure": measure, "group": group, "versus": "", "condition": name}
                row["human"] = human[group]
                row |= crossed.infer([mean], self.confidence) | {"sem": pd.Series(mean.values[:, 0]).sem()}
                censored, steps = int(abs(sides[0, :, i]).sum()), int((own["status"][0, :, i] == "step").sum())
                row |= {"observers": len(mean.values), "steps": steps, "censored": censored}
                row |= {"left_out": int(np.isnan(pse[0, :, i]).sum())} | ({} if measure == "bias" else {"p": np.nan})
                if censored and not len(mean.values):
                    row["note"] = "no mean: half or more of the curves never cross"
                elif human[group] and len(mean.values) == 1:
                    row["note"] = "no test: one person cannot show how people vary"
                elif measure == "slope" and (bound := own["slope_is_bound"][0, :, i].sum()):
                    row["note"] = f"{bound} of these slopes may be steeper than the levels can show"
                rows.append(row)
        for measure, groups in samples.items():
            rows += [row | {"measure": measure} for row in self._comparisons(groups, dict(human), names)]
        table = pd.DataFrame(rows).reindex(columns=COLUMNS)
        table["p_holm"] = table.groupby(["test", "measure"])["p"].transform(lambda p: crossed.holm(p.to_numpy()))
        if self.equivalence:
            tested = (table["measure"] != "slope") & ((table["test"] != "mean") | (table["measure"] == "bias"))
            table["p_equivalent"] = stdtr(
                table["df"], (table["estimate"].abs() - self.equivalence) / table["se"]
            ).where(tested)
        table = table.assign(human=table["human"].eq(True), note=table["note"].astype(object).fillna(""))
        return self.stamp(
            jastrow.table(table),
            item=item if len(fits["pse"]) > 1 else None,
            items=len(fits["pse"]) - 1,
            neutral=neutral,
            against_group=against,
            pooled_over=[name for name in tally.pooled_over() if name != item],
            trials_without_a_level=tally.unplaced,
        )

    def _comparisons(
        self, samples: dict[str, Sample], human: dict[str, bool], names: list[str]
    ) -> Iterator[dict[str, Any]]:
        import numpy as np
        from scipy.linalg import helmert

        from jastrow_fitters.crossed import infer

        def row(test: str, name: str, weights: np.ndarray, group: str, versus: str = "") -> dict[str, Any]:
            parts = [samples[group].contrast(weights), *([samples[versus].contrast(-weights)] if versus else [])]
            labels = {"test": test, "group": group, "versus": versus, "condition": name}
            return labels | infer(parts, self.confidence) | {"observers": sum(len(part.values) for part in parts)}

        single, several = np.eye(len(names))[..., None], len(names) > 1
        # With two conditions the change has a size; with more it has only a test.
        change = (
            (f"{names[1]} minus {names[0]}", single[1] - single[0])
            if len(names) == 2
            else ("all", helmert(len(names)).T)
        )
        # People come first, so each network is compared with people, and not with every other network.
        pairs = [(b, a) for a, b in combinations(samples, 2) if human[a] or not any(human.values())]
        for pair in pairs:
            yield from (row("difference", name, weights, *pair) for name, weights in zip(names, single, strict=True))
            if several:
                yield row("overall difference", "mean of all", single.mean(0), *pair)
                yield row("group by condition", *change, *pair)
        for group in samples if several else ():
            if len(names) > 2:
                yield row("condition", *change, group)
            for a, b in combinations(range(len(names)), 2):
                yield row("paired", f"{names[b]} minus {names[a]}", single[b] - single[a], group)

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        from jastrow_fitters.group_display import describe

        return describe(self, result)

    def methods(self, result: xr.Dataset) -> str:
        facts = jastrow.provenance(result)
        sources = "people only, with t tests"
        if facts["item"]:
            sources = (
                f"people and the {facts['items']} levels of {facts['item']}, by a jackknife over items with "
                "Satterthwaite's degrees of freedom"
            )
        fitted = (
            "posterior modes"
            if self.curves == "bayes" or self.alternatives
            else "maximum-likelihood PSEs and Firth-penalised slopes"
        )
        return (
            f"Group values are means of each observer's {fitted}. Steps were kept, and the PSE of a curve that never "
            f"crosses was treated as censored. Intervals and tests generalise over {sources}; p values were corrected "
            "by "
            "Holm's method within each kind of test and measure."
        )
