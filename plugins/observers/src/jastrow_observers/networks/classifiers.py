"""Observers that are used as they were trained: their class scores are merged into two categories."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field

import jastrow
from jastrow import JastrowError, Labels
from jastrow_observers.networks.by_name import ModelObserver
from jastrow_observers.networks.observer import Columns, Pass

if TYPE_CHECKING:
    import xarray as xr
    from torch import Tensor

    from jastrow_observers.runtime.backbone import Backbone
    from jastrow_observers.runtime.network import TorchNetwork


def _logits(ending: str, output: Tensor) -> Tensor:
    """`ending` is the model's last operation. One that ends in a softmax or a sigmoid must not get a second."""
    import torch

    output = output.reshape(len(output), -1)
    if output.shape[1] == 1:
        logit = output.logit(1e-7) if ending == "Sigmoid" else output
        return torch.cat([-logit / 2, logit / 2], 1)
    return output.clamp(min=1e-30).log() if ending in ("Softmax", "Sigmoid") else output


def _listed(classes: list[int]) -> str:
    is_range = len(classes) > 2 and classes == list(range(classes[0], classes[-1] + 1))
    return f"{classes[0]}-{classes[-1]}" if is_range else ", ".join(map(str, classes))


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

    def accept(self, name: str, backbone: Backbone, outputs: int) -> None:
        largest = max(max(category) for category in self.categories())
        if largest >= max(outputs, 2):
            raise JastrowError(f"{name} has {outputs} outputs, so no class {largest}. Classes count from 0.")
        if outputs > 2 and not {"negative", "positive"} <= self.model_fields_set:
            raise JastrowError(f"{name} has {outputs} outputs. Say which are `negative` and which `positive`.")

    def _backbones(self) -> Iterator[tuple[str, Backbone, Callable[[Tensor], Tensor]]]:
        """Each observer's name and backbone, and what turns its output into all classes' logits."""
        for name, model in self.models():
            built = self.build(model, self.seed)
            backbone = self.backbone(built)
            sample = backbone.anatomy.expected
            if not built.classifies or sample[0].squeeze().ndim > 1:
                raise JastrowError(f"{name} has no classifier head. Use `readout` to train one on it.")
            self.accept(name, backbone, sample.numel())
            ending = backbone.anatomy.last_operation() if self.source(model).is_users else ""
            yield name, backbone, partial(_logits, ending)

    def _merged(self, categories: tuple[list[int], list[int]], logits: Tensor) -> Tensor:
        import torch

        sizes = [math.log(len(category)) if self.merge == "mean" else 0 for category in categories]
        return torch.stack([logits[:, c].logsumexp(1) - size for c, size in zip(categories, sizes, strict=True)], 1)

    def networks(self) -> dict[str, TorchNetwork]:
        from jastrow_observers.runtime.backbone import Head
        from jastrow_observers.runtime.network import TorchNetwork

        categories = self.categories()

        def scores(logits: Callable[[Tensor], Tensor], output: Tensor) -> Tensor:
            return self._merged(categories, logits(output))

        return {
            name: TorchNetwork(backbone, head=Head(partial(scores, logits)))
            for name, backbone, logits in self._backbones()
        }

    def passes(self, stimuli: xr.Dataset) -> Iterator[Pass]:
        import numpy as np

        from jastrow_observers.runtime.backbone import Head

        categories = self.categories()

        def look(backbone: Backbone, head: Head, parameters: int, framed: np.ndarray) -> Columns:
            logits = backbone.scores(framed, head)
            return {
                "p": self._merged(categories, logits).softmax(1)[:, 1].numpy(),
                "mass": logits.softmax(1)[:, categories[0] + categories[1]].sum(1).numpy(),
                "parameters": np.full(len(framed), parameters),
            }

        for name, backbone, logits in self._backbones():
            yield Pass(
                name, partial(look, backbone, Head(logits), backbone.parameters()), backbone, words=self._words()
            )

    def _words(self) -> tuple[str, str] | None:
        """The categories have words where each was given as one class's name."""
        match self.negative, self.positive:
            case [str(negative)], [str(positive)]:
                return negative, positive
        return None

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
        negative, positive = map(_listed, self.categories())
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
        from jastrow_observers.models.categories import indices

        return indices(labels)

    def accept(self, name: str, backbone: Backbone, outputs: int) -> None:
        first = getattr(getattr(backbone.module, "config", None), "id2label", {}).get(0, "tench")
        if outputs != 1000 or not first.startswith(("tench", "n01440764", "LABEL_0")):
            raise JastrowError(
                f"The head of {name} is not ImageNet-1k's: it has {outputs} outputs, in its own order. "
                "Choose ImageNet-1k weights, or use `classifier` or `readout`."
            )
