"""Inference when both people and items are samples.

Each observer's curve is fitted again without each item in turn. Those jackknife deviations form a people-by-items
table, whose variance components combine as in a crossed analysis of variance.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special


@dataclass
class Sample:
    """One group's values of one measure."""

    values: np.ndarray
    """(observer, condition); NaN for none."""
    items: np.ndarray
    """(item, observer, condition): how far each item pulls each value."""
    censored: np.ndarray
    """(observer, condition): the value was imputed."""
    human: bool
    """People are a sample, whereas one network is just itself."""

    def contrast(self, weights: np.ndarray) -> "Sample":
        """(condition, contrast) combinations, for the observers who have every condition in them."""
        used = weights.any(1)
        whole = ~np.isnan(self.values[:, used]).any(1)
        values, items = self.values[whole][:, used] @ weights[used], self.items[:, whole][..., used] @ weights[used]
        return Sample(values, items, self.censored[whole][:, used].any(1, keepdims=True), self.human)


def sample(fits: np.ndarray, sides: np.ndarray, human: bool) -> Sample:
    """From (1 + item, observer, condition) estimates: with all items, then without each.

    Where `sides` is 1 or -1, the estimate is only known to lie above or below the given value.
    """
    if sides.any():
        fits = _impute(fits, sides)
    values, partial = fits[0].copy(), np.where(np.isnan(fits[1:]), fits[0], fits[1:])
    # With half the group beyond the tested levels, a mean would be a guess.
    values[:, 2 * (sides[0] != 0).sum(0) >= (~np.isnan(values)).sum(0)] = np.nan
    return Sample(values, (len(partial) - 1) * (partial.sum(0) / max(1, len(partial)) - partial), sides[0] != 0, human)


def _impute(fits: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Censored values become their expectations under a normal distribution, fitted to the group by EM."""
    count = np.maximum((~np.isnan(fits)).sum(1, keepdims=True), 1)
    filled, doubt = fits, np.zeros_like(fits)
    for _ in range(60):
        mean = np.nansum(filled, 1, keepdims=True) / count
        spread = np.sqrt(np.nansum((filled - mean) ** 2 + doubt, 1, keepdims=True) / count)
        cut = (sides * (fits - mean) / np.maximum(spread, 1e-300)).clip(-30, 30)
        hazard = np.sqrt(2 / np.pi) / special.erfcx(cut / np.sqrt(2))
        filled = fits + sides * spread * (hazard - cut)
        doubt = abs(sides) * spread**2 * (1 + cut * hazard - hazard**2)
    return np.asarray(filled)


def infer(samples: list[Sample], confidence: float) -> dict[str, float]:
    """The sum of the groups' mean contrasts, with its test. Several contrasts are tested jointly."""
    if not all(len(each.values) for each in samples):
        return {}
    estimate = sum(each.values.mean(0) for each in samples)
    size, items = len(estimate), len(samples[0].items)  # type: ignore[arg-type]

    def moments(deviations: np.ndarray, dof: int, count: float) -> tuple[np.ndarray, int]:
        flat = deviations.reshape(-1, size)
        return flat.T @ flat / dof / count, dof

    # An imputed value varies less than a measured one would, so it does not count towards the sample size.
    people = [
        moments(s.values - s.values.mean(0), len(s.values) - 1, max(1, (~s.censored).sum()))
        for s in samples
        if len(s.values) > 1
    ]
    between = [moments(np.sum([s.items.mean(1) for s in samples], 0), items - 1, items)] if items > 1 else []
    noise = [
        moments(s.items - s.items.mean(1, keepdims=True), (items - 1) * (len(s.values) - 1), items * len(s.values))
        for s in samples
        if items > 1 and len(s.values) > 1
    ]
    by_people, by_items, twice = (
        sum((v for v, _ in part), np.zeros((size, size))) for part in (people, between, noise)
    )
    # Trial noise is in both variances, so it is taken out once.
    options = [(by_people + by_items - twice, people + between + noise), (by_people, people), (by_items, between)]
    variance, parts = max(options, key=lambda option: np.trace(option[0]))
    result = {"estimate": float(np.ravel(estimate)[0])} if size == 1 else {}
    lone = any(each.human and len(each.values) == 1 for each in samples)
    if not (total := np.trace(variance)) > 1e-20 * np.sum(np.square(estimate)) or lone:
        return result
    dof = max(total**2 / sum(np.trace(v) ** 2 / d for v, d in parts), min(d for _, d in parts))
    # Box's approximation, which holds however few the items and however correlated the conditions.
    ratio, effective = np.sum(np.square(estimate)) / total, max(1, total**2 / np.sum(variance**2))
    result |= {"df": dof * effective, "p": float(special.fdtrc(effective, dof * effective, ratio))}
    if size > 1:
        return result | {"F": ratio, "df_effect": effective}
    reach = special.stdtrit(dof, (1 + confidence) / 2) * np.sqrt(total)
    return result | {"se": np.sqrt(total), "low": result["estimate"] - reach, "high": result["estimate"] + reach}


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's correction. A NaN is no test."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (np.isfinite(p).sum() - np.arange(len(p))))
    return np.minimum(adjusted, 1)
