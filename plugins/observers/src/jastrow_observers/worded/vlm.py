"""A vision-language model, asked the question that people were asked."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

from pydantic import Field, model_validator

import jastrow
from jastrow import Many, PathOrName, kit
from jastrow_observers.models import sources
from jastrow_observers.models.fingerprint import fingerprint
from jastrow_observers.networks.observer import Columns, Pass
from jastrow_observers.networks.sentences import answering, introduce
from jastrow_observers.worded import questions
from jastrow_observers.worded.asking import Worded

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

    from jastrow_observers.worded.chat import Chat


class Vlm(Worded):
    """A local vision-language model. Its p comes from the whole answers' probabilities, in every order of them."""

    name: ClassVar[str] = "vlm"
    needs: ClassVar[dict[str, str]] = dict.fromkeys(("torch", "transformers"), sources.INSTALL)

    model: Many[PathOrName] = Field(min_length=1)
    """A hub id or a folder of transformers, for a model that takes instructions. Each is one observer."""
    question: Many[str] = Field(min_length=1)
    """With a {} for each answer, or one for a list of them all. Each question is one wording."""
    label: Many[str] = ()
    """The observers' names, one for each model. By default the models' own."""
    tiles: bool = False
    """Let a model that can, such as SmolVLM, also cut each image into enlarged tiles. That is many times slower."""
    batch: int = Field(default=1, ge=1)
    """Images between checkpoints."""
    device: kit.Device = "auto"
    precision: kit.Precision = "fp32"

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.label and len(self.label) != len(self.model):
            raise ValueError("give either no `label` or one for each `model`")
        for question in self.question:
            if question.count("{}") not in (1, len(self.categories) or 2):
                raise ValueError(f"the question {question!r} needs a {{}} for each answer, or one for a list of them")
        return self

    def phrasings(self) -> tuple[str, ...]:
        return self.question

    def split(self) -> Sequence[Self]:
        return [self.replace(model=[model], label=self.label[i : i + 1]) for i, model in enumerate(self.model)]

    def _sources(self) -> list[sources.Source]:
        found = [sources.source_of(model, {}) for model in self.model]
        for source in found:
            sources.require_transformers(source, source.name)
        return found

    def preflight(self) -> None:
        super().preflight()
        self._sources()

    def fingerprint(self) -> Any:
        return [fingerprint(source, "pretrained") for source in self._sources()]

    def downloads(self) -> list[str]:
        absent = [source for source in self._sources() if sources.locate(source, fetch=False) is None]
        return [f"the weights of {source.name} (transformers)" for source in absent]

    def _prompts(self) -> list[tuple[str, list[str]]]:
        """Each wording in each order. The words are sorted, so that their coding changes nothing."""
        return [
            (questions.filled(question, order), sorted(words))
            for question, words in self.wordings().values()
            for order in questions.orders(words)
        ]

    def passes(self, stimuli: xr.Dataset) -> Iterator[Pass]:
        from jastrow_observers.worded import hub
        from jastrow_observers.worded.chat import Chat

        height, width = stimuli["image"].shape[1:3]
        framing = "through the model's own processor" + ("" if height == width else ", padded with grey to a square")
        for i, source in enumerate(self._sources()):
            chat = Chat(source, self._prompts(), self.device, self.precision, self.tiles)
            revision = hub.revision(source)
            tag = f"{source.name} at {revision[:12]}" if revision else source.name
            yield Pass(
                self.label[i] if self.label else source.name,
                partial(self._look, chat),
                constants={"parameters": chat.model.num_parameters()},
                described={"weights": tag, "framing": framing, "device": chat.model.device.type},
                **self.naming(),
            )

    def _look(self, chat: Chat, images: np.ndarray) -> Columns:
        import numpy as np

        sets = [words for _, words in self.wordings().values()]
        found = np.array([chat.probabilities(image) for image in images])
        # (image, wording, order, answer), with the answers sorted.
        found = found.reshape(len(images), len(sets), -1, found.shape[-1])
        shares = found / found.sum(-1, keepdims=True)
        means, effects = [], []
        for words, own in zip(sets, shares.swapaxes(0, 1), strict=True):
            place, orders = sorted(words).index, questions.orders(words)
            first, last = (own[:, range(len(orders)), [place(order[end]) for order in orders]] for end in (0, -1))
            means.append(own.mean(1)[:, list(map(place, words))])
            effects.append((first - last).mean(1))
        more = {"mass": found.sum(-1).mean(-1), "order_effect": np.stack(effects, 1)}
        return {**self.answered(np.stack(means, 1)), **more}

    def methods(self, result: xr.Dataset) -> str:
        orders = "rotation" if len(self.categories) > questions.MOST_PERMUTED else "order"
        mass, effect = (jastrow.trials(result)[name].mean() for name in ("mass", "order_effect"))
        return (
            f"{introduce(result, self.precision)} We asked {self.asked()}, in every {orders} of the answers. An "
            "answer's probability was that of its whole text, summed over spellings with and without a capital and a "
            f"space, normalised over the answers and averaged over the {orders}s. On average the answers held "
            f"{mass:.2f} of the probability, and being named first rather than last changed an answer's by "
            f"{effect:+.2f}. {answering(self.choose, self.repeats)}"
        )
