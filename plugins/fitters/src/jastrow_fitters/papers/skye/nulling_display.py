"""The answer in plain words, claiming only what survives the controls, and the figures behind it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.colors import to_rgba

import jastrow
from jastrow_fitters.analysis import listing, shown

ROLES = {"trained": "pretrained", "random": "untrained", "none": "raw pixels"}
COLOURS = {"trained": "#0072B2", "random": "#D55E00", "none": "#009E73"}
VERDICTS = {
    "learned": "every read-out is biased the way people are, and clearly more so than untrained networks",
    "unlike": "the read-outs are biased beyond the controls, but not in people's pattern over the cells",
    "shared": "every read-out is biased the way people are, but not clearly more than the controls can be",
    "uncontrolled": "every read-out is biased the way people are, but lacks untrained controls of two seeds or more",
    "unnulled": "every read-out is biased the way people are, but a control could not be nulled, and may be more so",
    "opposite": "every read-out is biased the opposite way to people",
    "unsteady": "the sign of the bias depends on the pooling or the seed",
    "unmeasured": "some read-outs did not learn the task or could not be nulled, so nothing is claimed",
    "aimless": "nothing is claimed, since people's own illusion is not clear",
}


def _span(values: pd.Series) -> str:
    return (
        " to ".join(dict.fromkeys(f"{round(v, 2) + 0:+.2f}" for v in (values.min(), values.max())))
        if values.notna().any()
        else "nothing measurable"
    )


def answer(table: pd.DataFrame, unit: str) -> Iterator[jastrow.Block]:
    networks, has_people = table[~table["human"]], table["illusion"][table["human"]].notna().any()
    roles = {role: own for role in ROLES if len(own := networks[networks["weights"] == role])}
    trained = networks[networks["weights"] == "trained"]
    places = trained["model"] + " " + trained["layer"] if trained["model"].nunique() > 1 else trained["layer"]
    if len(claimed := trained[trained["verdict"] == "learned"]):
        pattern = claimed["r_with_people"].mean()
        sentences = [
            f"At {listing(places[claimed.index].unique())} the network shows the illusion, beyond every control: "
            f"{claimed['illusion'].mean():+.2f} {unit}"
            + (f", in a pattern that correlates with people's at {pattern:.2f}." if np.isfinite(pattern) else ".")
        ]
    else:
        sentences = ["These results do not show that the network sees the illusion: no depth passes every check."]
    if has_people:
        sentences.append(f"People see {table['illusion'][table['human']].mean():+.2f} {unit}.")
    ranges = [f"{_span(own['illusion'])} ({ROLES[role]})" for role, own in roles.items()]
    yield jastrow.TextBlock(" ".join([*sentences, f"All read-outs give {listing(ranges)}."]), strong=True)
    for verdict, text in VERDICTS.items():
        if len(own := trained[trained["verdict"] == verdict]):
            text = (
                text if has_people else text.replace("people are", "expected").replace("to people", "to that expected")
            )
            yield jastrow.TextBlock(
                f"At {listing(places[own.index].unique())}, {text} ({_span(own['illusion'])} {unit})."
            )
    if networks["r_with_people"].notna().any():
        spans = [f"{_span(own['r_with_people'])} ({ROLES[role]})" for role, own in roles.items()]
        yield jastrow.TextBlock(f"Cell by cell, the correlation with people's pattern is {listing(spans)}.")


def describe(result: xr.Dataset, by: Sequence[str], unit: str) -> Iterator[jastrow.Block]:
    table = result.drop_dims(by).to_dataframe()
    yield from answer(table, unit)
    networks = table[~table["human"]]
    layers = list(networks["layer"][networks["weights"] != "none"].unique())
    if layers:
        yield _by_depth(table, layers, unit)
        yield _by_factor(result, table, layers, by, unit)
    caption = (
        f"Each observer's illusion in {unit}, with a 95% interval over cells and seeds. "
        "It is left out where over a tenth of "
        "the cells could not be nulled."
    )
    yield jastrow.TableBlock("illusion", table.drop(columns=["group", "human", "claimed"]).reset_index(), caption)


def _by_depth(table: pd.DataFrame, layers: list[str], unit: str) -> jastrow.FigureBlock:
    figure, axes = jastrow.figure(2, size=(3.7, 3))
    places = {layer: i for i, layer in enumerate(layers)}
    kinds = table[~table["human"]].groupby(["weights", "pooling"], sort=False)
    for ax, measure, label in zip(
        axes, ("illusion", "r_with_people"), (f"illusion ({unit})", "correlation with people"), strict=True
    ):
        for i, ((weights, pooling), own) in enumerate(kinds):
            grids = table["pooling"][(table["weights"] == weights) & (table["pooling"] != "")]
            second = len(grids) > 0 and pooling != grids.iloc[0]
            x = own["layer"].map(places).fillna(-1) + 0.6 * ((i + 0.5) / len(kinds) - 0.5)
            style: dict[str, Any] = {
                "fmt": "s" if second else "o",
                "c": COLOURS[weights],
                "mfc": "white" if second else COLOURS[weights],
            }
            errors = own["high"] - own["illusion"] if measure == "illusion" else None
            ax.errorbar(x, own[measure], errors, elinewidth=0.6, label=f"{ROLES[weights]} {pooling}", **style)
        pixels = int((table["weights"] == "none").any())
        ax.set_xticks(range(-pixels, len(layers)), ["pixels"] * pixels + layers)
        ax.axhline(0, c="0.7", lw=0.7, zorder=0)
        ax.set(xlabel="layer", ylabel=label)
    if table["human"].any():
        axes[0].axhline(table["illusion"][table["human"]].mean(), c="black", label="people")
    jastrow.legend(figure)
    caption = (
        "The illusion at each depth, positive where it follows the stimuli's direction. Each point is one pooling grid "
        "and seed, with a 95% interval over cells and seeds. An effect of training would set all blue points apart "
        "from the orange and green ones."
    )
    return jastrow.FigureBlock("depth", figure, caption)


def _by_factor(
    result: xr.Dataset, table: pd.DataFrame, layers: list[str], by: Sequence[str], unit: str
) -> jastrow.FigureBlock:
    figure, axes = jastrow.figure(len(layers) * len(by), len(layers), (1.65, 1.9), sharey=True)
    cells = result["cell_illusion"].where(result["illusion"].notnull())
    for ax, (factor, layer) in zip(axes, ((factor, layer) for factor in by for layer in layers), strict=True):
        means = cells.mean([other for other in by if other != factor]).to_pandas()
        x = means.columns if pd.api.types.is_numeric_dtype(means.columns) else list(map(shown, means.columns))
        here = table[~table["human"] & ((table["layer"] == layer) | (table["weights"] == "none"))]
        for (weights, _), own in here.groupby(["weights", "pooling"], sort=False):
            lines = means.loc[own.index]
            ax.plot(x, lines.mean(), c=COLOURS[weights], lw=1, label=ROLES[weights])
            ax.fill_between(x, lines.min(), lines.max(), color=to_rgba(COLOURS[weights], 0.15), lw=0)
        if table["human"].any():
            ax.plot(x, np.asarray(means[table["human"]].mean()), c="black", lw=1.6, label="people")
        ax.axhline(0, c="0.7", lw=0.7, zorder=0)
        ax.set(xlabel=factor, title=layer if factor == by[0] else "")
    figure.supylabel(f"illusion ({unit})")
    jastrow.legend(figure)
    caption = (
        f"The illusion by {' and by '.join(by)}. Each line is one pooling's mean over seeds, and its band their range."
    )
    return jastrow.FigureBlock("cells", figure, caption)
