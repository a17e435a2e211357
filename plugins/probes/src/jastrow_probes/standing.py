"""Where each layer's score stands among its baselines, as a table."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr

from jastrow import kit

LOWER, UPPER, DESIGN, PIXELS = "lower ceiling", "upper ceiling", "the design", "raw pixels"
UNTRAINED, BEST = "the untrained network", "the best layer"
BASELINES = [LOWER, UPPER, DESIGN, PIXELS]
RIVALS = [BEST, UNTRAINED, PIXELS, DESIGN, LOWER]
Scores = Sequence[kit.Score]


def with_intervals(name: str, dim: str, scores: Sequence[kit.Score | None], confidence: float) -> xr.Dataset:
    rows = [(score.value, *score.interval(confidence)) if score else (np.nan,) * 3 for score in scores]
    names = (name, f"{name}_low", f"{name}_high")
    return xr.Dataset({key: (dim, column) for key, column in zip(names, np.transpose(rows), strict=True)})


def table(layers: Scores, draws: Sequence[Scores], baselines: Mapping[str, kit.Score], confidence: float) -> xr.Dataset:
    """`draws` has the same layers' scores for each untrained network."""
    untrained: Sequence[kit.Score | None]
    untrained = [kit.Score.of_one_more(same) for same in zip(*draws, strict=True)] or [None] * len(layers)
    best = layers[int(np.argmax(np.nan_to_num([score.value for score in layers], nan=-2)))]
    p = []
    for score, twin in zip(layers, untrained, strict=True):
        rivals = {**baselines, BEST: best, UNTRAINED: twin}
        p.append([(score - rival).p() if (rival := rivals.get(name)) else np.nan for name in RIVALS])
    parts = [
        with_intervals("score", "depth", layers, confidence),
        with_intervals("untrained_score", "depth", untrained, confidence),
        with_intervals("baseline_score", "baseline", [baselines.get(name) for name in BASELINES], confidence),
    ]
    tests = {
        "uncorrected_p": (("depth", "against"), p),
        "uncorrected_p_chance": ("depth", [score.p() for score in layers]),
    }
    return xr.merge(parts).assign(tests).assign_coords(baseline=BASELINES, against=RIVALS)


def corrected(table: xr.Dataset) -> xr.Dataset:
    """With Holm's correction over all layers of all networks, for each kind of test."""

    def holm(p: xr.DataArray) -> xr.DataArray:
        searched = [["observer", "depth"]]
        return xr.apply_ufunc(_holm, p, input_core_dims=searched, output_core_dims=searched, vectorize=True)

    p = table["uncorrected_p"]
    # Any layer could have come out best, so that test is one of all pairs of a network's layers.
    pairs = (table["score"].count("depth") / 2).clip(1)
    searched = p.where(p["against"] != BEST, (p * pairs).clip(max=1))
    chance = table["uncorrected_p_chance"]
    return table.assign(p=holm(searched).transpose(*p.dims), p_chance=holm(chance).transpose(*chance.dims))


def _holm(p: np.ndarray) -> np.ndarray:
    return kit.holm(p.ravel()).reshape(p.shape)
