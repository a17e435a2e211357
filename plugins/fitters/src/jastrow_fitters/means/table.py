"""The table of means: a row for each group and condition, and beside it each member's own means."""

from typing import Any

import pandas as pd
import xarray as xr

import jastrow
from jastrow import JastrowError
from jastrow_fitters import wordings
from jastrow_fitters.images import image_ids
from jastrow_fitters.means import intervals

COLUMNS = ("human", "mean", "low", "high", "se", "members", "items", "trials", "over", "row", "member")
MOST_ROWS = 5000


def means(trials: pd.DataFrame, conditions: list[str], item: str | None, confidence: float) -> xr.Dataset:
    """`_value` holds the numbers. A group's members are its people, its networks, or a model's wordings."""
    if clashes := set(conditions) & set(COLUMNS):
        raise JastrowError(f"The table of means has a column {min(clashes)!r} of its own. Rename that factor.")
    members = wordings.members(trials, wordings.wording_of(trials, conditions))
    items = "" if item is None else image_ids(trials) if item == "stimulus" else trials[item]
    keys = ["group", *conditions]
    frame = trials[[*keys, "human", "_value"]].assign(_member=members, _item=items)
    # Sums then come out the same in whatever order the trials were given.
    cells = frame.sort_values("_value").groupby(keys, dropna=False)
    if cells.ngroups > MOST_ROWS:
        raise JastrowError(f"These are {cells.ngroups:,} means, over the limit of {MOST_ROWS:,}. Use fewer levels.")
    rows, own_means = [], []
    for key, own in cells:
        pairs = own.groupby(["_member", "_item"], dropna=False, as_index=False)["_value"].mean()
        place = dict(zip(keys, key, strict=True))
        rows.append(place | _summary(own, pairs, confidence))
        for member, mean in pairs.groupby("_member")["_value"].mean().items():
            own_means.append({"name": member, **place, "mean": mean})
    each = pd.DataFrame(own_means).add_prefix("member_")
    return jastrow.table(pd.DataFrame(rows)).merge(jastrow.table(each, "member"))


def _summary(trials: pd.DataFrame, pairs: pd.DataFrame, confidence: float) -> dict[str, Any]:
    members, items = (pd.factorize(pairs[name], sort=True, use_na_sentinel=False)[0] for name in ("_member", "_item"))
    values, is_human = pairs["_value"].to_numpy(float), bool(trials["human"].all())
    if members.max() > 0:
        mean = intervals.of_crossed(values, members, items)
        over = ("people" if is_human else "members") + (" and items" if len(mean.sources) > 1 else "")
    elif items.max() > 0:
        mean, over = intervals.of_sample(values), "items"
    elif is_human and len(trials) > 1:
        mean, over = intervals.of_sample(trials["_value"].to_numpy(float)), "trials"
    else:
        # A network's repeats of one image are no sample.
        mean, over = intervals.of_sample(values), ""
    low, high = mean.interval(confidence)
    estimates = {"mean": mean.value, "low": low, "high": high, "se": mean.se()}
    sizes = {"members": members.max() + 1, "items": items.max() + 1, "trials": len(trials)}
    return {"human": is_human, **estimates, **sizes, "over": over}
