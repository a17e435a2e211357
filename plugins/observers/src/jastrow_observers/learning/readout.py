"""A linear head on a frozen layer."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field

import jastrow
from jastrow import JastrowError, Many, kit
from jastrow_observers.learning.learner import NetworkLearner, variable_of
from jastrow_observers.models.sources import Source
from jastrow_observers.networks.observer import Columns, Pass

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

    from jastrow_observers.learning.lesson import Lesson
    from jastrow_observers.runtime.backbone import Backbone, Head
    from jastrow_observers.runtime.network import TorchNetwork

Grid = Annotated[str, Field(pattern=r"^[1-9]\d*x[1-9]\d*$")]
MOST_EACH, MOST_IN_ALL, MOST_RANK = 2 * 10**8, 4 * 10**8, 6000
"""Limits on images times features, for one head and for all, and on the smaller of the two."""


@dataclass(frozen=True)
class Reader:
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
        return self.layer, _grid(self.pooling)


def _grid(pooling: str) -> tuple[int, int]:
    rows, columns = pooling.split("x")
    return int(rows), int(columns)


Entries = dict[Reader, dict[str, Any]]
"""Each reader's row of the training table."""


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

    def factors_needed(self) -> list[str]:
        return [*super().factors_needed(), *filter(None, [self.cross_validate])]

    def factors_given(self) -> list[str]:
        return [*super().factors_given(), "model", "weights", "layer", "pooling", "training_seed"]

    def taps(self) -> list[kit.Tap]:
        named = {(): [kit.Tap.DEEPEST], ("all",): [kit.Tap.STAGES]}.get(self.layer, self.layer)
        own = [_model_and_layer(model)[1] for model in self.model]
        layers = [layer for each in own for layer in ([each] if each else named)]
        return [kit.Tap(layer, _grid(pooling)) for layer, pooling in product(layers, self.pooling)]

    def renamed(self, observer: str) -> str:
        ((model, _),) = self.models()
        return f"{model}:{observer.rpartition(':')[2]}"

    def _backbones(self) -> Iterator[tuple[Backbone, list[Reader]]]:
        for unit in self.split():
            ((name, model),) = unit.models()
            backbone = unit.backbone(unit.build(model, unit.seed[0]))
            layers = self._layers(model, backbone.stages)
            yield backbone, [Reader(name, *rest) for rest in product(layers, self.pooling, unit.seed)]

    def _layers(self, model: Any, stages: list[str]) -> Sequence[str]:
        if own := _model_and_layer(model)[1]:
            return [own]
        return stages if self.layer == ("all",) else self.layer or stages[-1:]

    def _features(
        self, backbone: Backbone, readers: list[Reader], stimuli: xr.Dataset, label: str
    ) -> dict[str, np.ndarray]:
        """(image, feature) for each reader's group, from one pass."""
        from jastrow_observers.runtime.batches import map_framed

        taps, count = {reader.group: reader.tap for reader in readers}, stimuli.sizes["stimulus"]

        def extract(framed: np.ndarray) -> dict[str, np.ndarray]:
            found = backbone.pooled(framed, list(taps.values()))
            sizes = [values[0].size for values in found.values()]
            if count * max(sizes) > MOST_EACH or count * sum(sizes) > MOST_IN_ALL or min(count, max(sizes)) > MOST_RANK:
                raise JastrowError(
                    f"{count:,} images with up to {max(sizes):,} features each are over a read-out's limit. "
                    "Use a coarser `pooling`, fewer layers or fewer images."
                )
            return {group: found[tap].reshape(len(framed), -1) for group, tap in taps.items()}

        return map_framed(backbone, stimuli, extract, f"{readers[0].name}: {label}", self.batch)

    def _folds(self, lesson: Lesson) -> list[str]:
        return sorted(set(lesson.column(self.cross_validate).map(kit.canonical))) if self.cross_validate else []

    def train(self, stimuli: xr.Dataset, target: str) -> xr.Dataset:
        import numpy as np

        from jastrow_observers.learning.ridge import Ridge, read

        lesson, tables = self.lesson(stimuli, target), []
        # Each seed's training sets: those of the folds if any, then the one for all other stimuli.
        if folds := self._folds(lesson):
            levels = lesson.column(str(self.cross_validate)).map(kit.canonical).to_numpy()
            sets = {seed: [*(levels != fold for fold in folds), np.ones(len(levels), bool)] for seed in self.seed}
        else:
            sets = {seed: [lesson.split(self.hold_out, seed) == "train"] for seed in self.seed}
        for backbone, readers in self._backbones():
            features = self._features(backbone, readers, lesson.stimuli, "training")
            for reader in readers:
                x, weights, readings = features[reader.group], [], np.full(len(lesson.targets), np.nan)
                for rows in sets[reader.seed]:
                    lesson.require(rows)
                    taught = x[rows]
                    if all(np.array_equal(row, taught[0]) for row in taught):
                        raise JastrowError(
                            f"{reader.name} is the same for every training image. Choose another layer or pooling."
                        )
                    weights.append(Ridge(taught).solve(lesson.targets[rows, None])[:, 0])
                    readings[~rows] = read(x[~rows], weights[-1])
                held, key = np.flatnonzero(~np.isnan(readings)), variable_of(reader.name)
                table = lesson.summary(reader.name, readings[held], held, features=x.shape[1])
                tables.append(table.assign({key: ((f"fold_{key}", f"feature_{key}"), np.array(weights))}))
        return self.stamp(kit.stack(tables))

    def _fold_of_each(self, stimuli: xr.Dataset, lesson: Lesson) -> list[int]:
        """Which of a reader's sets of weights answers each stimulus. The last was trained on all folds."""
        if not (folds := self._folds(lesson)):
            return [-1] * stimuli.sizes["stimulus"]
        if self.cross_validate not in stimuli.coords:
            raise kit.unknown("factor of the stimuli", self.cross_validate, jastrow.factors(stimuli).columns)
        levels = map(kit.canonical, stimuli[self.cross_validate].values)
        return [folds.index(level) if level in folds else -1 for level in levels]

    def passes(self, stimuli: xr.Dataset) -> Iterator[Pass]:
        trained, lesson = self.learned(), self.lesson(self.training, self.target)
        folds = self._fold_of_each(stimuli, lesson)
        for backbone, readers in self._backbones():
            entries = {reader: self.entry(trained, reader.name) for reader in readers}
            observers = partial(self._columns, backbone, entries, folds)
            yield Pass(readers[0].name, partial(_readings, backbone, entries), backbone, observers, lesson.words)

    def _columns(self, backbone: Backbone, entries: Entries, folds: list[int], readings: Columns) -> dict[str, Columns]:
        from scipy.special import ndtr

        kind = "random" if self.weights == "random" else "trained"
        found: dict[str, Columns] = {}
        for reader, entry in entries.items():
            reading = readings[reader.name][range(len(folds)), folds]
            found[reader.name] = {
                "p": ndtr(reading / entry["error"]),
                "reading": reading + entry["criterion"],
                "group": reader.group,
                "model": reader.model,
                "weights": kind if backbone.parameters() else "none",
                "layer": reader.layer,
                "pooling": reader.pooling,
                "training_seed": reader.seed,
                "learned": bool(entry["learned"]),
                "parameters": backbone.parameters(reader.layer) + entry["weights"].shape[1],
            }
        return found

    def networks(self) -> dict[str, TorchNetwork]:
        from jastrow_observers.runtime.network import TorchNetwork, TrainableNetwork

        trained, lesson, found = self.learned(), self.lesson(self.training, self.target), {}
        for backbone, readers in self._backbones():
            for reader in readers:
                head = _head(reader, self.entry(trained, reader.name))
                if self.cross_validate:
                    found[reader.name] = TorchNetwork(backbone, head=head)
                else:
                    rows = lesson.split(self.hold_out, reader.seed) == "train"
                    refit = partial(self._refit, backbone, reader, lesson.stimuli.isel(stimulus=rows))
                    found[reader.name] = TrainableNetwork(backbone, head, lesson.targets[rows], refit)
        return found

    def _refit(self, backbone: Backbone, reader: Reader, stimuli: xr.Dataset, labels: np.ndarray) -> Callable[..., Any]:
        from scipy.special import expit

        from jastrow_observers.learning.ridge import Ridge

        weights = Ridge(self._features(backbone, [reader], stimuli, "features")[reader.group]).solve(labels.T)
        return lambda images: expit(_read(backbone.pooled(backbone.framing(images), [reader.tap])[reader.tap], weights))

    def methods(self, result: xr.Dataset) -> str:
        trials = jastrow.trials(result)
        folds = f", each stimulus being answered by a head trained on the other levels of {self.cross_validate}"
        reading = f"reading's distance above {self.criterion:g}" if self.criterion and not self.positive else "reading"
        return (
            f"{self.introduce(result)} A ridge regression, its penalty chosen by leave-one-out error, read "
            f"{self.target} from {', '.join(trials['layer'].unique())}, averaged over a grid of "
            f"{' or '.join(self.pooling)}{folds if self.cross_validate else ''}. Its p was the normal distribution "
            f"function of the {reading} over the held-out error. {self.answering()}"
        )


def _readings(backbone: Backbone, entries: Entries, framed: np.ndarray) -> Columns:
    """(image, fold) for each reader."""
    found = backbone.pooled(framed, list({reader.tap for reader in entries}))
    return {reader.name: _read(found[reader.tap], entry["weights"].T) for reader, entry in entries.items()}


def _read(maps: np.ndarray, weights: np.ndarray) -> np.ndarray:
    import numpy as np

    features = maps.reshape(len(maps), -1)
    if features.shape[1] != len(weights) - 1:
        raise JastrowError(
            "These stimuli give another number of features than the training stimuli. Use images of one size."
        )
    # einsum stays on this thread: BLAS threads would spin beside torch's and halve its speed.
    return np.asarray(np.einsum("if,fk->ik", features.astype(float), weights[:-1]) + weights[-1])


def _head(reader: Reader, entry: dict[str, Any]) -> Head:
    import torch

    from jastrow_observers.runtime.backbone import Head, pool

    weights = torch.from_numpy(entry["weights"][-1].copy())

    def scores(maps: torch.Tensor) -> torch.Tensor:
        reading = pool(maps, reader.tap[1]).flatten(1).cpu().double() @ weights[:-1] + weights[-1]
        return torch.stack([-reading, reading], 1)

    return Head(scores, reader.layer, lambda both: torch.special.ndtr(both[:, 1] / entry["error"]), grid=reader.tap[1])
