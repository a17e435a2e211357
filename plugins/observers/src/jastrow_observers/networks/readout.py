"""A linear head on a frozen layer."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field

import jastrow
from jastrow import JastrowError, Many
from jastrow_observers.networks.learner import NetworkLearner, variable_of
from jastrow_observers.networks.weights import Source

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

    from jastrow_observers.networks.lesson import Lesson
    from jastrow_observers.networks.wrapper import TorchNetwork

Grid = Annotated[str, Field(pattern=r"^[1-9]\d*x[1-9]\d*$")]
MOST_EACH, MOST_IN_ALL, MOST_RANK = 2 * 10**8, 4 * 10**8, 6000
"""Limits on images times features, for one head and for all, and on the smaller of the two."""


@dataclass(frozen=True)
class Head:
    """One observer."""

    model: str
    layer: str
    pooling: str
    seed: int

    @property
    def group(self) -> str:
        return f"{self.model}:{self.layer}" + (f" {self.pooling}" if self.pooling != "1x1" else "")

    @property
    def name(self) -> str:
        return self.group + (f" seed {self.seed}" if self.seed else "")

    @property
    def tap(self) -> tuple[str, tuple[int, int]]:
        rows, columns = self.pooling.split("x")
        return self.layer, (int(rows), int(columns))


def _model_and_layer(model: Any) -> tuple[Any, str]:
    match = isinstance(model, str) and re.fullmatch(r"(.*[^:]{2})(?<!\.py):([\w.@]+)", model)
    return (match[1], match[2]) if match else (model, "")


class Readout(NetworkLearner):
    """A linear head on a frozen layer, trained on other stimuli. The model `pixels` reads the image itself.

    It answers with p = Phi(its reading's distance above the criterion / its held-out error).
    """

    name: ClassVar[str] = "readout"

    layer: Many[str] = ()
    """The layers to read, each one observer; `all` for the main stages. By default the deepest."""
    pooling: Many[Grid] = ("1x1",)
    """The grids, rows x columns, over which a layer is averaged. Each is one observer."""
    seed: Many[Annotated[int, Field(ge=0)]] = (0,)  # type: ignore[assignment]
    """The seeds of a random hold-out and of random weights. Each is one observer."""
    cross_validate: str | None = None
    """A factor, such as identity. Each stimulus is answered by a head that never saw its level of it."""

    def source(self, model: Any) -> Source:
        return super().source(_model_and_layer(model)[0])

    def split(self) -> Sequence[Self]:
        seeds = [[seed] for seed in self.seed] if self.weights == "random" else [self.seed]
        return [unit.replace(seed=seed) for unit in super().split() for seed in seeds]

    def _backbones(self) -> Iterator[tuple[TorchNetwork, list[Head]]]:
        for unit in self.split():
            ((name, model),) = unit.models()
            network, own = unit.wrap(unit.build(model, unit.seed[0])), _model_and_layer(model)[1]
            layers = [own] if own else network.stages if self.layer == ("all",) else self.layer or network.stages[-1:]
            yield network, [Head(name, *rest) for rest in product(layers, self.pooling, unit.seed)]

    def _features(
        self, network: TorchNetwork, heads: list[Head], stimuli: xr.Dataset, label: str
    ) -> dict[str, np.ndarray]:
        """(image, feature) for each head's group, from one pass."""
        taps, count = {head.group: head.tap for head in heads}, stimuli.sizes["stimulus"]

        def extract(framed: np.ndarray) -> dict[str, np.ndarray]:
            found = network.pooled(framed, list(taps.values()))
            sizes = [values[0].size for values in found.values()]
            if count * max(sizes) > MOST_EACH or count * sum(sizes) > MOST_IN_ALL or min(count, max(sizes)) > MOST_RANK:
                raise JastrowError(
                    f"{count:,} images with up to {max(sizes):,} features each are over a read-out's limit. "
                    "Use a coarser `pooling`, fewer layers or fewer images."
                )
            return {group: found[tap].reshape(len(framed), -1) for group, tap in taps.items()}

        return jastrow.map_batches(
            stimuli, extract, f"{heads[0].name}: {label}", size=self.batch, prepare=network.prepare
        )

    def _folds(self, lesson: Lesson) -> list[str]:
        return sorted(set(lesson.column(self.cross_validate).map(jastrow.canonical))) if self.cross_validate else []

    def train(self, stimuli: xr.Dataset, target: str) -> xr.Dataset:
        import numpy as np

        from jastrow_observers.networks.lesson import lesson_of
        from jastrow_observers.networks.ridge import Ridge, read

        lesson, tables = lesson_of(self, stimuli, target), []
        # Each seed's training sets: those of the folds if any, then the one for all other stimuli.
        if folds := self._folds(lesson):
            levels = lesson.column(str(self.cross_validate)).map(jastrow.canonical).to_numpy()
            sets = {seed: [*(levels != fold for fold in folds), np.ones(len(levels), bool)] for seed in self.seed}
        else:
            sets = {seed: [lesson.split(self.hold_out, seed) == "train"] for seed in self.seed}
        for network, heads in self._backbones():
            features = self._features(network, heads, lesson.stimuli, "training")
            for head in heads:
                x, weights, readings = features[head.group], [], np.full(len(lesson.targets), np.nan)
                for rows in sets[head.seed]:
                    lesson.require(rows)
                    if not np.ptp(x[rows], axis=0).any():
                        raise JastrowError(
                            f"{head.name} is the same for every training image. Choose another layer or pooling."
                        )
                    weights.append(Ridge(x[rows]).solve(lesson.targets[rows, None])[:, 0])
                    readings[~rows] = read(x[~rows], weights[-1])
                held, key = np.flatnonzero(~np.isnan(readings)), variable_of(head.name)
                table = lesson.summary(head.name, readings[held], held, features=x.shape[1])
                tables.append(table.assign({key: ((f"fold_{key}", f"feature_{key}"), np.array(weights))}))
        return self.stamp(jastrow.stack(tables))

    def observe(self, stimuli: xr.Dataset) -> xr.Dataset:
        import numpy as np
        from scipy.special import ndtr

        from jastrow_observers.networks.lesson import lesson_of

        trained, frames, used = self.learned(), [], {}
        fold = np.full(stimuli.sizes["stimulus"], -1)
        if folds := self._folds(lesson_of(self, self.training, self.target)):
            if self.cross_validate not in stimuli.coords:
                raise jastrow.unknown("factor of the stimuli", self.cross_validate, jastrow.factors(stimuli).columns)
            levels = map(jastrow.canonical, stimuli[self.cross_validate].values)
            fold = np.array([folds.index(level) if level in folds else -1 for level in levels])
        for network, heads in self._backbones():
            entries = {head.name: self.entry(trained, head.name) for head in heads}

            def answer(
                framed: np.ndarray, network: Any = network, heads: Any = heads, entries: Any = entries
            ) -> dict[str, Any]:
                found = network.pooled(framed, list({head.tap for head in heads}))
                return {h.name: _read(found[h.tap], entries[h.name]["weights"].T) for h in heads}

            readings = jastrow.map_batches(stimuli, answer, heads[0].name, size=self.batch, prepare=network.prepare)
            for head in heads:
                entry, reading = entries[head.name], readings[head.name][np.arange(len(fold)), fold]
                values = {
                    "p": ndtr(reading / entry["error"]),
                    "reading": reading + entry["criterion"],
                    "group": head.group,
                    "model": head.model,
                    "weights": "none"
                    if not network.parameters()
                    else "random"
                    if self.weights == "random"
                    else "trained",
                    "layer": head.layer,
                    "pooling": head.pooling,
                    "training_seed": head.seed,
                    "learned": bool(entry["learned"]),
                    "parameters": network.but(cut=head.layer).parameters() + entry["weights"].shape[1],
                }
                frames.append(self.trials(head.name, stimuli, values, head.seed))
                used[head.name] = network
        return self.finish(frames, used, stimuli)

    def networks(self) -> dict[str, TorchNetwork]:
        from jastrow_observers.networks.lesson import lesson_of

        trained, lesson, found = self.learned(), lesson_of(self, self.training, self.target), {}
        for backbone, heads in self._backbones():
            for head in heads:
                found[head.name] = _with_head(backbone, head, self.entry(trained, head.name))
                if not self.cross_validate:
                    rows = lesson.split(self.hold_out, head.seed) == "train"
                    refit = self._refitter(backbone, head, lesson.stimuli.isel(stimulus=rows))
                    found[head.name] = found[head.name].but(labels=lesson.targets[rows], refit=refit)
        return found

    def _refitter(self, network: TorchNetwork, head: Head, stimuli: xr.Dataset) -> Callable[..., Any]:
        from scipy.special import expit

        from jastrow_observers.networks.ridge import Ridge

        def refit(labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
            weights = Ridge(self._features(network, [head], stimuli, "features")[head.group]).solve(labels.T)
            return lambda images: expit(_read(network.pooled(network.prepare(images), [head.tap])[head.tap], weights))

        return refit

    def methods(self, result: xr.Dataset) -> str:
        trials = jastrow.trials(result)
        folds = f", each stimulus being answered by a head trained on the other levels of {self.cross_validate}"
        return (
            f"{self.introduce(result)} A ridge regression, its penalty chosen by leave-one-out error, read "
            f"{self.target} "
            f"from {', '.join(trials['layer'].unique())}, averaged over a grid of {' or '.join(self.pooling)}"
            f"{folds if self.cross_validate else ''}. Its p was the normal distribution function of the reading over "
            f"the held-out error. {self.answering()}"
        )


def _read(maps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    import numpy as np

    features = maps.reshape(len(maps), -1)
    if features.shape[1] != len(weights) - 1:
        raise JastrowError(
            "These stimuli give another number of features than the training stimuli. Use images of one size."
        )
    # einsum stays on this thread: BLAS threads would spin beside torch's and halve its speed.
    return np.asarray(np.einsum("if,fk->ik", features.astype(float), weights[:-1]) + weights[-1])


def _with_head(network: TorchNetwork, head: Head, entry: dict[str, Any]) -> TorchNetwork:
    import torch

    from jastrow_observers.networks.wrapper import pool

    weights = torch.from_numpy(entry["weights"][-1].copy())

    def scores(maps: torch.Tensor) -> torch.Tensor:
        reading = pool(maps, head.tap[1]).flatten(1).cpu().double() @ weights[:-1] + weights[-1]
        return torch.stack([-reading, reading], 1)

    return network.but(head=scores, cut=head.layer, link=lambda both: torch.special.ndtr(both[:, 1] / entry["error"]))
