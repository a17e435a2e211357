"""Models with a tower for images and one for text, such as CLIP and SigLIP."""

import copy
from types import MethodType
from typing import Any

from torch import Tensor, nn


def has_towers(model: nn.Module) -> bool:
    return hasattr(model, "get_image_features") and hasattr(model, "get_text_features")


def image_tower(model: nn.Module) -> nn.Module:
    """A module from pixels to their embedding, which shares the model's image weights and has none of its others."""
    tower = copy.copy(model)
    tower._modules = {name: part for name, part in model._modules.items() if not name.startswith("text")}
    tower._parameters = {}
    tower.forward = MethodType(_embed, tower)
    return tower


def _embed(tower: Any, pixels: Tensor) -> Tensor:
    embedding: Tensor = tower.get_image_features(pixel_values=pixels).pooler_output
    return embedding
