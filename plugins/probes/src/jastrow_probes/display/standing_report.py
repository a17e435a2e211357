"""What the report says and shows of layers' scores beside their baselines."""

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

import jastrow
from jastrow_probes.display.pictures import MOST_SHOWN
from jastrow_probes.standing import BEST, DESIGN, LOWER, PIXELS, UNTRAINED, UPPER

COLUMNS = 3
LINES = {DESIGN: "--", PIXELS: ":"}


def describe(result: xr.Dataset, name: str, what: str, confidence: float) -> Iterator[jastrow.Block]:
    """`what` is the score in words, such as "correlation with people"."""
    each = {str(observer): _own(result, observer) for observer in result["observer"].values}
    for observer, own in each.items():
        yield jastrow.TextBlock(f"{observer}: {' '.join(_findings(own, what, 1 - confidence))}", strong=True)
    shown = dict(list(each.items())[:MOST_SHOWN])
    more = f" These are the first {MOST_SHOWN} networks." if len(shown) < len(each) else ""
    caption = f"Each layer's {what}, with {100 * confidence:g}% intervals.{more}"
    yield jastrow.FigureBlock(name, _figure(shown, what), caption)
    columns = ["layer", "score", "score_low", "score_high", "untrained_score", "p_chance"]
    table = result[columns].to_dataframe(["observer", "depth"])[columns]
    table = table.join(result["p"].to_series().unstack("against").add_prefix("p against "))
    table = table[table["layer"].fillna("") != ""].dropna(axis=1, how="all").reset_index().drop(columns="depth")
    caption = f"Each layer's {what}. Each p is two-sided, and corrected over all layers and networks by Holm's method."
    yield jastrow.TableBlock(name, table, caption)
    baselines = result[["baseline_score", "baseline_score_low", "baseline_score_high"]].to_dataframe()
    baselines = baselines.filter(like="baseline_score").dropna(how="all").reset_index()
    yield jastrow.TableBlock(f"{name}-baselines", baselines, "The same score for the baselines.")


def _own(result: xr.Dataset, observer: str) -> xr.Dataset:
    own = result.sel(observer=observer)
    return own.isel(depth=(own["layer"].fillna("") != "").values)


def _findings(own: xr.Dataset, what: str, level: float) -> Iterator[str]:
    if own["score"].isnull().all():
        yield f"no layer has a {what}, since one side is the same for all images."
        return
    best = own.isel(depth=int(np.nanargmax(own["score"].values)))
    interval = f" [{best['score_low']:.2f}, {best['score_high']:.2f}]" if best["score_low"].notnull() else ""
    highest = "highest " if own.sizes["depth"] > 1 else ""
    yield f"the {highest}{what} is {best['score']:.2f}{interval}, at {best['layer'].item()}."
    if own.sizes["depth"] > 1 and own["p"].sel(against=BEST).notnull().any():
        lower = own["layer"].values[own["p"].sel(against=BEST) < level]
        yield f"It is clearly lower at {', '.join(lower)}." if len(lower) else "No other layer is clearly lower."
    values = {UNTRAINED: best["untrained_score"].item()} | best["baseline_score"].to_series().to_dict()
    verdicts: dict[str, list[str]] = {"is clearly above": [], "cannot be told from": [], "is clearly below": []}
    tests = {"0": (0.0, best["p_chance"].item())}
    for rival in (UNTRAINED, PIXELS, DESIGN, LOWER):
        label = "the lower noise ceiling" if rival == LOWER else rival
        tests[f"{label} ({values[rival]:.2f})"] = values[rival], best["p"].sel(against=rival).item()
    for label, (value, p) in tests.items():
        if not np.isnan(p):
            side = "is clearly above" if best["score"] > value else "is clearly below"
            verdicts[side if p < level else "cannot be told from"].append(label)
    for verdict, rivals in verdicts.items():
        if rivals:
            yield f"That score {verdict} {', '.join(rivals)}."


def _figure(each: dict[str, xr.Dataset], what: str) -> Any:
    figure, axes = jastrow.figure(len(each), COLUMNS, (2.9, 2.7), sharey=True)
    for ax, (observer, own) in zip(axes, each.items(), strict=True):
        x, baselines = np.arange(own.sizes["depth"]), own["baseline_score"].to_series().dropna()
        if {LOWER, UPPER} <= set(baselines.index):
            ax.axhspan(*baselines[[LOWER, UPPER]], color="0.75", zorder=0, label="noise ceilings")
        for baseline in baselines.index.intersection(list(LINES)):
            ax.axhline(baselines[baseline], c="black", ls=LINES[baseline], lw=0.9, label=baseline)
        series = {"untrained_score": ("untrained", "0.5", "s-", 0.08), "score": ("", jastrow.colour(observer), "o-", 0)}
        for key, (label, colour, style, shift) in series.items():
            if own[key].notnull().any():
                ax.plot(x + shift, own[key], style, c=colour, label=label)
                ax.vlines(x + shift, own[f"{key}_low"], own[f"{key}_high"], color=colour, lw=0.9)
        ax.axhline(0, c="0.85", lw=0.6, zorder=0)
        ax.set_xticks(x, own["layer"].values, rotation=30, ha="right", rotation_mode="anchor")
        ax.set(title=observer, xlabel="layer")
    for ax in axes[::COLUMNS]:
        ax.set_ylabel(textwrap.fill(what, 28))
    jastrow.legend(figure)
    return figure


def uncertainty(result: xr.Dataset, people: int, confidence: float) -> str:
    """For the methods."""
    if result["score_low" if "score_low" in result else "like_pixels_low"].isnull().all():
        return ""
    unit = result["unit"].values.flat[0]
    over = "images" if unit == "stimulus" else f"the levels of {unit}"
    over = f"jackknives over people and over {over}" if people > 1 else f"a jackknife over {over}"
    return f"Tests and {100 * confidence:g}% intervals came from {over}."
