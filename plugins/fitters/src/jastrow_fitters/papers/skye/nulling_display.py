"""The answer in plain words, claiming only what survives the controls, and the figures behind it."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.colors import to_rgba

import jastrow
from jastrow_fitters.analysis import listing, shown
from jastrow_fitters.papers.skye import claims

ROLES = {"trained": "pretrained", "random": "untrained", "none": "raw pixels"}
COLOURS = {"trained": "#0072B2", "random": "#D55E00", "none": "#009E73"}
VERDICTS = {
    "learned": "every read-out is biased the way people are, and clearly more so than untrained networks",
    "unlike": "the read-outs are biased beyond the controls, but not in people's pattern over the cells",
    "shared": "every read-out is biased the way people are, but not clearly more than the controls can be",
    "uncontrolled": "every read-out is biased the way people are, but lacks untrained controls of two seeds or more "
    "for each pooling",
    "unnulled": "every read-out is biased the way people are, but a control could not be nulled, and may be more so",
    "opposite": "every read-out is biased the opposite way to people",
    "unsteady": "the sign of the bias depends on the pooling or the seed",
    "unbiased": "no read-out is biased",
    "unmeasured": "some read-outs did not learn the task or could not be nulled, so nothing is claimed",
    "aimless": "nothing is claimed, since people's own illusion is not clear",
}


def _span(values: pd.Series, digits: int = 2, unit: str = "") -> str:
    if values.isna().all():
        return "nothing measurable"
    ends = dict.fromkeys(f"{value:+z.{digits}f}" for value in (values.min(), values.max()))
    return f"{' to '.join(ends)} {unit}".strip()


def _digits(illusions: pd.Series) -> int:
    """Two decimals, or as many as show two digits of the largest illusion."""
    largest = illusions.abs().max()
    return max(2, 1 - int(np.floor(np.log10(largest)))) if largest > claims.ROUNDING else 2


def _places(own: pd.DataFrame, trained: pd.DataFrame) -> str:
    places = own["model"] + " " + own["layer"] if trained["model"].nunique() > 1 else own["layer"]
    return listing(places.unique())


def _claim(networks: pd.DataFrame, digits: int, unit: str) -> str:
    trained = networks[networks["weights"] == "trained"]
    claimed = trained[trained["verdict"] == "learned"]
    if trained.empty:
        return "No trained network was tested."
    if claimed.empty:
        return "These results do not show that the network sees the illusion: no depth passes every check."
    pixels = " and more than raw pixels" if (networks["weights"] == "none").any() else ""
    pattern = claimed["r_with_people"].mean()
    likeness = f", in a pattern that correlates with people's at {pattern:.2f}" if np.isfinite(pattern) else ""
    return (
        f"At {_places(claimed, trained)} the network shows the illusion, clearly more than untrained networks{pixels}: "
        f"{claimed['illusion'].mean():+.{digits}f} {unit} on average{likeness}."
    )


def _of_people(table: pd.DataFrame, digits: int, unit: str) -> str:
    size = f"{table['illusion'][table['human']].mean():+z.{digits}f} {unit}"
    if claims.direction(table):
        return f"People see {size}."
    return f"People's mean of {size} does not clearly differ from none."


def answer(table: pd.DataFrame, unit: str) -> Iterator[jastrow.Block]:
    networks, has_people = table[~table["human"]], table["illusion"][table["human"]].notna().any()
    roles = {role: own for role in ROLES if len(own := networks[networks["weights"] == role])}
    trained, digits = networks[networks["weights"] == "trained"], _digits(table["illusion"])
    sentences = [_claim(networks, digits, unit)] if len(networks) else []
    if has_people:
        sentences.append(_of_people(table, digits, unit))
    if networks["illusion"].notna().any():
        which = "All read-outs" if networks["illusion"].notna().all() else "The read-outs that could be nulled"
        ranges = [f"{_span(own['illusion'], digits)} ({ROLES[role]})" for role, own in roles.items()]
        sentences.append(f"{which} give {listing(ranges)}.")
    yield jastrow.TextBlock(" ".join(sentences) or "No observer could be nulled.", strong=True)
    for verdict, text in VERDICTS.items():
        if len(own := trained[trained["verdict"] == verdict]):
            text = (
                text if has_people else text.replace("people are", "expected").replace("to people", "to that expected")
            )
            yield jastrow.TextBlock(f"At {_places(own, trained)}, {text} ({_span(own['illusion'], digits, unit)}).")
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
        "and seed, with a 95% interval over cells and seeds."
    )
    roles = set(table["weights"][~table["human"]])
    controls = [colour for role, colour in {"random": "orange", "none": "green"}.items() if role in roles]
    if controls and "trained" in roles:
        caption += f" An effect of training would set all blue points apart from the {listing(controls)} ones."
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
        for (weights, _, _), own in here.groupby(["weights", "model", "pooling"], sort=False):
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
        f"The illusion by {' and by '.join(by)}. "
        "Each coloured line is the mean over seeds of one model and pooling, and its band their range."
    )
    return jastrow.FigureBlock("cells", figure, caption)
