"""Where in an image a network's answer comes from."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

import jastrow
from jastrow import Input, JastrowError, Stimuli
from jastrow_probes.base import CLASSES, NetworkProbe, paired

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

MOST_SHOWN = 12


class GradCam(NetworkProbe):
    """Grad-CAM maps for any CNN or vision transformer, by class and by pattern."""

    name: ClassVar[str] = "gradcam"

    layer: str | None = None
    """By default a CNN's last map, a transformer's last block's first norm, or the layer that a head reads."""
    target: Literal["own", "negative", "positive"] = "own"
    """The answer to explain. `own` is each image's likelier one."""
    without: Input[Stimuli] | None = None
    """The same stimuli without some feature, paired by `match`. Adds the share of each map that lies on the feature."""
    patterns: int = Field(default=4, ge=1, le=12)
    """The number of clusters of maps."""

    def examine(self, name: str, network: jastrow.Network, stimuli: xr.Dataset) -> xr.Dataset:
        import numpy as np
        import xarray as xr

        from jastrow_probes import saliency

        layer, ids, beside = self.layer or network.focus, stimuli["stimulus"].values, []
        if self.without is not None:
            covered, partners = paired(stimuli, self.without)
            if covered.sizes["stimulus"] < len(ids):
                raise JastrowError("Some stimuli have no partner in `without`. Give one for each.")
            beside = [partners]

        def explain(images: np.ndarray, without: np.ndarray | None = None) -> dict[str, np.ndarray]:
            found = saliency.grad_cam(network, images, layer, {"negative": 0, "positive": 1}.get(self.target))
            if without is not None:
                cover = saliency.region(network.prepare(images), network.prepare(without), found["map"].shape[1:])
                total = found["map"].sum((1, 2))
                found["share_on_feature"] = (found["map"] * cover).sum((1, 2)) / np.where(total > 0, total, np.nan)
                found["feature_area"] = cover.mean((1, 2))
            return found

        found = jastrow.map_batches(stimuli, explain, name, size=self.batch, beside=beside)
        maps, answers = found.pop("map"), found.pop("answer")
        found["label"] = answers.astype(float) if self.labels is None else self.known(ids)
        found["pattern"] = saliency.patterns(maps, ids, self.patterns)
        sets = [
            (found["label"] == label) & (found["pattern"] == pattern)
            for label in (0, 1)
            for pattern in set(found["pattern"])
        ]
        examples = [saliency.typical(maps, members, ids) for members in sets if members.any()]
        table = xr.Dataset({key: ("stimulus", values) for key, values in found.items()})
        return table.assign(
            map=saliency.as_table(maps, ids), seen=saliency.snapshots(network, stimuli, examples), layer=layer
        )

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        from jastrow_probes import saliency

        names = CLASSES if self.labels is not None else ("answer 0", "answer 1")
        observers, size = result["observer"].values[:MOST_SHOWN], saliency.panel_size(result)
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
                    drawn = saliency.overlay(
                        ax, example.assign(map=means[label]), top, f"{observer}\n{names[label]}, {count} images"
                    )
            assert drawn is not None
            figure.colorbar(drawn, ax=axes[2 * i : 2 * i + 2], label="Grad-CAM", shrink=0.8, aspect=10)
        whose = "people's class" if self.labels is not None else "the network's answer"
        caption = (
            f"Mean Grad-CAM by {whose}, over one example as the network saw it. A network's two maps share one raw "
            "scale."
        )
        yield jastrow.FigureBlock("classes", figure, caption)
        for observer in observers[-4:]:
            own = result.sel(observer=observer)
            count = int(own["pattern"].max())
            figure, axes = jastrow.figure(2 * count, count, size)
            for ax in axes:
                ax.set_axis_off()
            examples = own.isel(stimulus=(own["seen"] != "").values)
            for one in (examples.isel(stimulus=i) for i in range(examples.sizes["stimulus"])):
                label, pattern = int(one["label"]), int(one["pattern"])
                members = int(((own["label"] == label) & (own["pattern"] == pattern)).sum())
                title = f"pattern {pattern}, {names[label]}: {members} images"
                saliency.overlay(axes[label * count + pattern - 1], one, float(examples["map"].max()), title)
            caption = (
                f"{observer}, at {own['layer'].item()}: the most typical map of each cluster and class, on one scale."
            )
            yield jastrow.FigureBlock(f"patterns-{observer}", figure, caption)
        columns = [name for name in ("share_on_feature", "feature_area") if name in result]
        each = (
            result[["label", "layer", *columns]].assign(mean_map=result["map"].mean(["map_y", "map_x"])).to_dataframe()
        )
        groups = each.groupby(
            ["observer", "layer", each["label"].map(dict(enumerate(names))).rename("class")], sort=False
        )
        table = groups[["mean_map", *columns]].mean().assign(images=groups.size()).reset_index()
        caption = "The maps' mean raw value."
        if columns:
            caption += (
                " A map that ignores the feature has a share on it equal to its area, as does one too coarse to "
                "resolve it."
            )
        yield jastrow.TableBlock("gradcam", table, caption)

    def methods(self, result: xr.Dataset) -> str:
        layers = ", ".join(dict.fromkeys(result["layer"].values))
        return (
            f"Grad-CAM maps of the {self.target} answer were taken at {layers}, kept unscaled, and clustered by "
            "k-means on their shapes."
        )
