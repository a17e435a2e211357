"""Whether a model that is asked in words gets the unambiguous ends of a continuum right."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow import JastrowError, kit

RIGHT_AT_LEAST = 0.75
"""The share of the images at each end."""


def marked(responses: xr.Dataset, stimuli: xr.Dataset, ends: Mapping[str, tuple[str, str]]) -> xr.Dataset:
    """With `passes_ends` for each observer and wording, where there are ends."""
    named = ends or _extremes(jastrow.factors(stimuli))
    if not named:
        return responses
    ((factor, levels),), trials = named.items(), jastrow.trials(responses)
    shares = []
    for level in levels:
        if not (at_end := kit.select(trials, {factor: [level]})).any():
            raise JastrowError(f"No stimulus has {factor} = {level}. Correct `ends`.")
        is_positive = (trials["p"] > 0.5).where(at_end).astype(float)
        shares.append(is_positive.groupby([trials["observer"], trials["wording"]]).transform("mean"))
    first, last = shares
    passes = np.minimum(1 - first, last) >= RIGHT_AT_LEAST
    if not ends:
        passes |= np.minimum(first, 1 - last) >= RIGHT_AT_LEAST
    responses = responses.assign(passes_ends=("trial", passes.to_numpy()))
    return kit.stamp(responses, ends=f"{factor} {levels[0]} and {levels[1]}")


def _extremes(factors: pd.DataFrame) -> dict[str, tuple[str, str]]:
    numeric = factors.select_dtypes("number").drop(columns=["item", "seed"], errors="ignore")
    varying = list(numeric.columns[numeric.nunique() > 1])
    names = ["alpha"] if "alpha" in varying else varying
    if len(names) != 1:
        return {}
    return {names[0]: (kit.canonical(numeric[names[0]].min()), kit.canonical(numeric[names[0]].max()))}


def failures(responses: xr.Dataset) -> Iterator[str]:
    if "passes_ends" not in responses:
        return
    trials = jastrow.trials(responses)
    passes = (trials["passes_ends"] != 0).groupby([trials["observer"], trials["wording"]], sort=False).all()
    for observer, own in passes.groupby("observer", sort=False):
        if failed := int((~own).sum()):
            yield (
                f"{observer} fails the ends ({jastrow.provenance(responses)['ends']}) with {failed} of {len(own)} "
                f"wordings: it tells under {RIGHT_AT_LEAST:.0%} of their images apart as asked. If those images are "
                "unambiguous, its answers say little about what it perceives."
            )
