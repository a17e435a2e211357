"""The figure of fitted curves and their data."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow_fitters.analysis import condition
from jastrow_fitters.curves.model import SIGMOIDS

MOST_PANELS = 24
MOST_POINTS, BINS = 25, 12
"""More levels than this are drawn in that many bins."""
MOST_OVERLAID = 8
"""Groups times conditions in one panel."""
MOST_MEMBERS = 20
LINES = ("-", "--", ":", "-.")


def curves_figure(fits: xr.Dataset, x: str, by: Sequence[str], sigmoid: str, answer: str) -> jastrow.FigureBlock:
    cells, groups = list(np.ndindex(*(fits.sizes[factor] for factor in by))), list(dict.fromkeys(fits["group"].values))
    is_overlaid = len(cells) <= len(LINES) and len(cells) * len(groups) <= MOST_OVERLAID
    panels = 1 if is_overlaid else min(len(cells), MOST_PANELS)
    figure, axes = jastrow.figure(panels, 3, (4.4, 3.1) if panels == 1 else (2.4, 2.2), sharex=True, sharey=True)
    places = _places(fits)
    for i, cell in enumerate(cells[:MOST_PANELS]):
        panel = fits.isel(dict(zip(by, cell, strict=True)))
        name, ax = condition(by, (panel[factor].item() for factor in by)), axes[0 if is_overlaid else i]
        for group in groups:
            members = panel.isel(observer=panel["group"].values == group)
            label, line = (f"{group}, {name}", LINES[i]) if is_overlaid and by else (group, LINES[0])
            _points(ax, members, places, label, line)
            _curves(ax, members, sigmoid, line, with_members=len(cells) == 1 or not is_overlaid)
        ax.set(ylim=(-0.04, 1.04), title=name if by and not is_overlaid else "")
    for ax in axes:
        ax.axhline(0.5, c="0.8", lw=0.6, zorder=0)
    figure.supxlabel(x)
    figure.supylabel(answer)
    jastrow.legend(figure)
    caption = "Data and fitted curves. A band is one observer's curve, shifted to the ends of its PSE's interval."
    if len(groups) < fits.sizes["observer"]:
        caption += (
            " For a group, points are its members' mean with its SEM, and the line is the mean of their curves. "
            f"Any thin lines are single members, in groups of up to {MOST_MEMBERS}."
        )
    if fits["pse"].isnull().any():
        caption += " A curve with no PSE is not drawn, and enters a group's line as its points."
    if places.nunique() < len(places):
        caption += f" Over {MOST_POINTS} levels are drawn in at most {BINS} bins, the same for all groups."
    more = f" These are the first {MOST_PANELS} of {len(cells)} conditions." if len(cells) > MOST_PANELS else ""
    return jastrow.FigureBlock("curves", figure, caption + more)


def _places(fits: xr.Dataset) -> pd.Series:
    """The bin of each tested level. Bins that differed between groups would draw a shift that the data lack."""
    tested = pd.Series(fits["point_tested"].values.ravel()).dropna()
    bins = pd.qcut(tested, BINS, labels=False, duplicates="drop") if tested.nunique() > MOST_POINTS else tested
    return bins.groupby(tested).first()


def _style(members: xr.Dataset) -> tuple[str, str]:
    group, human = members["group"].values[0], bool(members["human"][0])
    return jastrow.colour(group, human), jastrow.marker(group, human)


def _points(ax: Any, members: xr.Dataset, places: pd.Series, label: str, line: str) -> None:
    points = members[["point_tested", "point_positives", "point_trials"]].to_dataframe().dropna(subset="point_tested")
    if points.empty:
        return
    # Within its bin, a point stands where its own trials lie.
    points["levels"] = points["point_tested"] * points["point_trials"]
    sums = points.groupby([points["point_tested"].map(places).rename("bin"), "observer"])
    sums = sums[["levels", "point_positives", "point_trials"]].sum()
    each = sums[["levels", "point_positives"]].div(sums["point_trials"], axis=0).groupby("bin")
    means, errors = each.mean(), each["point_positives"].sem() if members.sizes["observer"] > 1 else None
    colour, marker = _style(members)
    style = {"c": colour, "marker": marker, "mfc": colour if line == LINES[0] else "white"}
    ax.errorbar(means["levels"], means["point_positives"], errors, ls="", elinewidth=0.8, zorder=4, **style)
    ax.plot([], [], ls=line, label=label, **style)


def _curves(ax: Any, members: xr.Dataset, sigmoid: str, line: str, with_members: bool) -> None:
    tested, (colour, _) = members["point_tested"], _style(members)
    if members["pse"].isnull().all():
        return
    x, curves = np.linspace(tested.min().item(), tested.max().item(), 80), []
    shares = (members["point_positives"] / members["point_trials"]).values
    fits = members.drop_dims("point").to_dataframe()
    for fit, levels, own in zip(fits.itertuples(), tested.values, shares, strict=True):
        if pd.notna(fit.pse):
            curves.append(_curve(x, fit, fit.pse, sigmoid))
            if with_members and 1 < len(fits) <= MOST_MEMBERS:
                ax.plot(x, curves[-1], c=colour, lw=0.5, alpha=0.15)
        elif (known := ~np.isnan(levels)).any():
            curves.append(np.interp(x, levels[known], own[known]))
    ax.plot(x, np.mean(curves, 0), c=colour, ls=line, lw=1.7, zorder=3)
    if len(fits) == 1 and np.isfinite([fit.pse_low, fit.pse_high]).all():
        low, high = (_curve(x, fit, end, sigmoid) for end in (fit.pse_low, fit.pse_high))
        ax.fill_between(x, low, high, color=colour, alpha=0.12, lw=0)


def _curve(x: np.ndarray, fit: Any, pse: float, sigmoid: str) -> np.ndarray:
    # A blank, at level 0, lies infinitely far down.
    with np.errstate(divide="ignore"):
        distance = np.log(x / pse) if sigmoid == "weibull" else x - pse
    rising = SIGMOIDS[sigmoid](distance / (getattr(fit, "curve_width", None) or fit.width))
    return np.asarray(fit.guess + (1 - fit.guess - fit.lapse) * (rising if fit.slope >= 0 else 1 - rising))
