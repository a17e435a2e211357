"""How alike observers answer the same stimuli."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

import jastrow
from jastrow import JastrowError, Many, Pairs, Word, kit
from jastrow_fitters.analysis import Analysis, condition, require_choices

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import xarray as xr

MEASURES = ("accuracy", "recall", "f1", "correlation", "kappa", "error_consistency")


def ratio(above: np.ndarray | float, below: np.ndarray | float) -> np.ndarray:
    """NaN where a measure is undefined."""
    import numpy as np

    return np.asarray(above / np.where(np.abs(below) > 1e-12, below, np.nan))


def pairwise(answers: np.ndarray) -> dict[str, np.ndarray]:
    """(observer, reference) measures over the stimuli that both answered.

    `answers` is (observer, stimulus): the share of positive answers, so repeats give a measure's expectation.
    """
    import numpy as np

    seen, a = (~np.isnan(answers)).astype(float), np.nan_to_num(answers)
    n = seen @ seen.T
    both, own, squares = ratio(a @ a.T, n), ratio(a @ seen.T, n), ratio(a**2 @ seen.T, n)
    same, chance = 1 - own - own.T + 2 * both, own * own.T + (1 - own) * (1 - own.T)
    variance = np.where(squares - own**2 > 1e-12, squares - own**2, np.nan)
    return {
        "accuracy": same,
        "recall": ratio(both, own.T),
        "f1": ratio(2 * both, own + own.T),
        "correlation": (both - own * own.T) / np.sqrt(variance * variance.T),
        "kappa": ratio(same - chance, 1 - chance),
        "stimuli": n,
    }


class Agreement(Analysis):
    """Accuracy, recall, F1, correlation and error consistency between all observers, with people's own as a ceiling."""

    name: ClassVar[str] = "agreement"

    by: Many[str] = ()
    """Factors to split by."""
    truth: Pairs[Many[Word]] = {}
    """FACTOR=VALUE: the stimuli whose right answer is 1. Error consistency needs this, or trials marked `correct`."""

    def factors(self) -> list[str]:
        return ["stimulus", *self.by, *self.truth]

    def fit(self, responses: xr.Dataset) -> xr.Dataset:
        import numpy as np
        import xarray as xr

        trials = self.trials(responses)
        require_choices(trials)
        if self.truth:
            trials["correct"] = 1 - abs(trials["response"] - kit.select(trials, self.truth))
        people = trials.groupby("observer")[["group", "human"]].first()
        if not 2 <= len(people) <= 2000:
            raise JastrowError(f"Agreement takes 2 to 2,000 observers, and there are {len(people):,}.")
        parts, trials = [], trials[trials["stimulus"] != ""]
        for values, some in trials.groupby(list(self.by)) if self.by else [((), trials)]:

            def matrix(column: str, some: pd.DataFrame = some) -> np.ndarray:
                return np.asarray(some.groupby(["observer", "stimulus"])[column].mean().unstack().reindex(people.index))

            found = pairwise(matrix("response"))
            found["error_consistency"] = (
                pairwise(matrix("correct"))["kappa"] if "correct" in some else found["kappa"] * np.nan
            )
            part = xr.Dataset({name: (("observer", "reference"), values) for name, values in found.items()})
            parts.append(part.expand_dims(condition=[condition(self.by, values)]))
        names = people.index.to_numpy(object)
        pairs = xr.concat(parts, "condition").assign_coords(observer=names, reference=names)
        pairs = pairs.assign_coords({column: ("observer", people[column].to_numpy()) for column in people})
        others = pairs.where(pairs["observer"] != pairs["reference"])
        if not (others["stimuli"] > 0).any():
            raise JastrowError(
                "No two observers share a stimulus id. Give `human` the stimuli, so that names are matched."
            )
        # Each observer against the people, or against everyone where there are no people.
        judged = others.isel(reference=people["human"].to_numpy() | ~people["human"].any())
        return self.stamp(pairs.assign({f"{name}_with_people": judged[name].mean("reference") for name in MEASURES}))

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        each = result[[f"{name}_with_people" for name in MEASURES]].to_dataframe().reset_index()
        each = each.rename(columns=lambda name: name.removesuffix("_with_people"))
        table = (
            each.groupby(["condition", "group", "human"], sort=False)[list(MEASURES)]
            .mean()
            .dropna(axis=1, how="all")
            .reset_index()
        )
        whom = "people" if table["human"].any() else "the other observers"
        measures = [name for name in ("accuracy", "correlation", "error_consistency", "kappa") if name in table][:3]
        groups = table["group"].unique()
        if self.by:
            figure, axes = jastrow.figure(len(measures), size=(2.8, 2.9))
        else:
            figure, axes = jastrow.figure(
                len(measures), size=(2.2 + 0.022 * max(map(len, groups)), 0.3 * len(groups) + 0.9), sharey=True
            )
        for ax, measure in zip(axes, measures, strict=True):
            for (group, human), own in table.groupby(["group", "human"], sort=False):
                colour = jastrow.colour(group, human)
                if self.by:
                    ax.plot(
                        own["condition"].str.removeprefix(f"{', '.join(self.by)} "),
                        own[measure],
                        "o-",
                        c=colour,
                        label=group,
                    )
                else:
                    ax.barh(group, own[measure].fillna(0), 0.6, color=colour)
            label = f"{measure.replace('_', ' ')} with {whom}"
            ax.set(**({"xlabel": ", ".join(self.by), "ylabel": label} if self.by else {"xlabel": label}))
        jastrow.legend(figure)
        caption = (
            f"Mean agreement with {whom}, pair by pair. People's agreement with each other is the ceiling for a "
            "network."
        )
        yield jastrow.FigureBlock("agreement", figure, caption)
        yield jastrow.TableBlock(
            "agreement",
            table.drop(columns="human"),
            f"{caption} Recall and F1 take the other's positive answers as the truth.",
        )

    def methods(self, result: xr.Dataset) -> str:
        return (
            "Agreement was computed for each pair of observers over the stimuli that both answered. Error consistency "
            "is Cohen's kappa on right and wrong answers (Geirhos, Meding and Wichmann, 2020)."
        )
