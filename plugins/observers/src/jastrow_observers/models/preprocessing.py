"""Each library's own preprocessing, as a `Framing`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from jastrow import JastrowError
from jastrow_observers.runtime.framing import Framing

Transform = Callable[[Image.Image], Tensor]
"""From an image to a model's input, (channel, y, x)."""
TRIAL_SIZE = (256, 256)
BLACK, WHITE, TRIAL_COLOUR = (0, 0, 0), (255, 255, 255), (40, 120, 230)


def of_timm(module: Any) -> Framing:
    import timm

    data = timm.data.resolve_model_data_config(module)
    transform = timm.data.create_transform(**data, normalize=False)
    _, height, width = data["input_size"]

    def standard(image: Image.Image) -> np.ndarray:
        return np.asarray(transform(image).permute(1, 2, 0))

    fixed = bool(module.pretrained_cfg.get("fixed_input_size"))
    usual = Framing(height, data["crop_pct"], data["interpolation"], data["mean"], data["std"], fixed, standard)
    return replace(usual, width=width)


def of_torchvision(weights: Any, fixed: bool) -> Framing:
    steps = weights.transforms()
    size = steps.crop_size[0]
    framing = Framing(size, size / steps.resize_size[0], steps.interpolation.value, steps.mean, steps.std, fixed)
    return _through(steps, framing)


def of_transformers(processor: Any, fixed: bool, name: str) -> Framing:
    """Processors scale colours in several ways, and some reverse them, so that is measured on plain images."""

    def transform(image: Image.Image) -> Tensor:
        pixels = processor(image, return_tensors="pt").get("pixel_values")
        if not isinstance(pixels, Tensor) or pixels.ndim != 4 or pixels.shape[:2] != (1, 3):
            raise JastrowError(
                f"The processor of {name} gives patches, tiles or tokens in place of one RGB image. "
                "Choose a model that takes whole images."
            )
        return pixels[0]

    plain = [transform(Image.new("RGB", TRIAL_SIZE, colour)) for colour in (BLACK, WHITE, TRIAL_COLOUR)]
    _, height, width = plain[0].shape
    black, white, trial = (each[:, height // 2, width // 2].double().numpy() for each in plain)
    span = np.where(white == black, np.nan, white - black)
    colour = 255 * (trial - black) / span
    bgr = np.allclose(colour[::-1], TRIAL_COLOUR, atol=0.1)
    if not (bgr or np.allclose(colour, TRIAL_COLOUR, atol=0.1)):
        raise JastrowError(
            f"The processor of {name} does more to colours than to scale and shift them. Choose another model."
        )
    order = slice(None, None, -1 if bgr else 1)
    mean = _exact((-black / span)[order], getattr(processor, "image_mean", None))
    std = _exact((1 / span)[order], getattr(processor, "image_std", None))
    return _through(transform, Framing(height, 1, "bicubic", mean, std, fixed, width=width, bgr=bgr))


def _exact(measured: np.ndarray, stated: Any) -> tuple[float, ...]:
    """The stated values if they are the measured ones, since those have no rounding error."""
    agrees = stated is not None and np.allclose(measured, stated, atol=1e-5, rtol=0)
    return tuple(np.broadcast_to(stated if agrees else measured, 3).tolist())


def _through(transform: Transform, framing: Framing) -> Framing:
    """With `transform` as the standard one, less the scaling of colours, which a backbone applies."""
    mean, std = torch.tensor(framing.mean), torch.tensor(framing.std)

    def standard(image: Image.Image) -> np.ndarray:
        values = transform(image).permute(1, 2, 0)
        rgb = values.flip(-1) if framing.bgr else values
        return np.asarray(((rgb * std + mean) * 255).round().clamp(0, 255).byte())

    return replace(framing, standard=standard)
