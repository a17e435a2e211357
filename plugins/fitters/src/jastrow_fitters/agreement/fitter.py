"""How alike observers answer the same stimuli."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field

import jastrow
from jastrow import JastrowError, Many, Pairs, Word, kit
from jastrow_fitters.analysis import Analysis, condition, is_blank, lacks, listing, require_choices

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

MOST_OBSERVERS = 2200
MOST_PAIRS = 2 * 10**6
"""Over all conditions. Beyond it, single pairs are left out of the result."""


class Agreement(Analysis):
    """Ranks networks by how well they predict each person's answers, beside the noise ceilings and the design."""

    name: ClassVar[str] = "agreement"

    by: Many[str] = ()
    """Factors to split by."""
    truth: Pairs[Many[Word]] = {}
    """FACTOR=VALUE: the stimuli whose right answer is 1. Error consistency needs this, or trials marked `correct`."""
    design: Many[str] = ()
    """The images' factors that make the baseline. By default the numeric ones, but for `item` and `seed`."""
    item: str | None = None
    """The factor whose levels are the sample of items, or `stimulus` for none. By default `item` or `seed`, or else
    the other factor outside the design that has the most levels."""
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    """The coverage of intervals."""

    def factors(self) -> list[str]:
        return ["stimulus", *self.by, *self.truth, *self.design, *filter(None, [self.item])]

    def _prepared(self, responses: xr.Dataset) -> pd.DataFrame:
        from jastrow_fitters.agreement.ranking import likelier
        from jastrow_fitters.images import image_ids

        trials = self.trials(responses)
        require_choices(trials)
        trials = trials[trials["stimulus"] != ""]
        p = trials.reindex(columns=["p"])["p"].mask(trials["human"])
        has_p = p.notna().groupby(trials["observer"]).transform("any")
        trials = trials.assign(stimulus=image_ids(trials), _given=trials["response"].mask(has_p, p))
        if self.truth:
            trials["correct"] = 1 - abs(likelier(trials["_given"].to_numpy()) - kit.select(trials, self.truth))
        return trials

    def _conditions(self, trials: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame]]:
        """A group without some `by` factor stands in each of its levels."""
        if not self.by:
            yield "all", trials
            return
        lacking = {factor: lacks(trials, factor) for factor in self.by}
        levels = trials[list(self.by)].drop_duplicates()
        levels = levels[~levels.apply(is_blank).any(axis=1)].sort_values(list(self.by))
        for values in levels.itertuples(index=False):
            rows = True
            for factor, value in zip(self.by, values, strict=True):
                rows = rows & ((trials[factor] == value) | lacking[factor])
            yield condition(self.by, values), trials[rows]

    def fit(self, responses: xr.Dataset) -> xr.Dataset:
        import pandas as pd
        import xarray as xr

        from jastrow_fitters.agreement import tables

        trials = self._prepared(responses)
        observers = trials.groupby("observer")[["group", "human"]].first()
        if not 2 <= len(observers) <= MOST_OBSERVERS:
            raise JastrowError(f"Agreement takes 2 to {MOST_OBSERVERS:,} observers, and there are {len(observers):,}.")
        networks = list(observers["group"][~observers["human"]].unique())
        design = kit.Design.of(kit.image_factors(trials.drop(columns="_given")), self.design, self.item)
        conditions = dict(self._conditions(trials))
        keep_pairs = len(conditions) * len(observers) ** 2 <= MOST_PAIRS
        summaries, parts, left_out = [], [], 0
        for name, some in conditions.items():
            own = tables.Condition(some, observers)
            pairwise, scores = own.pairwise(keep_pairs), own.scores(design)
            summaries.append(tables.summary(scores, pairwise, observers, self.confidence).assign(condition=name))
            contests = tables.contests(scores, networks) if len(networks) > 1 and observers["human"].any() else {}
            parts.append(pairwise.assign(tables.bounds(scores)).merge(contests).expand_dims(condition=[name]))
            left_out += own.left_out
        if not parts or not any((part["stimuli_with_people"] > 0).any() for part in parts):
            raise JastrowError(
                "No two observers share a stimulus id. Give `human` the stimuli, so that names are matched."
            )
        names = observers.index.to_numpy(object)
        details = xr.concat(parts, "condition").assign_coords(
            observer=names, **{"reference": names} if keep_pairs else {}
        )
        details = details.assign_coords({column: ("observer", observers[column].to_numpy()) for column in observers})
        summary = pd.concat(summaries).rename(columns={"condition": "within"})
        result = jastrow.table(summary[["within", *summary.columns[:-1]]]).merge(details)
        unmatched = [name for name in networks if name not in set(summary["compared"])]
        facts = {"design": list(design.factors), "unit": design.unit()}
        return self.stamp(result, **facts, images_left_out=left_out, unmatched=unmatched)

    def notices(self, result: xr.Dataset) -> Iterable[str]:
        facts = jastrow.provenance(result)
        if facts["images_left_out"]:
            yield f"Some network lacks {facts['images_left_out']} of people's images. The ranking omits those."
        if facts["unmatched"]:
            yield f"There is no image on which to compare {listing(facts['unmatched'])} with people."

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        from jastrow_fitters.agreement.display import describe

        return describe(result, self.confidence)

    def methods(self, result: xr.Dataset) -> str:
        from jastrow_fitters.agreement.display import methods

        return methods(result, self.confidence)
