"""What the report says and shows of `rdm`."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import pandas as pd
import xarray as xr

import jastrow
from jastrow_probes.display import pictures, standing_report
from jastrow_probes.display.pictures import MOST_SHOWN


def _panels(result: xr.Dataset, name: str, axis: str, ticks: Any) -> Any:
    observers, depths = result["observer"].values[:MOST_SHOWN], result.sizes["depth"]
    figure, axes = jastrow.figure(len(observers) * depths, depths, (2.05, 1.85))
    for ax, (observer, depth) in zip(axes, product(observers, range(depths)), strict=True):
        own = result.sel(observer=observer, depth=depth)
        if own[name].isnull().all():
            ax.set_axis_off()
            continue
        figure.colorbar(
            ax.imshow(own[name], cmap="cividis", interpolation="nearest"), ax=ax, shrink=0.7
        ).ax.tick_params(labelsize=6)
        ax.set(title=own["layer"].item(), xlabel=axis)
        ax.set_ylabel(observer.replace(":", ":\n").replace(" fine", "\nfine") if depth == 0 else "", fontsize=7.5)
        for side in (ax.xaxis, ax.yaxis):
            side.set_ticks(range(len(ticks)), [f"{tick:g}" for tick in ticks], fontsize=6.5)
    return figure


def _pairs(own: xr.Dataset, factor: str) -> Any:
    levels = own["level"].values[:8]
    images = [pictures.picture(own[key].sel(level=level)) for key in ("example", "example_match") for level in levels]
    figure, axes = jastrow.figure(len(images), len(levels), (1.3, 1.3 * images[0].height / images[0].width + 0.25))
    for ax, image, title in zip(
        axes, images, [f"{factor} {level:g}" for level in levels] + ["match"] * len(levels), strict=True
    ):
        ax.imshow(image)
        ax.set_title(title)
        ax.set_axis_off()
    return figure


def describe(result: xr.Dataset, metric: str, level: str, confidence: float) -> Iterator[jastrow.Block]:
    for reference in result["reference"].values if "reference" in result.dims else ():
        own, what = result.sel(reference=reference, drop=True), f"correlation with differences in {reference}"
        yield from standing_report.describe(own, f"rdm-{reference}", what, confidence)
    if "cross_rdm" in result:
        caption = f"One stimulus of each {level} above its match, as {result['observer'].values[0]} saw them."
        yield jastrow.FigureBlock("pairs", _pairs(result.isel(observer=0), level), caption)
        caption = (
            f"Mean raw {metric} distance from the matches of each {level} (rows) to the stimuli of each {level} "
            "(columns). A dark diagonal means that a stimulus lies nearest its own level's match, which anything "
            "that the two share, such as colour, can cause too."
        )
        yield jastrow.FigureBlock("cross-rdm", _panels(result, "cross_rdm", level, result["level"].values), caption)
    caption = f"{metric.capitalize()} distance between all pairs of stimuli, in their design's order. Dark is alike."
    yield jastrow.FigureBlock("rdm", _panels(result, "rdm", "stimulus", []), caption)
    layers = result["layer"].to_series().fillna("")
    names, used = [f"{observer}, {layer}" for (observer, _), layer in layers.items()], (layers != "").to_numpy()
    square = pd.DataFrame(result["similarity"].values.reshape(len(names), -1), names, names).loc[used, used]
    controls = {"raw pixels": "like_pixels", "itself, untrained": "like_untrained"}
    square = square.assign(**{label: result[key].values.ravel()[used] for label, key in controls.items()})
    square = square.dropna(axis=1, how="all")
    if len(square) <= 40 and square.size:
        side = 0.3 * len(square) + 0.05 * max(map(len, names)) + 0.6
        figure, (ax,) = jastrow.figure(1, size=(side + 1.8, side + 0.1))
        jastrow.heat(ax, square, "Spearman correlation")
        caption = (
            "How alike the RDMs are. Any two networks, trained or not, share much of what raw pixels have, so judge "
            "each correlation beside those of the controls."
        )
        yield jastrow.FigureBlock("similarity", figure, caption)
    yield jastrow.TableBlock(
        "similarity",
        square.rename_axis("RDM").reset_index(),
        "Spearman correlations between RDMs. The dataset has their intervals.",
    )


def methods(result: xr.Dataset, metric: str, pooling: str, confidence: float) -> str:
    pooled = "unpooled activations" if pooling == "none" else f"activations averaged over a grid of at most {pooling}"
    untrained = " and of the untrained network" if result["like_untrained"].notnull().any() else ""
    sentences = [
        f"RDMs hold the {metric} distances between {pooled}. They were compared by Spearman's correlation with each "
        f"other, and with those of raw pixels{untrained}."
    ]
    if "reference" in result.dims:
        sentences.append(f"They were also compared with differences in {' and in '.join(result['reference'].values)}.")
    people = int(result["people"].max()) if "people" in result else 0
    return " ".join([*sentences, standing_report.uncertainty(result, people, confidence)])
