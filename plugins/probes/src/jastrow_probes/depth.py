"""How far a stimulus lies from its match along a network: Figure 12 and Equation 5 of Zhang et al. (2024)."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar

import jastrow
from jastrow import Input, Many, Stimuli
from jastrow_probes.base import CLASSES, NetworkProbe, paired

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

SHADES = ("#56B4E9", "#882255")


class Depth(NetworkProbe):
    """Each stimulus's distance from its match at every depth, joined with its Grad-CAM map and the network's answer."""

    name: ClassVar[str] = "depth"

    matches: Input[Stimuli] | None = None
    """The stimuli's partners, paired by `match`. By default the pairs lie within the stimuli."""
    layer: Many[str] = ()
    """By default the network's main stages."""

    def examine(self, name: str, network: jastrow.Network, stimuli: xr.Dataset) -> xr.Dataset:
        import numpy as np
        import xarray as xr

        from jastrow_probes import saliency

        stimuli, partners = paired(stimuli, self.matches)
        layers, ids = list(self.layer or network.layers), stimuli["stimulus"].values

        def lengths(found: Iterable[np.ndarray]) -> np.ndarray:
            return np.stack([np.sqrt(np.square(values).sum((1, 2, 3), dtype=float)) for values in found], 1)

        def measure(images: np.ndarray, matches: np.ndarray) -> dict[str, np.ndarray]:
            own, theirs = (network.activations(batch, layers) for batch in (images, matches))
            distance, size = (
                lengths(own[layer] - theirs[layer] for layer in layers),
                lengths(own.values()) + lengths(theirs.values()),
            )
            return {"distance": distance, "relative": 2 * distance / size.clip(1e-30)} | saliency.grad_cam(
                network, images, network.focus, None
            )

        found = jastrow.map_batches(stimuli, measure, name, size=self.batch, beside=[partners])
        label = found["answer"].astype(float) if self.labels is None else self.known(ids)
        examples = [saliency.typical(found["map"], label == each, ids) for each in (0, 1) if (label == each).any()]
        return xr.Dataset(
            {
                "distance": (("stimulus", "depth"), found["distance"]),
                "relative_distance": (("stimulus", "depth"), found["relative"]),
                "layer": ("depth", np.array(layers, object)),
                "answer": ("stimulus", found["answer"]),
                "label": ("stimulus", label),
                "right": (
                    "stimulus",
                    np.where(np.isnan(label) | (self.labels is None), np.nan, label == found["answer"]),
                ),
                "map": saliency.as_table(found["map"], ids),
                "seen": saliency.snapshots(network, stimuli, examples),
            },
            {"depth": range(len(layers))},
        )

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        names = CLASSES if self.labels is not None else ("answer 0", "answer 1")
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
        table, observers = table.reset_index(), result["observer"].values[:12]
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
        caption = (
            "The Euclidean distance from each stimulus to its match, over their activations' mean length, with its "
            "SEM: by "
            "class, and by whether the network gave people's answer."
        )
        yield jastrow.FigureBlock("depth", figure, caption)
        caption = (
            "Both probes for each stimulus (the paper's Equation 5). Left: its mean Grad-CAM against its distance "
            "from its "
            "match at the deepest layer; crosses were answered wrongly. Right: each class's most typical map."
        )
        yield jastrow.FigureBlock("joined", self._joined(result, names), caption)
        yield jastrow.TableBlock("depth", table.drop(columns="depth"), "Mean distances, raw and relative.")

    def _joined(self, result: xr.Dataset, names: tuple[str, str]) -> Any:
        from jastrow_probes import saliency

        observers = result["observer"].values[:12]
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
                    saliency.overlay(panel, own.isel(stimulus=i), float(own["map"][shown].max()), title)
            ax.set(title=observer, xlabel=f"relative distance at {own['layer'].values[-1]}", ylabel="mean Grad-CAM")
        jastrow.legend(figure)
        return figure

    def methods(self, result: xr.Dataset) -> str:
        return (
            "Each stimulus's Euclidean distance from its match was measured on the unpooled activations of each stage."
        )
