"""Whether a model that is asked in words gets the unambiguous ends of a continuum right."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from jastrow import JastrowError, kit

RIGHT_AT_LEAST = 0.9
"""The share of the images at each end."""
Ends = Mapping[str, tuple[str, str]]


def passing(trials: pd.DataFrame, named: Ends) -> pd.Series | None:
    """By observer and wording, under the name of the ends; None where there are no ends."""
    trials = trials[trials["excluded"] == ""]
    if "p" not in trials or not (ends := named or _extremes(trials)):
        return None
    ((factor, levels),), shares = ends.items(), []
    for level in levels:
        if not (at_end := kit.select(trials, {factor: [level]})).any():
            raise JastrowError(f"No stimulus has {factor} = {level}. Correct `ends`.")
        is_positive = (trials["p"] > 0.5).where(at_end).astype(float)
        shares.append(is_positive.groupby([trials["observer"], trials["wording"]], sort=False).mean())
    first, last = shares
    passes = np.minimum(1 - first, last) >= RIGHT_AT_LEAST
    if not named:
        # Either direction may be the right one, but only one for all of a model's wordings.
        falls = (last - first).groupby("observer").transform("mean") < 0
        passes = passes.mask(falls, np.minimum(first, 1 - last) >= RIGHT_AT_LEAST)
    return passes.rename(f"{factor} {levels[0]} and {levels[1]}")


def _extremes(trials: pd.DataFrame) -> Ends:
    numeric = kit.image_factors(trials).select_dtypes("number").drop(columns=["item", "seed"], errors="ignore")
    names = ["alpha"] if "alpha" in numeric else list(numeric)
    if len(names) != 1:
        return {}
    return {names[0]: (kit.canonical(numeric[names[0]].min()), kit.canonical(numeric[names[0]].max()))}


def failures(passes: pd.Series | None) -> Iterator[str]:
    for observer, own in () if passes is None else passes.groupby("observer", sort=False):
        if failed := int((~own).sum()):
            how = f" with {failed} of {len(own)} wordings" if len(own) > 1 else ""
            yield (
                f"{observer} fails the ends ({own.name}){how}: at one of them, under {RIGHT_AT_LEAST:.0%} of the "
                "images get that end's answer. If they are unambiguous, its answers say little about what it perceives."
            )
