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
    row, rows = ("stimulus", "stimuli") if "stimulus" in result.dims else ("cell", "cells")
    is_published = jastrow.provenance(result)["published"]
    source = " Levels are the published ones." if is_published else ""
    without, with_illusion = (table["label"] == 0).sum(), table["label"].sum()
    yield jastrow.TextBlock(
        f"{without} {f'{row} is' if without == 1 else f'{rows} are'} C1 (no illusion) and "
        f"{with_illusion} {'is' if with_illusion == 1 else 'are'} C2. "
        f"The mean absolute setting is {table['absolute'].mean():.2f} {unit}, and the mean signed one "
        f"{table['signed'].mean():+z.2f}. Noise alone raises the absolute value, but not the signed one.{source}"
    )
    if by:
        yield _settings(table, by, threshold, unit, is_published)
        yield _classes(table, by[0], rows)
    yield jastrow.TableBlock("strength", table, f"Each {row}'s strength. `label` is 0 for C1 and 1 for C2.")


def _settings(
    table: pd.DataFrame, by: Sequence[str], threshold: float, unit: str, is_published: bool
) -> jastrow.FigureBlock:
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
    if is_published:
        marks = (
            "stimulus; the dashed line marks the threshold. Classes follow the published levels, so a stimulus may "
            "lie on the other side of it"
        )
    else:
        marks = "person and stimulus; the dashed line parts C1 from C2"
    caption = f"People's mean setting. Whiskers span the lowest and the highest {marks}."
    return jastrow.FigureBlock("strength", figure, caption)


def _classes(table: pd.DataFrame, factor: str, rows: str) -> jastrow.FigureBlock:
    figure, (ax,) = jastrow.figure(1, size=(7, 2.2))
    counts = table.groupby([factor, "label"]).size().unstack(fill_value=0).reindex(columns=[0, 1], fill_value=0)
    for label, (name, shade) in enumerate({"C1, no illusion": "0.7", "C2, illusion": "black"}.items()):
        ax.bar(list(map(shown, counts.index)), counts[label], 0.7, counts[0] * label, color=shade, label=name)
    ax.set(xlabel=factor, ylabel=rows)
    jastrow.legend(figure)
    return jastrow.FigureBlock("classes", figure, f"How many {rows} of each {factor} fall in each class.")
