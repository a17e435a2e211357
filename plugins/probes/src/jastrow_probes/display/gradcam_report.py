"""What the report says and shows of `gradcam`."""

from collections.abc import Iterator

import xarray as xr

import jastrow
from jastrow_probes.display import pictures
from jastrow_probes.display.pictures import MOST_SHOWN

MOST_CLASSES = 4


def describe(result: xr.Dataset, is_labelled: bool) -> Iterator[jastrow.Block]:
    yield _classes(result, is_labelled)
    is_patterned = result["pattern"].max("stimulus") > 1
    if len(plain := result["observer"].values[~is_patterned & result["stability"].notnull()]):
        yield jastrow.TextBlock(f"No stable patterns were found among the maps of {', '.join(plain)}.")
    for observer in result["observer"].values[is_patterned][-4:]:
        yield _patterns(result.sel(observer=observer), pictures.panel_size(result))
    yield _table(result)


def _commonest(own: xr.Dataset) -> list[str]:
    """The classes to show, in the order of their labels."""
    classes = own[["label", "class"]].to_dataframe().dropna(subset="label").groupby("class")["label"]
    return list(classes.first()[classes.size().nlargest(MOST_CLASSES).index].sort_values().index)


def _classes(result: xr.Dataset, is_labelled: bool) -> jastrow.FigureBlock:
    observers, size = result["observer"].values[:MOST_SHOWN], pictures.panel_size(result)
    shown = {observer: _commonest(result.sel(observer=observer)) for observer in observers}
    each = 2 if max(map(len, shown.values())) <= 2 else MOST_CLASSES
    figure, axes = jastrow.figure(each * len(observers), 2 if size[0] > 2 else 4, (size[0] + 0.6, size[1] + 0.15))
    for ax in axes:
        ax.set_axis_off()
    for i, (observer, classes) in enumerate(shown.items()):
        own, panels = result.sel(observer=observer), axes[each * i : each * (i + 1)]
        means = {name: own["map"].where(own["class"] == name).mean("stimulus") for name in classes}
        top = max(float(mean.fillna(0).max()) for mean in means.values())
        for ax, (name, mean) in zip(panels, means.items(), strict=False):
            members = own["class"] == name
            example = own.isel(stimulus=int((members & (own["seen"] != "")).values.argmax()))
            title = f"{observer}\n{name}: {_images(int(members.sum()))}"
            drawn = pictures.overlay(ax, example.assign(map=mean), top, title)
        figure.colorbar(drawn, ax=panels, label="Grad-CAM", shrink=0.8, aspect=10)
    is_cut = len(set(result["class"].values.ravel()) - {""}) > MOST_CLASSES
    more = f" At most its {MOST_CLASSES} commonest answers are shown." if is_cut else ""
    whose = "people's class" if is_labelled else "the network's answer"
    caption = f"Mean Grad-CAM by {whose}, over one example as the network saw it. A network's maps share one raw scale."
    return jastrow.FigureBlock("classes", figure, caption + more)


def _images(count: int) -> str:
    return "1 image" if count == 1 else f"{count} images"


def _patterns(own: xr.Dataset, size: tuple[float, float]) -> jastrow.FigureBlock:
    observer, count = own["observer"].item(), int(own["pattern"].max())
    classes = _commonest(own)
    figure, axes = jastrow.figure(len(classes) * count, count, size)
    for ax in axes:
        ax.set_axis_off()
    examples = own.isel(stimulus=((own["seen"] != "") & own["class"].isin(classes)).values)
    for one in (examples.isel(stimulus=i) for i in range(examples.sizes["stimulus"])):
        name, pattern = one["class"].item(), int(one["pattern"])
        members = int(((own["class"] == name) & (own["pattern"] == pattern)).sum())
        title = f"pattern {pattern}, {name}: {_images(members)}"
        pictures.overlay(axes[classes.index(name) * count + pattern - 1], one, float(examples["map"].max()), title)
    caption = (
        f"{observer}, at {own['layer'].item()}: the most typical map of each cluster and class, on one scale. "
        f"The clusters' prediction strength is {own['stability']:.2f}."
    )
    return jastrow.FigureBlock(f"patterns-{observer}", figure, caption)


def _table(result: xr.Dataset) -> jastrow.TableBlock:
    columns = [name for name in ("share_on_feature", "share_without", "feature_area") if name in result]
    each = result[["class", "layer", *columns]].assign(mean_map=result["map"].mean(["map_y", "map_x"])).to_dataframe()
    groups = each[each["class"] != ""].groupby(["observer", "layer", "class"], sort=False)
    table = groups[["mean_map", *columns]].mean().assign(images=groups.size()).reset_index()
    caption = "The maps' mean raw value."
    if columns:
        caption += (
            " `share_without` is the share on the same place when the feature is absent. Only what `share_on_feature` "
            "has beyond that is owed to the feature."
        )
    return jastrow.TableBlock("gradcam", table, caption)
