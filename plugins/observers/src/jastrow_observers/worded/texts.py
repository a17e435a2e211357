"""The prompts of a two-tower model, encoded once for all images."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor
from torch.nn.functional import normalize

from jastrow import JastrowError
from jastrow_observers.models.loading import Model
from jastrow_observers.models.sources import Source
from jastrow_observers.worded import hub


class Texts:
    """`prompts` is (wording, answer)."""

    def __init__(self, source: Source, built: Model, prompts: Sequence[Sequence[str]]) -> None:
        # Sorted, so that the order of the answers cannot change even the rounding.
        distinct, model = sorted({prompt for own in prompts for prompt in own}), built.whole.eval()
        self.places = torch.tensor([[distinct.index(prompt) for prompt in own] for own in prompts])
        tokens = _tokens(source, model, distinct)
        for own, places in zip(prompts, self.places, strict=True):
            if len(tokens["input_ids"][places].unique(dim=0)) < len(own):
                raise JastrowError(f"{source.name} cannot tell {list(own)} apart. Check the words, and its tokenizer.")
        side = built.framing.size or 224
        sample = torch.randn((1, 3, side, side), generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            own_pass = model(**tokens, pixel_values=sample)
            if not {"text_embeds", "logits_per_image"} <= set(own_pass):
                raise JastrowError(f"{source.name} gives no similarities of images and texts. Use a model like CLIP.")
            scale = model.logit_scale.exp() if hasattr(model, "logit_scale") else 1 / model.temperature
            self.embeddings = scale * normalize(own_pass.text_embeds.double(), dim=-1)
            gaps = self.logits(built.module(sample)) - own_pass.logits_per_image[:, self.places]
        # A bias, as SigLIP has, is the same for every answer.
        if gaps.max() - gaps.min() > 1e-3:
            raise JastrowError(f"The logits of {source.name} are no scaled cosines. Use a model like CLIP or SigLIP.")

    def logits(self, images: Tensor) -> Tensor:
        """(image, wording, answer), from the images' embeddings."""
        return (normalize(images.cpu().double(), dim=-1) @ self.embeddings.T)[:, self.places]

    def mean_logits(self, images: Tensor) -> Tensor:
        return self.logits(images).mean(1)


def _tokens(source: Source, model: Any, prompts: list[str]) -> Any:
    tokenizer = hub.load(transformers.AutoTokenizer, source)
    length = min(tokenizer.model_max_length, model.config.text_config.max_position_embeddings)
    for prompt in prompts:
        if (count := len(tokenizer(prompt).input_ids)) > length:
            raise JastrowError(f"{prompt[:40]!r}... has {count} tokens, and {source.name} reads {length}. Shorten it.")
    # SigLIP reads its last position, so with less padding its answers are near chance, and no error says so.
    return tokenizer(prompts, padding="max_length", max_length=length, return_tensors="pt")
