"""What the report says and shows of group means."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow_fitters.analysis import listing
from jastrow_fitters.curves.display import TEMPERATURE, warnings

if TYPE_CHECKING:
    from jastrow_fitters.groups import Groups

TESTS = {
    "mean": "Group means. `sem` is across people alone; `se` and the interval take in items too, where there are any. "
    "`steps` are kept, `censored` curves never cross, and flat or empty ones are `left_out`.",
    "overall difference": "`group` minus `versus`, averaged over conditions.",
    "difference": "`group` minus `versus`.",
    "group by condition": "Whether the difference between two groups changes with the condition.",
    "condition": "Whether a group changes with the condition.",
    "paired": "Differences between conditions, within observers.",
}


def describe(fitter: "Groups", result: xr.Dataset) -> Iterator[jastrow.Block]:
    yield from warnings(fitter, result, jastrow.provenance(result)["against_group"])
    table = result.to_dataframe()
    means = table[table["test"] == "mean"]
    main = "overall difference" if (table["test"] == "overall difference").any() else "difference"
    for measure, tests in table[(table["test"] == main) & table["p_holm"].notna()].groupby("measure"):
        clear = tests[tests["p_holm"] < 1 - fitter.confidence]
        found = [f"{row.group} against {row.versus} ({row.estimate:+.3g})" for row in clear.itertuples()]
        text = f"{len(clear)} of {len(tests)} differences in {measure} between groups hold after Holm's correction"
        caveat = f" {TEMPERATURE}" if measure == "slope" and not means["human"].all() else ""
        yield jastrow.TextBlock(text + (f": {listing(found)}." if found else ".") + caveat, strong=True)
    for note, some in means[means["note"].str.startswith("no ")].groupby("note"):
        yield jastrow.TextBlock(f"For {listing(some['group'].unique())} there is, in some or all conditions, {note}.")
    yield from figures(means, fitter.x, ", ".join(fitter.by), f"{fitter.confidence:.0%} intervals")
    for test, caption in TESTS.items():
        rows = (
            table[(table["test"] == test) & (table["estimate"].notna() | table["p"].notna() | (test == "mean"))]
            .drop(columns=["test", "human"])
            .replace("", np.nan)
            .dropna(axis=1, how="all")
        )
        if len(rows):
            yield jastrow.TableBlock(test, rows, caption)


def figures(means: pd.DataFrame, x: str, by: str, bars: str) -> Iterator[jastrow.Block]:
    """Heat tables, lines and bars. `means` has measure, group, human, condition, estimate, low and high."""
    names = means["condition"].str.removeprefix(f"{by} ")
    means, groups, conditions = means.assign(condition=names), means["group"].unique(), names.unique()
    labels = {
        "bias": f"bias ({x})",
        "pse": f"PSE ({x})",
        "slope": f"slope (1 / {x})",
    }
    measures, human = means["measure"].unique(), means.groupby("group")["human"].all()
    margin, places = 0.065 * max(map(len, groups)), np.arange(len(conditions))
    cells = means.set_index(["measure", "group", "condition"])
    if len(conditions) == 1:
        figure, axes = jastrow.figure(2, size=(2.6 + margin / 2, 0.3 * len(groups) + 0.9), sharey=True)
        for ax, measure in zip(axes, measures, strict=True):
            own = means[means["measure"] == measure]
            ax.barh(
                groups, own["estimate"].fillna(0), 0.6, color=[jastrow.colour(g, human[g]) for g in groups], alpha=0.55
            )
            ax.errorbar(own["estimate"], groups, xerr=own["high"] - own["estimate"], fmt="o", c="black", ms=2.5, lw=0.9)
            ax.set(xlabel=labels[measure], ylim=(len(groups) - 0.5, -0.5))
        yield jastrow.FigureBlock("bars", figure, f"Each group's mean, with {bars}. A group with no mean has no bar.")
        return
    heat, heat_axes = jastrow.figure(
        2, size=(1.4 + 0.42 * len(conditions) + margin / 2, 0.3 * len(groups) + 1), sharey=True
    )
    lines, line_axes = jastrow.figure(2, size=(3.4, 2.8))
    columns, column_axes = jastrow.figure(2, 1, (max(5, 0.95 * len(groups)), 2.6), sharex=True)
    for measure, heat_ax, line_ax, column_ax in zip(measures, heat_axes, line_axes, column_axes, strict=True):
        values = (
            means[means["measure"] == measure]
            .pivot(index="group", columns="condition", values="estimate")
            .loc[groups, conditions]
            .rename_axis(index=None, columns=by)
        )
        jastrow.heat(heat_ax, values, "", centred=measure == "bias", from_zero=measure == "slope")
        heat_ax.set(title=labels[measure])
        for i, group in enumerate(groups):
            own, colour = (
                cells.loc[[(measure, group, name) for name in conditions]],
                jastrow.colour(group, human[group]),
            )
            errors = own["high"] - own["estimate"]
            line_ax.errorbar(
                places + 0.3 * (i / len(groups) - 0.5),
                own["estimate"],
                errors,
                fmt="o-",
                c=colour,
                elinewidth=0.5,
                label=group,
            )
            offsets = i + 0.8 * ((places + 0.5) / len(places) - 0.5)
            shades = [(colour, 0.2 + 0.6 * (place + 1) / len(places)) for place in places]
            column_ax.bar(
                offsets,
                own["estimate"],
                0.8 / len(places),
                color=shades,
                yerr=errors,
                error_kw={"lw": 0.8, "ecolor": "0.55"},
            )
        line_ax.set_xticks(places, conditions, rotation=40 if max(map(len, conditions)) > 6 else 0)
        line_ax.set(xlabel=by, ylabel=labels[measure])
        column_ax.set_xticks(range(len(groups)), groups, rotation=25, ha="right", rotation_mode="anchor")
        column_ax.set(ylabel=labels[measure])
        for ax in (line_ax, column_ax) if measure == "bias" else ():
            ax.axhline(0, c="0.5", lw=0.7, ls="--", zorder=0)
    jastrow.legend(lines)
    sign = " On a rising curve, a negative bias (red) favours the positive answer." if "bias" in measures else ""
    yield jastrow.FigureBlock("heat", heat, f"Group means by {by}. The slope is the sensitivity.{sign}")
    yield jastrow.FigureBlock("lines", lines, f"The same means along {by}, with {bars}.")
    yield jastrow.FigureBlock(
        "bars", columns, f"The same by group, with {bars}. From light to dark: {by} {', '.join(conditions)}."
    )
