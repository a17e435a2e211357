"""Observers that are used as they were trained: their class scores are merged into two categories."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

import jastrow
from jastrow import JastrowError, Labels
from jastrow_observers.networks.observer import ModelObserver

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr
    from torch import Tensor

    from jastrow_observers.networks.wrapper import TorchNetwork


class Classifier(ModelObserver):
    """Your own trained network, with any head: one logit, or a score for each class."""

    name: ClassVar[str] = "classifier"

    negative: Labels = (0,)
    """The outputs that mean response 0."""
    positive: Labels = (1,)
    """The outputs that mean response 1."""
    merge: Literal["mean", "sum"] = "mean"
    """How a category's class probabilities are merged. A sum favours the category with more classes."""

    def classes(self, labels: tuple[int | str, ...]) -> list[int]:
        for label in labels:
            if isinstance(label, str):
                raise JastrowError(f"A classifier's outputs have no names, so give a number in place of {label!r}.")
        return list(map(int, labels))

    def categories(self) -> tuple[list[int], list[int]]:
        negative, positive = self.classes(self.negative), self.classes(self.positive)
        if not (negative and positive):
            raise JastrowError("`negative` and `positive` each need at least one class.")
        if both := sorted(set(negative) & set(positive)):
            raise JastrowError(
                f"The categories overlap: class {both[0]} is in `negative` and `positive`. Remove it from one."
            )
        return negative, positive

    def preflight(self) -> None:
        super().preflight()
        self.categories()

    def accept(self, name: str, network: TorchNetwork, outputs: int) -> None:
        largest = max(max(category) for category in self.categories())
        if largest >= max(outputs, 2):
            raise JastrowError(f"{name} has {outputs} outputs, so no class {largest}. Classes count from 0.")
        if outputs > 2 and not {"negative", "positive"} <= self.model_fields_set:
            raise JastrowError(f"{name} has {outputs} outputs. Say which are `negative` and which `positive`.")

    def _networks(self) -> Iterator[tuple[str, TorchNetwork, TorchNetwork]]:
        """Each observer's name, its network with all classes' logits, and with the two categories' scores."""
        import torch

        categories = self.categories()

        def logits(output: Tensor) -> Tensor:
            output = output.reshape(len(output), -1)
            return torch.cat([-output / 2, output / 2], 1) if output.shape[1] == 1 else output

        def log_probabilities(output: Tensor) -> Tensor:
            return logits(output).clamp(min=1e-30).log()

        for name, model in self.models():
            built = self.build(model, self.seed)
            network = self.wrap(built)
            sample = network.anatomy.expected
            if not built.classifies or sample[0].squeeze().ndim > 1:
                raise JastrowError(f"{name} has no classifier head. Use `readout` to train one on it.")
            self.accept(name, network, sample.numel())
            # A user's model that ends in a softmax or a sigmoid would otherwise get a second one.
            ending = network.anatomy.last_operation() if self.source(model).library in ("module", "file", "own") else ""
            if ending == "Sigmoid" and sample.numel() == 1:
                every = network.but(head=lambda output: logits(output.logit(1e-7)))
            else:
                every = network.but(head=log_probabilities if ending in ("Softmax", "Sigmoid") else logits)
            yield (
                name,
                every,
                network.but(head=lambda output, every=every: self._merged(every.head(output), categories)),
            )

    def _merged(self, logits: Tensor, categories: tuple[list[int], list[int]]) -> Tensor:
        import torch

        sizes = [math.log(len(category)) if self.merge == "mean" else 0 for category in categories]
        return torch.stack([logits[:, c].logsumexp(1) - size for c, size in zip(categories, sizes, strict=True)], 1)

    def networks(self) -> dict[str, TorchNetwork]:
        return {name: network for name, _, network in self._networks()}

    def observe(self, stimuli: xr.Dataset) -> xr.Dataset:
        import torch

        frames, used, categories = [], {}, self.categories()
        for name, network, _ in self._networks():

            def answer(framed: np.ndarray, network: TorchNetwork = network) -> dict[str, np.ndarray]:
                logits: torch.Tensor = network.scores(framed)
                return {
                    "p": self._merged(logits, categories).softmax(1)[:, 1].numpy(),
                    "mass": logits.softmax(1)[:, categories[0] + categories[1]].sum(1).numpy(),
                }

            values = jastrow.map_batches(stimuli, answer, name, size=self.batch, prepare=network.prepare)
            frames.append(self.trials(name, stimuli, {**values, "parameters": network.parameters()}))
            used[name] = network
        return self.finish(frames, used, stimuli)

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        by = jastrow.trials(result).groupby("observer", sort=False)
        table = by.agg(
            images=("stimulus", "nunique"),
            lowest_p=("p", "min"),
            highest_p=("p", "max"),
            median_mass=("mass", "median"),
        )
        caption = (
            "Each network's range of p, and the median probability that it put on the two categories together. "
            "Where that mass is tiny the network saw neither, and its p says little."
        )
        yield jastrow.TableBlock("mass", table.reset_index(), caption)

    def methods(self, result: xr.Dataset) -> str:
        negative, positive = (
            f"{c[0]}-{c[-1]}" if len(c) > 2 and c == list(range(c[0], c[-1] + 1)) else ", ".join(map(str, c))
            for c in self.categories()
        )
        return (
            f"{self.introduce(result)} The probability of the positive answer was the {self.merge} softmax probability "
            f"of classes {positive}, over that plus the {self.merge} of classes {negative}. {self.answering()}"
        )


class ImageNet(Classifier):
    """Pretrained ImageNet-1k classifiers, choosing between two sets of classes."""

    name: ClassVar[str] = "imagenet"

    negative: Labels = Field()
    """The classes that mean response 0: numbers, ranges such as 151-268, WordNet ids or whole names."""
    positive: Labels = Field()
    """The classes that mean response 1."""

    def classes(self, labels: tuple[int | str, ...]) -> list[int]:
        from jastrow_observers.networks.categories import indices

        return indices(labels)

    def accept(self, name: str, network: TorchNetwork, outputs: int) -> None:
        first = getattr(getattr(network.module, "config", None), "id2label", {}).get(0, "tench")
        if outputs != 1000 or not first.startswith(("tench", "n01440764", "LABEL_0")):
            raise JastrowError(
                f"The head of {name} is not ImageNet-1k's: it has {outputs} outputs, in its own order. "
                "Choose ImageNet-1k weights, or use `classifier` or `readout`."
            )
