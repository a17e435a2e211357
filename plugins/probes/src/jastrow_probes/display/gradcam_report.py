"""What the report says and shows of `gradcam`."""

from collections.abc import Iterator, Sequence

import xarray as xr

import jastrow
from jastrow_probes.display import pictures
from jastrow_probes.display.pictures import MOST_SHOWN


def describe(result: xr.Dataset, names: Sequence[str], is_labelled: bool) -> Iterator[jastrow.Block]:
    yield _classes(result, names, is_labelled)
    is_patterned = result["pattern"].max("stimulus") > 1
    if len(plain := result["observer"].values[~is_patterned & result["stability"].notnull()]):
        yield jastrow.TextBlock(f"No stable patterns were found among the maps of {', '.join(plain)}.")
    for observer in result["observer"].values[is_patterned][-4:]:
        yield _patterns(result.sel(observer=observer), names, pictures.panel_size(result))
    yield _table(result, names)


def _classes(result: xr.Dataset, names: Sequence[str], is_labelled: bool) -> jastrow.FigureBlock:
    observers, size = result["observer"].values[:MOST_SHOWN], pictures.panel_size(result)
    across = 1 if size[0] > 2 else 2
    figure, axes = jastrow.figure(2 * len(observers), 2 * across, (size[0] + 0.6, size[1] + 0.15))
    for i, observer in enumerate(observers):
        own = result.sel(observer=observer)
        means = [own["map"].where(own["label"] == label).mean("stimulus") for label in (0, 1)]
        top, drawn = max(float(mean.fillna(0).max()) for mean in means), None
        for label, ax in enumerate(axes[2 * i : 2 * i + 2]):
            ax.set_axis_off()
            if count := int((own["label"] == label).sum()):
                example = own.isel(stimulus=int(((own["label"] == label) & (own["seen"] != "")).values.argmax()))
                drawn = pictures.overlay(
                    ax, example.assign(map=means[label]), top, f"{observer}\n{names[label]}, {count} images"
                )
        assert drawn is not None
        figure.colorbar(drawn, ax=axes[2 * i : 2 * i + 2], label="Grad-CAM", shrink=0.8, aspect=10)
    whose = "people's class" if is_labelled else "the network's answer"
    caption = (
        f"Mean Grad-CAM by {whose}, over one example as the network saw it. A network's two maps share one raw scale."
    )
    return jastrow.FigureBlock("classes", figure, caption)


def _patterns(own: xr.Dataset, names: Sequence[str], size: tuple[float, float]) -> jastrow.FigureBlock:
    observer, count = own["observer"].item(), int(own["pattern"].max())
    figure, axes = jastrow.figure(2 * count, count, size)
    for ax in axes:
        ax.set_axis_off()
    examples = own.isel(stimulus=(own["seen"] != "").values)
    for one in (examples.isel(stimulus=i) for i in range(examples.sizes["stimulus"])):
        label, pattern = int(one["label"]), int(one["pattern"])
        members = int(((own["label"] == label) & (own["pattern"] == pattern)).sum())
        title = f"pattern {pattern}, {names[label]}: {members} images"
        pictures.overlay(axes[label * count + pattern - 1], one, float(examples["map"].max()), title)
    caption = (
        f"{observer}, at {own['layer'].item()}: the most typical map of each cluster and class, on one scale. "
        f"The clusters' prediction strength is {own['stability']:.2f}."
    )
    return jastrow.FigureBlock(f"patterns-{observer}", figure, caption)


def _table(result: xr.Dataset, names: Sequence[str]) -> jastrow.TableBlock:
    columns = [name for name in ("share_on_feature", "share_without", "feature_area") if name in result]
    each = result[["label", "layer", *columns]].assign(mean_map=result["map"].mean(["map_y", "map_x"])).to_dataframe()
    groups = each.groupby(["observer", "layer", each["label"].map(dict(enumerate(names))).rename("class")], sort=False)
    table = groups[["mean_map", *columns]].mean().assign(images=groups.size()).reset_index()
    caption = "The maps' mean raw value."
    if columns:
        caption += (
            " `share_without` is the share on the same place when the feature is absent. Only what `share_on_feature` "
            "has beyond that is owed to the feature."
        )
    return jastrow.TableBlock("gradcam", table, caption)
