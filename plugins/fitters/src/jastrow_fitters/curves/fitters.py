"""The two fitters of psychometric curves."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field, model_validator

import jastrow
from jastrow import JastrowError, Many, Pairs, kit
from jastrow_fitters import references
from jastrow_fitters.analysis import Analysis, is_blank, lacks, values_of
from jastrow_fitters.curves import notices
from jastrow_fitters.curves.question import Question

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from jastrow_fitters.curves.counts import Counts
    from jastrow_fitters.curves.estimates import Estimates
    from jastrow_fitters.curves.tally import Tally

NEUTRAL = {"alpha": 0.5, "tilt": 0.0}


class CurveAnalysis(Analysis):
    x: str
    """The factor that the curves run along."""
    by: Many[str] = ()
    """Factors whose every combination gets its own curve."""
    neutral: float | None = None
    """The level from which bias is measured. By default 0.5 for alpha, 0 for tilt, and otherwise no bias."""
    category: str | None = None
    """For choices among several answers: the one whose share against all the rest is fitted."""
    confidence: float = Field(default=0.95, ge=0.5, lt=1)
    """The coverage of intervals."""

    def factors(self) -> list[str]:
        return [self.x, *self.by]

    def scores_right_answers(self) -> bool:
        """Whether its curve allows for guessing."""
        return False

    def curve_trials(self, responses: xr.Dataset) -> pd.DataFrame:
        from jastrow_fitters.categories import against_the_rest

        trials = self.trials(against_the_rest(responses, self.category) if self.category else responses)
        scored = trials.dropna(subset=["correct", "response"]) if "correct" in trials else trials[:0]
        if len(scored) and (scored["correct"] == scored["response"]).all() and not self.scores_right_answers():
            raise JastrowError(
                "These responses are right or wrong, so one half is chance and no threshold. Use `bayes` with "
                "design = 'forced-choice', or `groups`, and give `alternatives`."
            )
        return trials

    def preface(self, result: xr.Dataset) -> str:
        """What the methods say first."""
        category = f'The positive answer was "{self.category}", against all others. ' if self.category else ""
        worded = "A model's wordings counted as a sample, whose spread enters its intervals. "
        return category + (worded if jastrow.provenance(result).get("worded") else "")

    def coverage(self, responses: xr.Dataset, tally: Tally) -> dict[str, object]:
        """Facts about the trials that a fit has left out, or has used more than once."""
        absent = set(map(str, set(responses["observer"].values.ravel()))) - tally.members
        if absent and self.where:
            absent -= self._dismissed(jastrow.trials(responses))
        return {
            "trials_without_a_level": tally.unplaced,
            "pooled_images": tally.pooled_images(),
            "in_every_condition": tally.repeated,
            "observers_left_out": sorted(absent),
        }

    def _dismissed(self, trials: pd.DataFrame) -> set[str]:
        """Those whom `where` rules out by a trait, such as a network's seed, and so on purpose."""
        found = set[str]()
        for factor, values in self.where.items():
            if factor in trials and trials.groupby("observer")[factor].nunique().max() == 1:
                is_kept = kit.select(trials, {factor: values}) | lacks(trials, factor)
                found.update(map(str, trials["observer"][~is_kept].unique()))
        return found

    def axes(self, trials: pd.DataFrame, tally: Tally) -> dict[str, object]:
        """Facts for a figure's axes: the answer that curves show, and the images along them."""
        word = self.category or _positive_word(trials) or _positive_word(trials[trials["human"]])
        return {"positive": word, "continuum": tally.continuum()}

    def neutral_level(self, tally: Tally) -> float | None:
        usual = NEUTRAL.get(self.x)
        within = usual is not None and len(tally.x) and tally.x.min() <= usual <= tally.x.max()
        return self.neutral if self.neutral is not None else usual if within else None


class CurveFitter(CurveAnalysis):
    fit_to: Literal["p", "choices"] = "p"
    """For a network: its probabilities, each image counting once, or its sampled choices. People have only choices."""
    pool: bool = False
    """Fit each group's trials as if one observer had given them."""

    def estimate(self, counts: Counts) -> Estimates:
        raise NotImplementedError

    def shape(self) -> str:
        """The name of its sigmoid."""
        return "logistic"

    def question(self) -> Question:
        return Question(self.x, tuple(self.by), self.confidence, self.shape(), self.pool)

    def fit(self, responses: xr.Dataset) -> xr.Dataset:
        import numpy as np
        import xarray as xr

        from jastrow_fitters import wordings
        from jastrow_fitters.curves.tally import Tally

        trials = self.curve_trials(responses)
        is_worded = wordings.wording_of(trials, self.factors()) != ""
        pooled = wordings.averaged(trials, is_worded) if is_worded.any() else trials
        tally = Tally(pooled, self.x, self.by, self.fit_to == "p", self.pool)
        counts = tally.counts()
        found = self.estimate(counts)
        if (neutral := self.neutral_level(tally)) is not None:
            found = {"pse": found["pse"], "bias": found["pse"] - neutral} | found
        if taken := set(self.by) & {*found, "group", "human", "point"} - {"width"}:
            raise JastrowError(
                f"`by` cannot take {min(taken)!r}, since fits use that name. Each observer's group is kept anyway."
            )
        # A factor called width, as the gratings have, keeps its name.
        found = {"curve_width" if name in self.by else name: values for name, values in found.items()}
        fits = xr.Dataset(
            {name: (tally.dims, values.reshape(tally.sizes)) for name, values in found.items()}, tally.coords
        )
        for name, values in {
            "tested": np.where(counts.n > 0, counts.x, np.nan),
            "positives": counts.k,
            "trials": counts.n,
        }.items():
            fits[f"point_{name}"] = ([*tally.dims, "point"], values.reshape(*tally.sizes, -1))
        people = tally.observers
        fits = fits.assign_coords(
            group=("observer", people["group"].to_numpy(object)),
            human=("observer", people["human"].to_numpy(bool)),
            fitted_to=("observer", np.where(people["_is_p"], "p", "choices").astype(object)),
        )
        if is_worded.any():
            fits = wordings.widened(fits, self._of_each_wording(trials[is_worded]), self.confidence)
        fits["against_group"] = _against_the_rest(fits)
        for name in set(found) & {"pse", "pse_low", "pse_high", "bias", "width", "slope", "beta"}:
            fits[name].attrs["units"] = f"1 / {self.x}" if name in ("slope", "beta") else self.x
        if "width" in found and self.shape() == "weibull":
            fits["width"].attrs["units"] = f"ln({self.x})"
        facts = {"neutral": neutral, "pooled_over": tally.pooled_over(), "worded": bool(is_worded.any())}
        return self.stamp(fits, **facts, **self.axes(trials, tally), **self.coverage(responses, tally))

    def _of_each_wording(self, trials: pd.DataFrame) -> xr.Dataset:
        """Its PSE and slope, and whether it was asked at all."""
        import xarray as xr

        from jastrow_fitters.curves.tally import Tally

        by = [factor for factor in self.by if not is_blank(trials[factor]).all()]
        tally = Tally(trials, self.x, [*by, "wording"], self.fit_to == "p", self.pool)
        counts = tally.counts()
        found = self.estimate(counts)
        values = {"pse": found["pse"], "slope": found["slope"], "was_asked": counts.levels > 0}
        return xr.Dataset({name: (tally.dims, own.reshape(tally.sizes)) for name, own in values.items()}, tally.coords)

    def notices(self, result: xr.Dataset) -> Iterable[str]:
        against = result["observer"][result["against_group"].any(self.by)]
        yield from notices.directions(list(against[against["human"]].values), list(against[~against["human"]].values))
        yield from notices.coverage(jastrow.provenance(result), self.factors())

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        from jastrow_fitters.curves.display import describe

        return describe(result, self.question())

    def _curves(self, result: xr.Dataset) -> str:
        each = "each group's pooled trials" if self.pool else "each observer"
        curves = f"along {self.x} for {' and '.join([each, *self.by])}."
        is_p = result["fitted_to"] == "p"
        if not is_p.any():
            return curves
        networks = "Networks were fitted to their probabilities by maximum likelihood, each image counting once"
        has_interval = is_p & result["pse_low"].notnull()
        is_step = result["status"] == "step"
        sources = ["from the scatter of a level's images"] if (has_interval & ~is_step).any() else []
        sources += ["between the levels on either side of a step"] if (has_interval & is_step).any() else []
        intervals = f", with intervals {' or '.join(sources)}" if sources else ""
        return f"{curves} {networks}{intervals}."


def _positive_word(trials: pd.DataFrame) -> str:
    """The one word that response 1 stands for, if there is one."""
    if "answer" not in trials or "correct" in trials:
        return ""
    positive, negative = (set(trials["answer"][trials["response"] == code].unique()) - {""} for code in (1, 0))
    return str(min(positive)) if len(positive) == 1 and not positive & negative else ""


def _against_the_rest(fits: xr.Dataset) -> xr.DataArray:
    """Which curves run the other way from most of their group's. In a tie, rising counts as usual."""
    slope = fits["slope"].where(fits["status"] != "shallow")
    direction = (slope > 0).astype(int) - (slope < 0)
    usual = direction.groupby("group").sum().sel(group=fits["group"])
    against_group = (direction * usual < 0) | ((usual == 0) & (direction < 0))
    # A network is its own group, so only people, or else other networks, can show that its classes are swapped.
    others = direction.where(fits["human"], 0).sum() or direction.sum() + 0.5 * (direction > 0).any()
    return against_group | (~fits["human"] & (direction * others < 0))


class Logistic(CurveFitter):
    """Logistic curves by maximum likelihood, with profile-likelihood intervals."""

    name: ClassVar[str] = "logistic"

    def estimate(self, counts: Counts) -> Estimates:
        from jastrow_fitters.curves.logistic import logistic

        return logistic(counts, self.confidence)

    def methods(self, result: xr.Dataset) -> str:
        is_counted = result["fitted_to"] == "choices"
        how = f", by maximum likelihood and with {100 * self.confidence:g}% profile-likelihood intervals,"
        text = self.preface(result)
        text += f"We fitted a logistic curve without lapses{how if is_counted.any() else ''} {self._curves(result)}"
        if (is_counted & (result["status"] == "step")).any():
            text += (
                " The likelihood of a step has no maximum, so we gave the middle of its interval between the levels "
                "on either side as its PSE, and the shallowest slope that the likelihood allows."
            )
        return text


class Bayes(CurveFitter):
    """The psignifit 4 model: posterior modes and credible intervals, for a whole study at once."""

    name: ClassVar[str] = "bayes"
    cites: ClassVar[Mapping[str, str]] = references.SCHUETT

    design: Literal["equal-asymptotes", "yes-no", "forced-choice"] = "equal-asymptotes"
    """One lapse rate for both ends; one for each; or a lower asymptote of 1 / `alternatives`."""
    alternatives: int | None = Field(default=None, ge=2)
    """For forced-choice, where response 1 means right: the number of alternatives."""
    sigmoid: Literal["logistic", "normal", "gumbel", "reversed-gumbel", "weibull"] = "logistic"
    """The curve's shape. A Weibull's width is in natural-log units of x."""
    fixed: Pairs[float] = {}
    """NAME=VALUE holds pse, width, lapse, guess or eta at that value."""

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        if (self.design == "forced-choice") != (self.alternatives is not None):
            raise ValueError("design = 'forced-choice' and `alternatives` go together: give both or neither")
        for name, value in self.fixed.items():
            allowed = {
                "pse": True,
                "width": value > 0,
                "lapse": 0 <= value < 0.5,
                "guess": 0 <= value < 0.5,
                "eta": 0 <= value < 1,
            }
            if name not in allowed:
                raise kit.unknown("parameter", name, allowed)
            if not allowed[name]:
                raise ValueError(
                    f"{name} cannot be {value:g}: width is above 0, lapse and guess are below 0.5, and eta is below 1"
                )
        if "guess" in self.fixed and self.design != "yes-no":
            raise ValueError("this design decides `guess`; to fix it, set design = 'yes-no'")
        return self

    def scores_right_answers(self) -> bool:
        return self.design != "equal-asymptotes"

    def shape(self) -> str:
        return self.sigmoid

    def question(self) -> Question:
        chance = 1 / self.alternatives if self.alternatives else None
        return replace(super().question(), chance=chance, is_bayesian=True, has_free_asymptotes=self.design == "yes-no")

    def estimate(self, counts: Counts) -> Estimates:
        from jastrow_fitters.curves.posterior import Form, bayes

        return bayes(counts, values_of(self, Form))

    def methods(self, result: xr.Dataset) -> str:
        held = "".join(f", {name} fixed at {value:g}" for name, value in self.fixed.items())
        among = f" among {self.alternatives} alternatives" if self.alternatives else ""
        ends = {"equal-asymptotes": "one lapse rate for both asymptotes", "yes-no": "two free asymptotes"}
        model = f"({self.sigmoid} sigmoid, {ends.get(self.design, 'forced choice')}{among}{held})"
        if (result["fitted_to"] == "p").all():
            return f"{self.preface(result)}We fitted the curve of Schütt et al. (2016) {model} {self._curves(result)}"
        return self.preface(result) + (
            f"We fitted the beta-binomial model of Schütt et al. (2016) with its default priors {model}, giving "
            f"posterior modes and {100 * self.confidence:g}% credible intervals, {self._curves(result)}"
        )
