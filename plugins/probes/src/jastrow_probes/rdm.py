"""Representational dissimilarity matrices."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

import jastrow
from jastrow import Input, JastrowError, Many, Stimuli
from jastrow_probes.base import NetworkProbe, paired

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

MOST_VALUES, MOST_SHOWN = 4 * 10**8, 12
COMPARED = ["similarity", "other_observer", "other_depth"]


class Rdm(NetworkProbe):
    """Distances between stimuli at each depth, compared between layers and observers, and the Skye paper's
    cross-RDM."""

    name: ClassVar[str] = "rdm"
    most_stimuli: ClassVar[int] = 3000

    layer: Many[str] = ()
    """By default the network's main stages."""
    metric: Literal["euclidean", "correlation", "cosine"] = "euclidean"
    """Correlation and cosine distance are 1 minus the similarity."""
    pooling: str = Field(default="7x7", pattern=r"^([1-9]\d*x[1-9]\d*|none)$")
    """The grid, rows x columns, over which a layer is averaged first, or `none`."""
    matches: Input[Stimuli] | None = None
    """The stimuli's partners, paired by `match`. With `labels`, adds the cross-RDM of partners against stimuli by
    level."""
    level: str = "level"
    """The column of `labels` by which the cross-RDM is averaged."""

    def _features(self, network: jastrow.Network, stimuli: xr.Dataset, label: str) -> dict[str, np.ndarray]:
        rows, _, columns = self.pooling.partition("x")
        grid, count = (int(rows), int(columns)) if columns else None, stimuli.sizes["stimulus"]

        def extract(images: np.ndarray) -> dict[str, np.ndarray]:
            found = network.activations(images, self.layer or network.layers, grid)
            if count * sum(values[0].size for values in found.values()) > MOST_VALUES:
                raise JastrowError(
                    f"These activations are over the limit of {MOST_VALUES:,} values. Use a coarser `pooling`."
                )
            return {layer: values.reshape(len(images), -1) for layer, values in found.items()}

        return jastrow.map_batches(stimuli, extract, label, size=self.batch)

    def examine(self, name: str, network: jastrow.Network, stimuli: xr.Dataset) -> xr.Dataset:
        import numpy as np
        import xarray as xr

        from jastrow_probes.distances import distances
        from jastrow_probes.saliency import snapshots

        ids = stimuli["stimulus"].values
        if not 3 <= len(ids) <= self.most_stimuli:
            raise JastrowError(f"An RDM takes 3 to {self.most_stimuli:,} stimuli, and there are {len(ids):,}.")
        if self.matches is not None and self.labels is None:
            raise JastrowError("The cross-RDM needs each stimulus's level. Give `labels` beside `matches`.")
        features = self._features(network, stimuli, name)
        rdms = np.array([distances(values, None, self.metric) for values in features.values()])
        table = xr.Dataset(
            {"rdm": (("depth", "stimulus", "other"), rdms), "layer": ("depth", np.array(list(features), object))},
            {"depth": range(len(features)), "stimulus": ids, "other": ids},
        )
        if self.matches is not None:
            covered, partners = paired(stimuli, self.matches)
            rows, theirs = np.isin(ids, covered["stimulus"]), self._features(network, partners, f"{name}, matches")
            levels = self.known(ids[rows], self.level)
            names = np.unique(levels[~np.isnan(levels)])
            share = (levels == names[:, None]) / (levels == names[:, None]).sum(1, keepdims=True)
            cross = [
                share @ distances(theirs[layer], features[layer][rows], self.metric) @ share.T for layer in features
            ]
            table["cross_rdm"] = xr.DataArray(cross, {"depth": table["depth"], "match_level": names, "level": names})
            firsts = [min(np.flatnonzero(levels == level).tolist(), key=lambda i: str(ids[rows][i])) for level in names]
            for key, source in {"example": covered, "example_match": partners}.items():
                table[key] = ("level", snapshots(network, source, firsts).values[firsts])
        return table

    def merge(self, tables: Sequence[xr.Dataset]) -> xr.Dataset:
        return super().merge([table.drop_vars(COMPARED, errors="ignore") for table in tables])

    def compare(self, table: xr.Dataset) -> xr.Dataset:
        import numpy as np
        from scipy.stats import rankdata

        from jastrow_probes.distances import distances

        first, second = np.triu_indices(table.sizes["stimulus"], 1)
        rdms = table["rdm"].sel(other=table["stimulus"].values).values
        ranks = rankdata(rdms[..., first, second].reshape(-1, len(first)), axis=1)
        similarity = (1 - distances(ranks, None, "correlation")).reshape(*rdms.shape[:2], *rdms.shape[:2])
        table = table.assign(similarity=(("observer", "depth", "other_observer", "other_depth"), similarity))
        return table.assign_coords(other_observer=table["observer"].values, other_depth=table["depth"].values)

    def _panels(self, result: xr.Dataset, name: str, axis: str, ticks: Any) -> Any:
        observers, depths = result["observer"].values[:MOST_SHOWN], result.sizes["depth"]
        figure, axes = jastrow.figure(len(observers) * depths, depths, (2.05, 1.85))
        for ax, (observer, depth) in zip(axes, ((o, d) for o in observers for d in range(depths)), strict=True):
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

    def _pairs(self, own: xr.Dataset) -> Any:
        from jastrow_probes.saliency import picture

        levels = own["level"].values[:8]
        images = [picture(own[key].sel(level=level)) for key in ("example", "example_match") for level in levels]
        figure, axes = jastrow.figure(len(images), len(levels), (1.3, 1.3 * images[0].height / images[0].width + 0.25))
        for ax, image, title in zip(
            axes, images, [f"{self.level} {level:g}" for level in levels] + ["match"] * len(levels), strict=True
        ):
            ax.imshow(image)
            ax.set_title(title)
            ax.set_axis_off()
        return figure

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        import pandas as pd

        if "cross_rdm" in result:
            caption = f"One stimulus of each {self.level} above its match, as {result['observer'].values[0]} saw them."
            yield jastrow.FigureBlock("pairs", self._pairs(result.isel(observer=0)), caption)
            caption = (
                f"Mean raw {self.metric} distance from the matches of each {self.level} (rows) to the stimuli of each "
                f"{self.level} "
                "(columns). A dark diagonal means that a stimulus lies nearest its own level's match, which anything "
                "that the "
                "two share, such as colour, can cause too."
            )
            yield jastrow.FigureBlock(
                "cross-rdm", self._panels(result, "cross_rdm", self.level, result["level"].values), caption
            )
        caption = (
            f"{self.metric.capitalize()} distance between all pairs of stimuli, in their design's order. Dark is alike."
        )
        yield jastrow.FigureBlock("rdm", self._panels(result, "rdm", "stimulus", []), caption)
        layers = result["layer"].to_series().fillna("")
        names, used = [f"{observer}, {layer}" for (observer, _), layer in layers.items()], (layers != "").to_numpy()
        square = pd.DataFrame(result["similarity"].values.reshape(len(names), -1), names, names).loc[used, used]
        if 1 < len(square) <= 40:
            side = 0.3 * len(square) + 0.05 * max(map(len, names)) + 0.6
            figure, (ax,) = jastrow.figure(1, size=(side + 1.2, side - 0.4))
            jastrow.heat(ax, square, "Spearman correlation")
            yield jastrow.FigureBlock("similarity", figure, "How alike the RDMs are, between layers and observers.")
        yield jastrow.TableBlock(
            "similarity", square.rename_axis("RDM").reset_index(), "Spearman correlations between RDMs."
        )

    def methods(self, result: xr.Dataset) -> str:
        pooled = (
            "unpooled activations"
            if self.pooling == "none"
            else f"activations averaged over a grid of at most {self.pooling}"
        )
        return f"RDMs hold the {self.metric} distances between {pooled}, and were compared by Spearman's correlation."
