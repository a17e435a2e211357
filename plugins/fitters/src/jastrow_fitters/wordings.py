"""The wordings in which a model was asked are a sample, as a group's people are."""

from collections.abc import Collection

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import stdtrit

OF_A_WORDING = ("wording", "mass", "order_effect")


def wording_of(trials: pd.DataFrame, analysed: Collection[str | None] = ()) -> pd.Series:
    """Each trial's, for networks that have several; else "". One that is `analysed` as a factor is no sample."""
    if "wording" not in trials or "wording" in analysed:
        return pd.Series("", trials.index)
    wording = trials["wording"].fillna("").astype(str)
    return wording.where(~trials["human"] & (wording.groupby(trials["observer"]).transform("nunique") > 1), "")


def members(trials: pd.DataFrame, wordings: pd.Series) -> pd.Series:
    """Each trial's observer, with each wording as one of its own."""
    return trials["observer"].where(wordings == "", trials["observer"] + ": " + wordings)


def averaged(trials: pd.DataFrame, is_worded: pd.Series) -> pd.DataFrame:
    """With each image's mean `p` over the wordings, and nothing left that tells those apart."""
    own = trials[is_worded].drop(columns=list(OF_A_WORDING), errors="ignore")
    if "p" in own:
        image = list(own.columns.drop(["p", "response", "answer", "rt", "reading"], errors="ignore"))
        own["p"] = own.groupby(image, dropna=False)["p"].transform("mean")
    return pd.concat([trials[~is_worded], own])


def widened(fits: xr.Dataset, each: xr.Dataset, confidence: float) -> xr.Dataset:
    """With the spread of `each` wording's PSE in the interval. It is endless if one has none or runs the other way."""
    usual = np.sign(each["slope"].sum("wording"))
    pses = each["pse"].where(np.sign(each["slope"]) == usual)
    count = each["was_asked"].sum("wording").where(lambda count: count > 1)
    variance = ((pses - pses.mean("wording")) ** 2).sum("wording") / (count * (count - 1))
    reach = (stdtrit(count - 1, (1 + confidence) / 2) * np.sqrt(variance)).where(pses.count("wording") == count, np.inf)
    reach = reach.where(count.notnull()).reindex_like(fits["pse"])
    for name, side in (("pse_low", -1), ("pse_high", 1)):
        end = fits["pse"] + side * np.hypot((fits[name] - fits["pse"]).fillna(0), reach)
        fits[name] = fits[name].where(reach.isnull(), end)
    return fits
