"""Representational dissimilarity matrices."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

import jastrow
from jastrow import Input, JastrowError, Many, Stimuli
from jastrow_probes.base import NetworkProbe, paired

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

MOST_VALUES = 4 * 10**8
COMPARED = ["similarity", "other_observer", "other_depth"]


class Rdm(NetworkProbe):
    """Distances between stimuli at each depth, compared between layers and observers, and a cross-RDM."""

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

    def factors_needed(self) -> list[str]:
        return [self.level] if self.matches is not None and self.labels is not None else []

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

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        from jastrow_probes.display.rdm_report import describe

        return describe(result, self.metric, self.level)

    def methods(self, result: xr.Dataset) -> str:
        pooled = (
            "unpooled activations"
            if self.pooling == "none"
            else f"activations averaged over a grid of at most {self.pooling}"
        )
        return f"RDMs hold the {self.metric} distances between {pooled}, and were compared by Spearman's correlation."
