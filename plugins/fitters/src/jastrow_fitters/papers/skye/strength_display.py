"""What the report says and shows of an illusion's strength."""

from collections.abc import Iterator, Sequence

import matplotlib as mpl
import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow_fitters.analysis import shown


def describe(result: xr.Dataset, by: Sequence[str], threshold: float, unit: str) -> Iterator[jastrow.Block]:
    table = result.to_dataframe().reset_index().dropna(axis=1, how="all")
    rows = "stimuli" if "stimulus" in result.dims else "cells"
    source = "Levels are the published ones." if jastrow.provenance(result)["published"] else ""
    yield jastrow.TextBlock(
        f"{(table['label'] == 0).sum()} {rows} are C1 (no illusion) and {table['label'].sum()} are C2. "
        f"The mean "
        f"absolute setting is {table['absolute'].mean():.2f} {unit}, and the mean signed one "
        f"{table['signed'].mean():+.2f}. Noise alone raises the absolute value, but not the signed one. {source}"
    )
    if by:
        yield from _figures(table, by, threshold, unit)
    yield jastrow.TableBlock("strength", table, "Each stimulus's strength. `label` is 0 for C1 and 1 for C2.")


def _figures(table: pd.DataFrame, by: Sequence[str], threshold: float, unit: str) -> Iterator[jastrow.Block]:
    first, levels = by[0], np.sort(table[by[0]].unique())
    series = list(table.groupby(by[1])) if len(by) > 1 else [("", table)]
    figure, axes = jastrow.figure(2, 1, (7, 2.1), sharex=True)
    for ax, measure in zip(axes, ("absolute", "signed"), strict=True):
        for i, (value, own) in enumerate(series):
            cells = (
                own.groupby(first)
                .agg(mean=(measure, "mean"), low=("minimum", "min"), high=("maximum", "max"))
                .reindex(levels)
            )
            ranges = [(cells["mean"] - cells["low"]).clip(0), (cells["high"] - cells["mean"]).clip(0)]
            ax.bar(
                np.arange(len(levels)) + 0.8 * ((i + 0.5) / len(series) - 0.5),
                cells["mean"],
                0.8 / len(series),
                yerr=ranges if measure == "absolute" else None,
                error_kw={"lw": 0.6},
                color=mpl.colormaps["Greys"](0.3 + 0.6 * (i + 1) / len(series)),
                label=f"{by[1]} {shown(value)}" if len(by) > 1 else None,
            )
        ax.set(ylabel=f"{measure} setting ({unit})")
    axes[0].axhline(threshold, c="black", ls="--", lw=0.7)
    axes[1].set_xticks(range(len(levels)), map(shown, levels))
    axes[1].set(xlabel=first)
    jastrow.legend(figure)
    caption = (
        "People's mean setting. Whiskers span the lowest and the highest person and stimulus; the dashed line "
        "parts C1 from C2."
    )
    yield jastrow.FigureBlock("strength", figure, caption)
    figure, (ax,) = jastrow.figure(1, size=(7, 2.2))
    counts = table.groupby([first, "label"]).size().unstack(fill_value=0).reindex(columns=[0, 1], fill_value=0)
    for label, (name, shade) in enumerate({"C1, no illusion": "0.7", "C2, illusion": "black"}.items()):
        ax.bar(list(map(shown, levels)), counts[label], 0.7, counts[0] * label, color=shade, label=name)
    ax.set(xlabel=first, ylabel="stimuli")
    jastrow.legend(figure)
    yield jastrow.FigureBlock("classes", figure, f"How many stimuli of each {first} fall in each class.")
