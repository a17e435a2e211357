"""What the report says and shows of means."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow_fitters.analysis import condition, is_blank, listing, shown

MOST_PANELS, MOST_NAMED, MOST_TICKS = 12, 30, 7
DODGE = 0.02
"""How far apart the groups are drawn at one level, as a share of the axis."""


def describe(result: xr.Dataset, x: str | None, by: list[str], confidence: float) -> Iterator[jastrow.Block]:
    rows = result.drop_dims("member").to_dataframe().reset_index(drop=True)
    quantity, units = jastrow.provenance(result)["quantity"], result["mean"].attrs.get("units")
    label = f"mean {quantity}" + (f" ({units})" if units else "")
    panels = [(condition(by, key), own) for key, own in rows.groupby(by, dropna=False)] if by else [("", rows)]
    caption = f"The {label} of each group{f' at each {x}' if x else ''}."
    if samples := _samples(rows):
        caption += (
            f" Bars are {100 * confidence:g}% intervals over {samples}. Each is for its own mean, so their overlap "
            "is no test of a difference."
        )
    if len(panels) > MOST_PANELS:
        caption += f" These are the first {MOST_PANELS} of {len(panels)} conditions."
    yield jastrow.FigureBlock("means", _figure(panels[:MOST_PANELS], rows, x, label), caption)
    caption = f"The {label}, and its interval. `over` names what the interval takes as samples."
    yield jastrow.TableBlock("means", rows.drop(columns="human"), caption)


def _samples(rows: pd.DataFrame) -> str:
    return ", or over ".join(filter(None, rows["over"].unique()))


def _figure(panels: list[tuple[str, pd.DataFrame]], rows: pd.DataFrame, x: str | None, label: str) -> Any:
    figure, axes = jastrow.figure(len(panels), size=(3.2, 2.6), sharex=True, sharey=True)
    groups, along = list(rows["group"].unique()), x or "group"
    levels = rows[along].drop_duplicates().sort_values()
    is_scale = pd.api.types.is_numeric_dtype(levels) and levels.notna().all()
    places = dict(zip(map(shown, levels), levels if is_scale else range(len(levels)), strict=True))
    span = np.ptp(list(places.values())) if is_scale else len(places)
    step = DODGE * (span or 1) if x else 0
    for ax, (title, panel) in zip(axes, panels, strict=True):
        for group, own in panel.groupby("group"):
            shift = step * (groups.index(group) - (len(groups) - 1) / 2)
            at = (own[along] if is_scale else own[along].map(shown).map(places)).to_numpy(float) + shift
            colour = jastrow.colour(group, own["human"].all())
            ax.vlines(at, own["low"], own["high"], color=colour, lw=1)
            ax.plot(at, own["mean"], "o-" if is_scale else "o", c=colour, label=group)
        if is_scale and len(places) <= MOST_TICKS and _is_even(levels):
            ax.set_xticks(list(places.values()), list(places))
        if not is_scale and len(places) <= MOST_NAMED:
            names = ["none" if blank else name for name, blank in zip(places, is_blank(levels), strict=True)]
            is_crowded = sum(map(len, names)) > MOST_NAMED
            slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
            ax.set_xticks(list(places.values()), names, **slant)
            ax.set_xlim(-0.5, len(places) - 0.5)
        ax.set(title=title, xlabel=along, ylabel=label if ax.get_subplotspec().is_first_col() else "")
    if x and len(groups) > 1:
        jastrow.legend(figure)
    return figure


def _is_even(levels: pd.Series) -> bool:
    """Whether the levels lie far enough apart to be the ticks."""
    values = levels.to_numpy(float)
    return bool((np.diff(values) > np.ptp(values) / (2 * MOST_TICKS)).all())


def methods(result: xr.Dataset, conditions: list[str], confidence: float) -> str:
    facts, overs = jastrow.provenance(result), set(result["over"].values)
    within = f"over each {facts['item']}, then " if facts["item"] and (result["items"] > 1).any() else ""
    place = f"For each {listing(conditions)}, we" if conditions else "We"
    text = (
        f"{place} averaged the {facts['quantity']} of answered trials {within}for each observer, and then over each "
        "group's observers."
    )
    if samples := _samples(result["over"].to_dataframe()):
        text += f" Intervals are {100 * confidence:g}% t intervals over {samples}."
    if any(over.endswith("and items") for over in overs):
        text += (
            f" Observers and items ({facts['item']}) were crossed random samples, with variances by the method of "
            "moments, each weighted by the square of its own t quantile."
        )
    return text
