"""The probabilities that a vision-language model gives to whole answers. Each image is read once for all prompts."""

import copy
import inspect
import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image, ImageOps
from torch import Tensor

from jastrow import JastrowError, kit
from jastrow_observers.models.sources import Source, require_whole
from jastrow_observers.worded import hub
from jastrow_observers.worded.questions import spellings

GREY = (128, 128, 128)
TOLERANCES = {"fp32": 0.01, "fp16": 0.3, "bf16": 1.0}
"""In log probability, between a pass that shares the image and a whole one."""
Tokens = tuple[int, ...]


class Chat:
    """`prompts` has each question with the words that it offers."""

    def __init__(
        self, source: Source, prompts: Sequence[tuple[str, Sequence[str]]], device: str, precision: str, tiles: bool
    ) -> None:
        self.name, self.tolerance = source.name, TOLERANCES[precision]
        self.processor = hub.load(transformers.AutoProcessor, source)
        if not getattr(self.processor, "chat_template", None):
            raise JastrowError(
                f"{source.name} has no chat template. Use a model tuned to instructions, or `zero-shot`."
            )
        if hasattr(self.processor.image_processor, "do_image_splitting"):
            self.processor.image_processor.do_image_splitting = tiles
        options = {"dtype": kit.torch_dtype(torch, precision), "output_loading_info": True}
        model, loaded = hub.load(transformers.AutoModelForImageTextToText, source, **options)
        require_whole(source, loaded["missing_keys"])
        self.model = model.to(kit.torch_device(torch, device)).eval()
        self.cache = "cache" if "cache" in inspect.signature(model.forward).parameters else "past_key_values"
        """What this model, in this version of transformers, calls what it has read so far."""
        self.texts = [self._in_template(question) for question, _ in prompts]
        self.answers = [[self._spelt(word) for word in words] for _, words in prompts]
        self.rests: list[list[int]] = []
        """What follows the part that all prompts share, which holds the image."""

    def _in_template(self, question: str) -> str:
        turn = {"role": "user", "content": [{"type": "image"}, {"type": "text", "text": question}]}
        return str(self.processor.apply_chat_template([turn], add_generation_prompt=True))

    def _spelt(self, word: str) -> list[Tokens]:
        encoded = self.processor.tokenizer(spellings(word), add_special_tokens=False).input_ids
        return sorted(set(map(tuple, encoded)))

    def _inputs(self, picture: Image.Image, text: str) -> Any:
        # A template that begins the text itself must not get a second such token.
        start = self.processor.tokenizer.bos_token
        options = {"add_special_tokens": False} if start and text.startswith(start) else {}
        inputs = self.processor(text=text, images=[picture], return_tensors="pt", **options)
        return inputs.to(self.model.device, self.model.dtype)

    @torch.inference_mode()
    def probabilities(self, image: np.ndarray) -> np.ndarray:
        """(prompt, answer), each summed over its spellings. All images must have one size."""
        side = max(image.shape[:2])
        # Processors squeeze or crop any other shape.
        picture = ImageOps.pad(Image.fromarray(image), (side, side), color=GREY)
        is_first = not self.rests
        if is_first:
            self.rests = self._rests(picture)
        inputs = self._inputs(picture, self.texts[0])
        length = inputs["input_ids"].shape[1]
        start = {
            key: values[:, : length - len(self.rests[0])] if values.shape == (1, length) else values
            for key, values in inputs.items()
        }
        cache = self.model(**start, use_cache=True, logits_to_keep=1)[self.cache]
        if is_first:
            self._require_same_as_whole(inputs, cache)
        found = np.array([self._offered(cache, *pair) for pair in zip(self.rests, self.answers, strict=True)])
        if not np.isfinite(found).all():
            raise JastrowError(f"The output of {self.name} is not finite. Use precision fp32.")
        return found

    def _rests(self, picture: Image.Image) -> list[list[int]]:
        whole = [self._inputs(picture, text)["input_ids"][0].tolist() for text in self.texts]
        shared = min(len(os.path.commonprefix(whole)), min(map(len, whole)) - 1)  # noqa: RUF071
        return [tokens[shared:] for tokens in whole]

    def _continued(self, cache: Any, rows: Sequence[Sequence[int]], keep: int) -> tuple[Tensor, Any]:
        """The log probabilities after the last `keep` tokens of each row, and the cache with the rows."""
        cache = copy.deepcopy(cache)
        cache.batch_repeat_interleave(len(rows))
        tokens = torch.tensor(rows, device=self.model.device)
        output = self.model(input_ids=tokens, use_cache=True, logits_to_keep=keep, **{self.cache: cache})
        return output.logits[:, -keep:].cpu().double().log_softmax(-1), output[self.cache]

    def _require_same_as_whole(self, inputs: Any, cache: Any) -> None:
        ours = self._continued(cache, self.rests[:1], 1)[0][0, 0]
        whole = self.model(**inputs, logits_to_keep=1).logits[0, -1].cpu().double().log_softmax(0)
        if (whole.exp() * (ours - whole).abs()).sum() > self.tolerance:
            raise JastrowError(
                f"{self.name} answers differently when it reads the image before the question. Use another model."
            )

    def _offered(self, cache: Any, rest: list[int], answers: list[list[Tokens]]) -> list[float]:
        first, cache = self._continued(cache, [rest], 1)
        spelt = sorted({tokens for own in answers for tokens in own})
        logs = {tokens: float(first[0, 0, tokens[0]]) for tokens in spelt}
        if longer := [tokens for tokens in spelt if len(tokens) > 1]:
            width = max(map(len, longer)) - 1
            # Filling comes after all that is read, and so changes nothing.
            rows = [(tokens[:-1] + tokens[-1:] * width)[:width] for tokens in longer]
            for tokens, following in zip(longer, self._continued(cache, rows, width)[0], strict=True):
                logs[tokens] += float(following[range(len(tokens) - 1), tokens[1:]].sum())
        alone = _without_longer({tokens: float(np.exp(log)) for tokens, log in logs.items()})
        return [sum(alone[tokens] for tokens in own) for own in answers]


def _without_longer(begun: dict[Tokens, float]) -> dict[Tokens, float]:
    """The probability of "bird" includes that of "bird house", which is taken off where that is an answer too."""
    alone: dict[Tokens, float] = {}
    for tokens in sorted(begun, key=len, reverse=True):
        longer = sum(value for other, value in alone.items() if other[: len(tokens)] == tokens)
        alone[tokens] = max(begun[tokens] - longer, 0)
    return alone
