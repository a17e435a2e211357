"""From the trials of one condition to its scores."""

import numpy as np
import pandas as pd
import xarray as xr

from jastrow import JastrowError
from jastrow.kit import Design, Score, Sums, mean_of
from jastrow_fitters.agreement import ranking
from jastrow_fitters.agreement.answers import OF_ANSWERS, OF_TWO_ANSWERS, Answers, sums_for
from jastrow_fitters.wordings import wording_of

MOST_VALUES = 2 * 10**7


class Condition:
    """`observers` has each one's `group` and `human`. `given` is a row for each trial: `p`, or else the answer."""

    def __init__(self, trials: pd.DataFrame, given: np.ndarray, observers: pd.DataFrame) -> None:
        self.observers, self.is_person = observers, observers["human"].to_numpy()
        self.image, self.images = pd.factorize(trials["stimulus"], sort=True)
        self.observer = observers.index.get_indexer(trials["observer"])
        keys = pd.DataFrame({"observer": self.observer, "wording": wording_of(trials).to_numpy()})
        self.member = keys.groupby(list(keys)).ngroup().to_numpy()
        self.given, self.measures = given, [m for m in OF_ANSWERS if given.ndim == 1 or m not in OF_TWO_ANSWERS]
        if given.ndim > 1 and len(observers) * max(len(observers), len(self.images)) * given.shape[1] > MOST_VALUES:
            raise JastrowError(
                f"Observers times images, or squared, times categories are over the limit of {MOST_VALUES:,}. "
                "Keep fewer with `where`."
            )
        self.correct = trials.reindex(columns=["correct"])["correct"].to_numpy(float)
        answered = _is_answered(self._means(given, self.observer, len(observers)))
        by_people = answered[self.is_person].any(0)
        networks = answered[~self.is_person]
        self.common = by_people & networks[networks[:, by_people].any(1)].all(0)
        """The images that people and all networks have answered, but for a network that shares none."""
        self.left_out = int(by_people.sum() - self.common.sum())

    def _means(self, values: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
        """(row, image), or with categories too. `rows` numbers each trial's."""
        means = pd.DataFrame(values).groupby(rows * len(self.images) + self.image).mean()
        return np.asarray(means.reindex(range(count * len(self.images)))).reshape(count, -1, *values.shape[1:])

    def pairwise(self, keep_pairs: bool) -> xr.Dataset:
        """Each observer's mean agreement with the people, or with everyone where there are none."""
        given, correct = (self._means(each, self.observer, len(self.observers)) for each in (self.given, self.correct))
        answers = given.copy()
        answers[~self.is_person] = Answers(given, {}).likeliest(given[~self.is_person])
        sums = sums_for(given).of_pairs(answers)
        pairs = {name: sums.measure(name) for name in self.measures}
        pairs["stimuli"] = np.atleast_3d(sums.count)[..., 0]
        pairs["correlation"] = sums_for(given).of_pairs(given).measure("correlation")
        pairs["error_consistency"] = Sums.of_pairs(correct).measure("kappa")
        judges = ~np.eye(len(given), dtype=bool) & (self.is_person | ~self.is_person.any())
        found = xr.Dataset()
        for name, values in pairs.items():
            found[f"{name}_with_people"] = ("observer", mean_of(np.where(judges, values, np.nan), 1))
        return found.assign({name: (("observer", "reference"), v) for name, v in pairs.items() if keep_pairs})

    def _answers(self, values: np.ndarray) -> Answers:
        """A member is an observer, or one wording of it."""
        members = self.observers.iloc[self.observer[np.unique(self.member, return_index=True)[1]]]
        means = self._means(values, self.member, len(members))[:, self.common]
        has_any, is_person = _is_answered(means).any(1), members["human"].to_numpy()
        groups = members["group"].to_numpy()
        networks = {
            name: means[has_any & ~is_person & (groups == name)] for name in pd.unique(groups[has_any & ~is_person])
        }
        return Answers(means[has_any & is_person], networks)

    def scores(self, design: Design) -> dict[str, dict[str, Score]]:
        """By measure, and by what is compared with people."""
        if not self.common.any():
            return {}
        answers, design = self._answers(self.given), design.take(self.images[self.common])
        units = design.units()
        found = {name: ranking.scores(name, answers, units, design) for name in ("correlation", *self.measures)}
        found["correlation"] |= ranking.factors_alone(answers, design)
        if design.has_repeats():
            found["beyond_design"] = ranking.beyond_design(answers, design)
        if len((rightness := self._answers(self.correct)).people):
            found["error_consistency"] = ranking.scores("kappa", rightness, units, design)
        return found


def _is_answered(means: np.ndarray) -> np.ndarray:
    return np.asarray(~np.isnan(np.atleast_3d(means)[..., 0]))
