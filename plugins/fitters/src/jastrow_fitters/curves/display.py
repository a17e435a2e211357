"""What the report says and shows of fitted curves."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow_fitters.analysis import condition, listing
from jastrow_fitters.curves.counts import MEANINGS
from jastrow_fitters.curves.model import SIGMOIDS

MOST_PANELS = 24
MOST_POINTS, BINS = 25, 12
"""More levels than this are drawn in that many bins."""
TEMPERATURE = (
    "A network's slope scales with its softmax temperature or read-out error, so it is no like-for-like measure of "
    "people's sensitivity."
)


def describe(
    fits: xr.Dataset, x: str, by: Sequence[str], sigmoid: str, is_pooled: bool, is_accuracy: bool
) -> Iterator[jastrow.Block]:
    table = fits.drop_dims("point").to_dataframe().reset_index()
    for status, curves in table.groupby("status"):
        who = "" if status == "ok" else f" Observers: {listing(curves['observer'].unique())}."
        is_width_held = status == "step" and not curves["slope_is_bound"].any()
        meaning = "jumps between levels" if is_width_held else MEANINGS[str(status)]
        yield jastrow.TextBlock(f"`{status}`, {len(curves)} of {len(table)}: the curve {meaning}.{who}")
    yield _figure(fits, x, by, sigmoid, "right" if is_accuracy else "positive")
    caption = "The fits. `slope` is the change in probability for each unit of x, at the PSE."
    caption += f" {TEMPERATURE}" if table["human"].nunique() > 1 else ""
    caption += " Pooled intervals ignore differences between people; `groups` takes them in." if is_pooled else ""
    first = ["observer", "group", *by, "status"]
    yield jastrow.TableBlock("fits", table[first + list(table.columns.drop([*first, "human"]))], caption)


def _figure(fits: xr.Dataset, x: str, by: Sequence[str], sigmoid: str, answer: str) -> jastrow.FigureBlock:
    cells = list(np.ndindex(*(fits.sizes[factor] for factor in by)))
    size = (4.6, 3.2) if len(cells) == 1 else (2.6, 2.3)
    figure, axes = jastrow.figure(min(len(cells), MOST_PANELS), 3, size, sharex=True, sharey=True)
    is_binned = False
    for ax, cell in zip(axes, cells, strict=False):
        panel = fits.isel(dict(zip(by, cell, strict=True)))
        for group in dict.fromkeys(panel["group"].values):
            members = panel.isel(observer=panel["group"].values == group)
            is_binned |= _needs_bins(members)
            _draw(ax, members, group, sigmoid)
        ax.axhline(0.5, c="0.8", lw=0.6, zorder=0)
        ax.set(ylim=(-0.04, 1.04), title=condition(by, (panel[f].item() for f in by)) if by else "")
    figure.supxlabel(x)
    figure.supylabel(f"probability of the {answer} answer")
    jastrow.legend(figure)
    caption = (
        "Data and fitted curves. A band is the curve shifted to the ends of its PSE's interval. For a group, thin "
        "lines are its members (at most 100) and points their mean with its SEM. A curve with no PSE is not drawn, "
        "and where a group has none with a PSE, dots join its points."
    )
    caption += f" Over {MOST_POINTS} levels are drawn in at most {BINS} bins." if is_binned else ""
    more = f" These are the first {MOST_PANELS} of {len(cells)} conditions." if len(cells) > MOST_PANELS else ""
    return jastrow.FigureBlock("curves", figure, caption + more)


def _log(x: np.ndarray | float) -> np.ndarray:
    """A blank, at level 0, lies infinitely far down."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(x))


def _needs_bins(members: xr.Dataset) -> bool:
    return bool(pd.Series(members["point_tested"].values.ravel()).nunique() > MOST_POINTS)


def _draw(ax: Any, members: xr.Dataset, group: str, sigmoid: str) -> None:
    human, alone = bool(members["human"][0]), members.sizes["observer"] == 1
    colour = jastrow.colour(group, human)
    points = members[["point_tested", "point_positives", "point_trials"]].to_dataframe().dropna(subset="point_tested")
    if points.empty:
        return
    tested = places = points["point_tested"]
    if _needs_bins(members):
        places = tested.groupby(pd.qcut(tested, BINS, duplicates="drop"), observed=True).transform("mean")
    sums = points.groupby([places, "observer"])[["point_positives", "point_trials"]].sum()
    means = (sums["point_positives"] / sums["point_trials"]).groupby("point_tested").agg(["mean", "sem"])
    style = ":" if members["pse"].isnull().all() else "" if alone else "-"
    ax.errorbar(
        means.index,
        means["mean"],
        None if alone else means["sem"],
        fmt="o",
        c=colour,
        ls=style,
        label=group,
        zorder=3 + human,
    )
    x = np.linspace(places.min(), places.max(), 80)
    scale = _log if sigmoid == "weibull" else np.asarray
    for fit in members.drop_dims("point").to_dataframe()[:100].dropna(subset="pse").itertuples():
        width = getattr(fit, "curve_width", None) or fit.width

        def curve(pse: float, fit: Any = fit, width: float = width) -> np.ndarray:
            rising = SIGMOIDS[sigmoid]((scale(x) - scale(pse)) / width)
            return np.asarray(fit.guess + (1 - fit.guess - fit.lapse) * (rising if fit.slope >= 0 else 1 - rising))

        ax.plot(x, curve(fit.pse), c=colour, **({} if alone else {"lw": 0.5, "alpha": 0.18}))
        if alone and np.isfinite([fit.pse_low, fit.pse_high]).all():
            ax.fill_between(x, curve(fit.pse_low), curve(fit.pse_high), color=colour, alpha=0.1, lw=0)
