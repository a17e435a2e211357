"""What the report says and shows of choices among several answers."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import xarray as xr

import jastrow
from jastrow_fitters.analysis import listing

MOST_MATRICES, MOST_NAMED = 12, 40


def cue_bias(result: xr.Dataset, cues: tuple[str, str], confidence: float) -> Iterator[jastrow.Block]:
    groups, members = (result.drop_dims(other).to_dataframe() for other in ("member", "group"))
    measured = groups.dropna(subset="bias")
    yield jastrow.TextBlock(" ".join(_findings(groups, cues, 1 - confidence)), strong=True)
    if len(measured):
        caption = (
            f"The share of answers that follow the {cues[0]}, of those that follow it or the {cues[1]}, with "
            f"{100 * confidence:g}% intervals. Ticks are a group's people or wordings."
        )
        yield jastrow.FigureBlock("cue-bias", _figure(measured, members, cues), caption)
    caption = f"`first` and `second` count the answers that follow the {cues[0]} and the {cues[1]}."
    if "p" in groups:
        caption += " Each p is two-sided, for the difference from `versus`, and corrected by Holm's method."
    yield jastrow.TableBlock("cue-bias", groups.reset_index().drop(columns="human"), caption)


def _findings(groups: pd.DataFrame, cues: tuple[str, str], level: float) -> Iterator[str]:
    rows = groups.dropna(subset="bias").itertuples()
    if each := [f"{row.bias:.2f} [{row.low:.2f}, {row.high:.2f}] for {row.Index}" for row in rows]:
        yield f"The {cues[0]} bias is {listing(each)}."
    if len(neither := groups.index[groups["bias"].isna()]):
        yield f"No answer of {listing(neither)} follows either cue."
    if "p" in groups and groups["p"].notna().any():
        clear, versus = groups[groups["p"] < level], groups["versus"].iloc[0]
        for side, own in (("lower", clear[clear["difference"] < 0]), ("higher", clear[clear["difference"] > 0])):
            if len(own):
                yield f"It is clearly {side} for {listing(own.index)} than for {versus}."
        if clear.empty:
            yield f"None clearly differs from {versus}."


def _figure(groups: pd.DataFrame, members: pd.DataFrame, cues: tuple[str, str]) -> Any:
    size = (3.8 + 0.065 * groups.index.str.len().max(), 0.3 * len(groups) + 0.9)
    figure, (ax,) = jastrow.figure(1, size=size)
    for y, row in enumerate(groups.itertuples()):
        colour, own = jastrow.colour(row.Index, row.human), members[members["member_group"] == row.Index]
        ax.plot([row.low, row.high], [y, y], c=colour)
        ax.plot(row.bias, y, "o", c=colour, clip_on=False)
        if len(own) > 1:
            ax.plot(own["member_bias"], [y + 0.25] * len(own), "|", c=colour, alpha=0.6, clip_on=False)
    ax.axvline(0.5, c="0.8", lw=0.8, zorder=0)
    ax.set_yticks(range(len(groups)), groups.index)
    ax.set(xlim=(0, 1), ylim=(len(groups) - 0.4, -0.5), xlabel=f"{cues[0]} bias (0: always the {cues[1]})")
    return figure


def confusion(result: xr.Dataset, truth: str) -> Iterator[jastrow.Block]:
    groups = result.sortby(~result["human"])["group"].values
    shown, side = groups[:MOST_MATRICES], 1.5 + 0.11 * min(result.sizes["answer"], MOST_NAMED)
    figure, axes = jastrow.figure(len(shown), 3, (side, side))
    for ax, group in zip(axes, shown, strict=True):
        own = result.sel(group=group)
        image = ax.imshow(own["share"].transpose("truth", "answer"), cmap="cividis", vmin=0, vmax=1)
        named = slice(None if result.sizes["answer"] <= MOST_NAMED else 0)
        ax.set_xticks(range(own.sizes["answer"])[named], own["answer"].values[named], rotation=90, fontsize=7)
        ax.set_yticks(range(own.sizes["truth"])[named], own["truth"].values[named], fontsize=7)
        ax.set(title=f"{group}\n{own['accuracy']:.0%} name the {truth}", xlabel="answer", ylabel=truth)
    figure.colorbar(image, ax=axes, label="share of answers", shrink=0.5)
    more = f" These are the first {len(shown)} of {len(groups)} groups." if len(shown) < len(groups) else ""
    yield jastrow.FigureBlock("confusion", figure, f"The answers to each {truth}. Each row adds up to 1.{more}")
    table = result["accuracy"].to_series().loc[groups].reset_index()
    yield jastrow.TableBlock("accuracy", table, f"The share of answers that name the {truth}.")
