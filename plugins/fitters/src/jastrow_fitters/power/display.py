"""What the report says and shows of power."""

import math
from collections.abc import Iterator

import pandas as pd
import xarray as xr
from matplotlib.ticker import NullLocator

import jastrow
from jastrow_fitters.analysis import listing

ENOUGH, NEARLY_SURE = 0.8, 0.995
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


def _percent(power: float) -> str:
    """Never rounded up to enough, or to certainty."""
    if power >= NEARLY_SURE:
        return "over 99%"
    if power < ENOUGH <= round(power, 2):
        return f"{math.floor(1000 * power) / 10}%"
    return f"{power:.0%}"


def _verdict(test: str, designs: pd.DataFrame) -> str:
    enough = designs[designs["power"] >= ENOUGH]
    best = designs.loc[(enough["people"] * enough["items"]).idxmin() if len(enough) else designs["power"].idxmax()]
    each = " in each group" if test == "difference" else ""
    design = f"{best['people']} people{each} and {_items(best)}, with {_percent(best['power'])}"
    start = f"To find {EFFECTS[test]} (effect {best['effect']:g}{_sharing(test, designs)})"
    if len(enough):
        return f"{start}, the design that reaches {ENOUGH:.0%} power in the fewest trials has {design}."
    return f"{start}, none of these designs reaches {ENOUGH:.0%} power; the best has {design}."


def _assumptions(test: str, result: xr.Dataset) -> str:
    facts = jastrow.provenance(result)
    has_items = result["items"] > 1
    unused = {
        "effect_sd": test != "paired",
        "item_sd": not has_items.any(),
        "item_effect_sd": not (has_items & result["shared"]).any() or test == "mean",
    }
    values = {name: value for name, value in facts["assumed"].items() if not unused.get(name)}
    piloted = [f"{name} {_rough(value)}" for name, value in values.items() if name in facts["from_pilot"]]
    names = {"pse": "a neutral level of"} if test == "mean" and facts["options"]["pse"] is None else {}
    assumed = [
        f"{names.get(name, name)} {value:g}" for name, value in values.items() if name not in facts["from_pilot"]
    ]
    if alternatives := facts["options"]["alternatives"]:
        assumed.insert(0, f"a chance level of 1/{alternatives}")
    low, high = facts["level_range"]
    each = " in each condition" if test == "paired" else ""
    trials = f"{facts['trials_per_item']} trials an item{each}"
    sentences = [f"Each person has {trials}, at levels from {low:g} to {high:g}."]
    if piloted:
        sentences.append(f"The pilot gave {listing(piloted)}; these count as known, though a small pilot's are rough.")
    if assumed:
        sentences.append(f"We assumed {listing(assumed, len(assumed))}.")
    return " ".join(sentences)


def _rough(value: float) -> str:
    """To three digits, and to no less than the nearest whole number."""
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


def methods(test: str, confidence: float, result: xr.Dataset) -> str:
    sampled = "people and items" if (result["items"] > 1).any() else "people"
    return (
        f"We estimated the power to find {EFFECTS[test]}, in a two-sided test at {1 - confidence:.3g} "
        f"over {sampled}, from hierarchical fits to simulated studies. "
        f"{_assumptions(test, result)}"
    )
