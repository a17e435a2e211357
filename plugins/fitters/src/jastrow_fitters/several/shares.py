"""Each group's share of the answers that follow the first cue, with members and images as samples."""

import numpy as np
import pandas as pd
import xarray as xr
from scipy.special import betaincinv, ndtr, ndtri, stdtrit

import jastrow
from jastrow import kit
from jastrow_fitters import wordings
from jastrow_fitters.images import image_ids

COUNTS = ["first", "second", "trials"]


def table(trials: pd.DataFrame, confidence: float) -> xr.Dataset:
    """`_first` and `_second` mark the answers that follow each cue. Groups come in the order of their bias."""
    cells = _cells(trials)
    images, rows, scores = cells["image"].unique(), {}, {}
    for name, own in cells.groupby("group"):
        scores[name] = _score(own, images)
        low, high = _interval(scores[name], own, confidence)
        # A model's counts are those of its average wording.
        counts = own[COUNTS].sum() / own["wording"].nunique()
        members = {"human": own["human"].all(), "members": own["member"].nunique()}
        rows[name] = {**members, "bias": scores[name].value, "low": low, "high": high, **counts}
    groups = pd.DataFrame.from_dict(rows, orient="index").sort_values("bias", ascending=False).rename_axis("group")
    if len(people := groups[groups["human"]].sort_index()):
        versus = people["members"].idxmax()
        groups = groups.assign(versus=versus, difference=groups["bias"] - groups.loc[versus, "bias"])
        groups["p"] = kit.holm(_p(groups, groups.loc[versus], confidence))
    members = cells.groupby(["member", "group"], as_index=False)[["first", "second"]].sum()
    members["bias"] = members["first"] / (members["first"] + members["second"])
    each = members.set_index("member").add_prefix("member_").reset_index()
    return jastrow.table(groups.reset_index(), "group").merge(jastrow.table(each, "member"))


def _cells(trials: pd.DataFrame) -> pd.DataFrame:
    """The counts of each member and image. A network's repeats count once."""
    wording = wordings.wording_of(trials)
    images = image_ids(trials) if "stimulus" in trials else trials["_pair"]
    counts = {"first": trials["_first"], "second": trials["_second"], "trials": 1.0}
    frame = trials[["group", "human"]].assign(
        member=wordings.members(trials, wording),
        wording=wording,
        image=images.where(images != "", trials["_pair"]),
        **counts,
    )
    cells = frame.groupby(["group", "human", "member", "wording", "image"], as_index=False)[COUNTS].sum()
    is_repeated = ~cells["human"] & ~cells["image"].isin(trials["_pair"].unique())
    return cells.assign(**cells[COUNTS].div(cells["trials"].where(is_repeated, 1), axis=0))


def _score(own: pd.DataFrame, images: np.ndarray) -> kit.Score:
    first, either = own["first"].sum(), own[["first", "second"]].to_numpy().sum()
    value = float(kit.ratio(first, either))

    def influences(unit: str) -> pd.Series:
        sums = own.groupby(unit)[["first", "second"]].sum()
        without = (first - sums["first"]) / (either - sums.sum(axis=1))
        return (without.mean() - without).fillna(0) * np.sqrt(1 - 1 / len(sums))

    return kit.Score(
        value, influences("member").to_numpy(), influences("image").reindex(images, fill_value=0).to_numpy()
    )


def _p(groups: pd.DataFrame, versus: pd.Series, confidence: float) -> np.ndarray:
    """From the halves of the intervals that face each other (Newcombe 1998), which hold at 0 and 1 too."""
    is_lower = groups["difference"] < 0
    own = np.where(is_lower, groups["high"] - groups["bias"], groups["bias"] - groups["low"])
    theirs = np.where(is_lower, versus["bias"] - versus["low"], versus["high"] - versus["bias"])
    deviates = abs(groups["difference"]) / np.maximum(np.hypot(own, theirs), 1e-12) * ndtri((1 + confidence) / 2)
    return np.where(groups.index == versus.name, np.nan, 2 * ndtr(-deviates))


def _interval(score: kit.Score, own: pd.DataFrame, confidence: float) -> tuple[float, float]:
    share, tail = score.value, (1 - confidence) / 2
    if np.isnan(share):
        return np.nan, np.nan
    error, dof = score.error()
    followed = own["first"] + own["second"]
    if 0 < share < 1 and error > 1e-9:
        worth = min(share * (1 - share) / error**2 * (ndtri(tail) / stdtrit(dof, tail)) ** 2, followed.sum())
    else:
        # Nothing shows how alike the answers to one image are, so each image counts once.
        worth = own["image"][followed > 0].nunique()
    low = betaincinv(worth * share, worth * (1 - share) + 1, tail) if share > 0 else 0
    high = betaincinv(worth * share + 1, worth * (1 - share), 1 - tail) if share < 1 else 1
    return float(low), float(high)
