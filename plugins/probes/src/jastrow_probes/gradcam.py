"""Where in an image a network's answer comes from."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

import jastrow
from jastrow import Input, JastrowError, Stimuli
from jastrow_probes.base import NetworkProbe, paired

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr


class GradCam(NetworkProbe):
    """Grad-CAM maps for any CNN or vision transformer, by class and by pattern."""

    name: ClassVar[str] = "gradcam"

    layer: str | None = None
    """By default a CNN's last map, a transformer's last block's first norm, or the layer that a head reads."""
    target: Literal["own", "negative", "positive"] = "own"
    """The answer to explain. `own` is each image's likelier one."""
    without: Input[Stimuli] | None = None
    """The same stimuli without some feature, paired by `match`. Adds the share of each map that lies on the feature,
    and that of the partner's map on the same place."""
    patterns: int = Field(default=4, ge=1, le=12)
    """The most clusters of maps. Only stable ones are given."""

    def examine(self, name: str, network: jastrow.Network, stimuli: xr.Dataset) -> xr.Dataset:
        import xarray as xr

        from jastrow_probes import saliency
        from jastrow_probes.patterns import patterns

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
                found["share_on_feature"] = saliency.share(found["map"], cover)
                # The same answer is explained, so that only the feature differs.
                same = saliency.grad_cam(network, without, layer, found["target"])
                found["share_without"] = saliency.share(same["map"], cover)
                found["feature_area"] = cover.mean((1, 2))
            return found

        found = jastrow.map_batches(stimuli, explain, name, size=self.batch, beside=beside)
        maps, answers = found.pop("map"), found.pop("answer")
        found["label"] = answers.astype(float) if self.labels is None else self.known(ids)
        found["pattern"], stability = patterns(maps, ids, self.patterns)
        sets = [
            (found["label"] == label) & (found["pattern"] == pattern)
            for label in (0, 1)
            for pattern in set(found["pattern"])
        ]
        examples = [saliency.typical(maps, members, ids) for members in sets if members.any()]
        table = xr.Dataset({key: ("stimulus", values) for key, values in found.items()})
        return table.assign(
            map=saliency.as_table(maps, ids),
            seen=saliency.snapshots(network, stimuli, examples),
            layer=layer,
            stability=stability,
        )

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        from jastrow_probes.display.gradcam_report import describe

        return describe(result, self.class_names(), self.labels is not None)

    def methods(self, result: xr.Dataset) -> str:
        layers = ", ".join(dict.fromkeys(result["layer"].values))
        answer = "each image's likelier" if self.target == "own" else f"the {self.target}"
        clustered = (
            f" Their shapes were sorted into up to {self.patterns} clusters by k-means, where the prediction strength "
            "reached 0.8 (Tibshirani and Walther, 2005)."
        )
        return f"Grad-CAM maps of {answer} answer were taken at {layers}, and kept unscaled." + (
            clustered if self.patterns > 1 else ""
        )
