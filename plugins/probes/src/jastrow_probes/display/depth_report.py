"""What the report says and shows of `depth`."""

from collections.abc import Iterator, Sequence
from typing import Any

import xarray as xr

import jastrow
from jastrow_probes.display import pictures
from jastrow_probes.display.pictures import MOST_SHOWN

SHADES = ("#56B4E9", "#882255")


def describe(result: xr.Dataset, names: Sequence[str]) -> Iterator[jastrow.Block]:
    each = (
        result[["distance", "relative_distance", "layer", "label", "right"]]
        .to_dataframe()
        .dropna(subset=["distance", "label"])
    )
    each = each.assign(
        answered=each["right"].map({1: "right", 0: "wrong"}).fillna(""),
        **{"class": each["label"].map(dict(enumerate(names)))},
    )
    table = each.groupby(["observer", "class", "answered", "depth", "layer"]).agg(
        images=("distance", "size"),
        distance=("distance", "mean"),
        relative=("relative_distance", "mean"),
        sem=("relative_distance", "sem"),
    )
    table, observers = table.reset_index(), result["observer"].values[:MOST_SHOWN]
    figure, axes = jastrow.figure(len(observers), 3, (2.9, 2.5))
    for ax, observer in zip(axes, observers, strict=True):
        for (name, answered), own in table[table["observer"] == observer].groupby(["class", "answered"]):
            style = "x--" if answered == "wrong" else "o-"
            ax.errorbar(
                own["layer"],
                own["relative"],
                own["sem"],
                fmt=style,
                c=SHADES[names.index(name)],
                label=f"{name} {answered}",
            )
        ax.set(title=observer, xlabel="layer", ylabel="relative distance")
        ax.tick_params("x", labelrotation=30)
    jastrow.legend(figure)
    has_labels, count = result["right"].notnull().any(), result.sizes["observer"]
    split = "by class, and by whether the network gave people's answer" if has_labels else "by the network's answer"
    more = f" These are the first {MOST_SHOWN} of {count} observers." if count > MOST_SHOWN else ""
    caption = (
        "The Euclidean distance from each stimulus to its match, over their activations' mean length, with its SEM: "
        f"{split}.{more}"
    )
    yield jastrow.FigureBlock("depth", figure, caption)
    crosses = "; crosses were answered wrongly" if has_labels else ""
    caption = (
        "Both probes for each stimulus (the paper's Equation 5). Left: its mean Grad-CAM against its relative distance "
        f"from its match at the last layer read{crosses}. Right: each class's most typical map.{more}"
    )
    yield jastrow.FigureBlock("joined", _joined(result, names), caption)
    yield jastrow.TableBlock("depth", table.drop(columns="depth"), "Mean distances, raw and relative.")


def _joined(result: xr.Dataset, names: Sequence[str]) -> Any:
    observers = result["observer"].values[:MOST_SHOWN]
    figure, axes = jastrow.figure(3 * len(observers), 3, (2.7, 2.1))
    for row, observer in enumerate(observers):
        own, (ax, *examples) = (
            result.sel(observer=observer).dropna("depth", how="all", subset=["distance"]),
            axes[3 * row : 3 * row + 3],
        )
        x, y, shown = (
            own["relative_distance"].isel(depth=-1),
            own["map"].mean(["map_y", "map_x"]),
            own["seen"] != "",
        )
        for label, panel in enumerate(examples):
            members, wrong = own["label"] == label, own["right"] == 0
            ax.plot(x[members & ~wrong], y[members & ~wrong], "o", c=SHADES[label], ms=2.5, label=names[label])
            ax.plot(x[members & wrong], y[members & wrong], "x", c=SHADES[label])
            panel.set_axis_off()
            for i in (members & shown).values.nonzero()[0]:
                title = f"{names[label]}: {own['stimulus'].values[i]}\ndistance {float(x[i]):.2f}"
                pictures.overlay(panel, own.isel(stimulus=i), float(own["map"][shown].max()), title)
        ax.set(title=observer, xlabel=f"relative distance at {own['layer'].values[-1]}", ylabel="mean Grad-CAM")
    jastrow.legend(figure)
    return figure
