"""What the report says and shows of power."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr
from matplotlib.ticker import NullLocator

import jastrow
from jastrow_fitters.analysis import listing

ENOUGH = 0.8
MARKERS = "os^Dv<>P"
EFFECTS = {
    "difference": "a difference in PSE between two groups",
    "paired": "a change in PSE between two conditions",
    "mean": "a bias",
}


def describe(test: str, result: xr.Dataset) -> Iterator[jastrow.Block]:
    table = result.to_dataframe()
    panels = [designs for _, designs in table.groupby(["effect", "shared"], sort=False)]
    yield from (jastrow.TextBlock(_verdict(test, designs), strong=True) for designs in panels)
    yield jastrow.TextBlock(_assumptions(test, result))

    figure, axes = jastrow.figure(len(panels), 2, (3.1, 2.5), sharex=True, sharey=True)
    styles = {items: i for i, items in enumerate(table["items"].unique())}
    for ax, designs in zip(axes, panels, strict=True):
        for items, own in designs.groupby("items"):
            style = {"c": f"C{styles[items]}", "marker": MARKERS[styles[items] % len(MARKERS)], "clip_on": False}
            ax.plot(own["people"], own["power"], label=_items(own.iloc[0]), **style)
        ax.axhline(ENOUGH, c="0.5", lw=0.7, ls="--", zorder=0)
        title = f"effect {designs['effect'].iloc[0]:g}{_sharing(test, designs)}"
        ax.set(xscale="log", ylim=(0, 1), title=title)
        ax.set_xticks(table["people"].unique(), table["people"].unique())
        ax.xaxis.set_minor_locator(NullLocator())
    figure.supxlabel("people in each group" if test == "difference" else "people")
    figure.supylabel("chance of finding the effect")
    jastrow.legend(figure)
    caption = f"The chance that `groups` finds {EFFECTS[test]}. The dashed line marks {ENOUGH:.0%}."
    yield jastrow.FigureBlock("power", figure, caption)
    yield jastrow.TableBlock(
        "power",
        table,
        "The same. `se` is the error that simulation leaves in `power`. More items also mean more trials.",
    )


def _items(design: pd.Series) -> str:
    return "1 item" if design["items"] == 1 else f"{design['items']} items"


def _sharing(test: str, designs: pd.DataFrame) -> str:
    if test == "mean" or designs["items"].max() == 1:
        return ""
    return ", shared items" if designs["shared"].all() else ", separate items"


def _verdict(test: str, designs: pd.DataFrame) -> str:
    enough = designs[designs["power"] >= ENOUGH]
    best = designs.loc[(enough["people"] * enough["items"]).idxmin() if len(enough) else designs["power"].idxmax()]
    each = " in each group" if test == "difference" else ""
    design = f"{best['people']} people{each} and {_items(best)}, with {best['power']:.0%}"
    start = f"To find {EFFECTS[test]} (effect {best['effect']:g}{_sharing(test, designs)})"
    if len(enough):
        return f"{start}, the design that reaches {ENOUGH:.0%} power in the fewest trials has {design}."
    return f"{start}, none of these designs reaches {ENOUGH:.0%} power; the best has {design}."


def _assumptions(test: str, result: xr.Dataset) -> str:
    facts = jastrow.provenance(result)
    has_items = bool((result["items"] > 1).any())
    unused = {
        "effect_sd": test != "paired",
        "item_sd": not has_items,
        "item_effect_sd": not has_items or test == "mean",
    }
    values = {name: f"{name} {value:.3g}" for name, value in facts["assumed"].items() if not unused.get(name)}
    piloted = [text for name, text in values.items() if name in facts["from_pilot"]]
    assumed = [text for name, text in values.items() if name not in facts["from_pilot"]]
    low, high = facts["level_range"]
    sentences = [f"Each person has {facts['trials_per_item']} trials an item, at levels from {low:g} to {high:g}."]
    if piloted:
        sentences.append(f"The pilot gave {listing(piloted)}; these count as known, though a small pilot's are rough.")
    if assumed:
        sentences.append(f"We assumed {listing(assumed)}.")
    return " ".join(sentences)


def methods(test: str, confidence: float, result: xr.Dataset) -> str:
    return (
        f"We estimated the power to find {EFFECTS[test]}, in a two-sided test at {1 - confidence:.3g} "
        "over people and items, from hierarchical fits to simulated studies. "
        f"{_assumptions(test, result)}"
    )
