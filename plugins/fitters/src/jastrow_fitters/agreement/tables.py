"""From the scores of one condition to its part of the result."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
import xarray as xr

from jastrow.kit import Score, holm
from jastrow_fitters.agreement.ranking import DESIGN, LOWER, UPPER

MEASURES = ("correlation", "beyond_design", "accuracy", "kappa", "error_consistency", "recall", "f1")
SHARES = ("accuracy", "recall", "f1")
"""These run from 0 to 1, and the others from -1."""
PAIRS = "people, pair by pair"


def summary(
    scores: dict[str, dict[str, Score]], pairwise: xr.Dataset, observers: pd.DataFrame, confidence: float
) -> pd.DataFrame:
    """A row for each measure and each network, best first, then for the ceilings and the baselines."""
    networks, rows = set(observers["group"][~observers["human"]]), []
    for measure in MEASURES:
        own = scores.get(measure, {})
        for name, score in sorted(own.items(), key=lambda pair: (pair[0] not in networks, -pair[1].value)):
            low, high = score.interval(confidence, 0 if measure in SHARES else -1)
            if name == DESIGN and measure in ("recall", "f1"):
                # These jump when one cell's majority turns, which no jackknife can see.
                low = high = np.nan
            row = {"measure": measure, "compared": name, "estimate": score.value, "low": low, "high": high}
            if name in networks:
                row["p_versus_ceiling"] = (score - own[LOWER]).p() if LOWER in own else np.nan
                row["p_versus_design"] = (score - own[DESIGN] if DESIGN in own else score).p()
            rows.append(row)
        if f"{measure}_with_people" in pairwise:
            each = pd.Series(pairwise[f"{measure}_with_people"].values, observers.index)
            means = (
                {PAIRS: each[observers["human"]].mean()} if scores else dict(each.groupby(observers["group"]).mean())
            )
            rows += [{"measure": measure, "compared": name, "estimate": value} for name, value in means.items()]
    columns = ["measure", "compared", "estimate", "low", "high", "p_versus_ceiling", "p_versus_design"]
    table = pd.DataFrame(rows, columns=columns).dropna(subset="estimate")
    for column in columns[-2:]:
        table[column] = table.groupby("measure")[column].transform(lambda p: holm(p.to_numpy(float)))
    return table


def bounds(scores: dict[str, dict[str, Score]]) -> dict[str, float]:
    names = {"ceiling_low": LOWER, "ceiling_high": UPPER, "design": DESIGN}
    found = {(measure, name): score.value for measure, own in scores.items() for name, score in own.items()}
    return {f"{m}_{suffix}": found.get((m, name), np.nan) for m in MEASURES for suffix, name in names.items()}


def contests(scores: dict[str, dict[str, Score]], networks: Sequence[str]) -> xr.Dataset:
    """Each network minus each other, with p after Holm's correction over all pairs."""
    pairs = list(combinations(range(len(networks)), 2))
    difference, p = np.full((2, len(MEASURES), len(networks), len(networks)), np.nan)
    for m, measure in enumerate(MEASURES):
        own = scores.get(measure, {})
        gaps = {(i, j): own[networks[i]] - own[networks[j]] for i, j in pairs if {networks[i], networks[j]} <= set(own)}
        corrected = holm(np.array([gap.p() for gap in gaps.values()]))
        for ((i, j), gap), value in zip(gaps.items(), corrected, strict=True):
            difference[m, i, j], difference[m, j, i] = gap.value, -gap.value
            p[m, i, j] = p[m, j, i] = value
    dims = ("of_measure", "network", "versus")
    coords = {"of_measure": list(MEASURES), "network": list(networks), "versus": list(networks)}
    return xr.Dataset({"difference": (dims, difference), "p_difference": (dims, p)}, coords)
