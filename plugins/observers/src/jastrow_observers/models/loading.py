"""Builds a model from any source, with the framing that it was trained for."""

import copy
import pickle
import runpy
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from jastrow import JastrowError, kit
from jastrow_observers.models.cornet import cornet_s
from jastrow_observers.models.sources import Source, locate, timm_config, torchvision_weights
from jastrow_observers.models.towers import has_towers, image_tower
from jastrow_observers.runtime.framing import Framing
from jastrow_observers.runtime.resetting import randomise, seeded

USUAL = Framing(224, 0.875)


@dataclass
class Model:
    module: nn.Module
    framing: Framing
    tag: str
    """The full name of its weights."""
    layers: list[str] = field(default_factory=list)
    classifies: bool = True
    """False for a model that has no trained head."""
    untrained: Callable[[int], nn.Module] | None = None
    """From a seed, the module as its library initialises it."""
    whole: Any = None
    """Both towers, of a model that reads words too. `module` is then its image tower."""


def build(source: Source, weights: str, seed: int) -> Model:
    """`weights` is "pretrained", "random" or a checkpoint's path. Random ones are never a fallback."""
    with seeded(seed):
        model = _BUILDERS[source.library](source, weights == "pretrained")
        if weights == "random":
            randomise(model.module, source.library in ("module", "file"))
            model.tag = f"{source.name} with random weights from seed {seed}"
        elif weights != "pretrained":
            load_state(model.module, read_checkpoint(Path(weights)), Path(weights).name)
            model.tag, model.classifies = f"{source.name} from {Path(weights).name}", True
    return replace(model, untrained=lambda other: build(source, "random", other).module)


def _of_timm(module: Any, name: str) -> Model:
    import timm

    data = timm.data.resolve_model_data_config(module)
    fixed = bool(module.pretrained_cfg.get("fixed_input_size"))
    framing = Framing(data["input_size"][-1], data["crop_pct"], data["interpolation"], data["mean"], data["std"], fixed)
    stages = getattr(module, "feature_info", None)
    layers = [stage["module"] for stage in stages] if isinstance(stages, list) else []
    tag = ".".join(filter(None, [module.pretrained_cfg.get("architecture", name), module.pretrained_cfg.get("tag")]))
    return Model(module, framing, f"timm/{tag}", layers, module.num_classes > 0)


def _timm(source: Source, pretrained: bool) -> Model:
    import timm

    timm_config(source.spec)
    overlay = {"file": str(_weights_file(source)), "custom_load": False} if pretrained else None
    try:
        return _of_timm(timm.create_model(source.spec, pretrained, pretrained_cfg_overlay=overlay), source.name)
    except SafetensorError as error:
        raise JastrowError(f"The weights in {_weights_file(source)} are damaged ({error}). Delete that file.") from None


def _weights_file(source: Source) -> Path:
    return (locate(source) or [])[-1]


def _torchvision(source: Source, pretrained: bool) -> Model:
    from torchvision import models

    weights = torchvision_weights(source.spec)
    module, steps = models.get_model(source.spec), weights.transforms()
    if pretrained:
        load_state(module, read_checkpoint(_weights_file(source)), source.name)
    size, fixed = steps.crop_size[0], source.spec.startswith(("vit", "maxvit"))
    framing = Framing(size, size / steps.resize_size[0], steps.interpolation.value, steps.mean, steps.std, fixed)
    return Model(module, framing, f"torchvision/{weights}")


def _cornet(source: Source, pretrained: bool) -> Model:
    module = cornet_s()
    if pretrained:
        load_state(module, read_checkpoint(_weights_file(source)), source.name)
    return Model(module, USUAL, "cornet_s-1d3f7974", ["V1", "V2", "V4", "IT"])


def _transformers(source: Source, pretrained: bool) -> Model:
    import transformers
    from PIL import Image

    transformers.utils.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    folder = _weights_file(source).parent
    config = transformers.AutoConfig.from_pretrained(folder)
    classifies = any("Classification" in name for name in config.architectures or [])
    auto = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
    module = auto.from_config(config) if not pretrained else None
    if pretrained:
        module, loaded = auto.from_pretrained(folder, output_loading_info=True, dtype=torch.float32)
        if absent := [key for key in loaded["missing_keys"] if "pooler" not in key]:
            raise JastrowError(
                f"The checkpoint of {source.name} lacks {absent[0]}, which would be random. Use a whole one."
            )
    processor = transformers.AutoImageProcessor.from_pretrained(folder)

    def standard(image: Image.Image) -> np.ndarray:
        pixels = processor(image, do_rescale=False, do_normalize=False, return_tensors="pt")["pixel_values"][0]
        return np.asarray(pixels.permute(1, 2, 0).float().round().clamp(0, 255).byte())

    size = len(standard(Image.new("RGB", (256, 256))))
    mean, std = (processor.image_mean, processor.image_std) if processor.do_normalize else ([0] * 3, [1] * 3)
    fixed = hasattr(config, "num_attention_heads") or hasattr(config, "num_heads")
    framing = Framing(size, 1, "bicubic", tuple(mean), tuple(std), fixed, standard)
    local = Path(source.spec).is_absolute()
    assert module is not None
    tag = source.name if local else f"{source.name} at {folder.name[:12]}"
    if has_towers(module):
        return Model(image_tower(module), framing, tag, classifies=False, whole=module)
    return Model(module, framing, tag, [], classifies)


def _users(source: Source, pretrained: bool) -> Model:
    if source.library == "file":
        names = runpy.run_path(source.spec[0])
        if source.spec[1] not in names:
            raise kit.unknown(f"function in {source.spec[0]} called", source.spec[1], [n for n in names if n[0] != "_"])
        module = names[source.spec[1]]()
    else:
        module = copy.deepcopy(source.spec)
    if hasattr(module, "pretrained_cfg"):
        return replace(_of_timm(module, source.name), tag=f"the user's {source.name}")
    return Model(module, USUAL, f"the user's {source.name}")


_BUILDERS = {
    "timm": _timm,
    "torchvision": _torchvision,
    "cornet": _cornet,
    "transformers": _transformers,
    "file": _users,
    "module": _users,
    "own": lambda source, _: Model(source.spec(), Framing(), source.name),
}


def read_checkpoint(path: Path) -> dict[str, torch.Tensor]:
    """Tensors from safetensors or torch files. Pickled code is never run."""
    try:
        state = load_file(path) if path.suffix == ".safetensors" else torch.load(path, "cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, RuntimeError, EOFError, KeyError):
        raise JastrowError(
            f"{path} is damaged, or holds more than tensors. Save the model's state_dict() alone."
        ) from None
    for key in ("state_dict", "model_state_dict", "model"):
        state = state[key] if isinstance(state.get(key), dict) else state
    return {key.removeprefix("module."): value for key, value in state.items()}


def last_linear(module: nn.Module) -> tuple[str, nn.Linear] | None:
    """The model's final layer, if that is linear."""
    weighted = [(name, part) for name, part in module.named_modules() if list(part.parameters(recurse=False))]
    name, last = weighted[-1] if weighted else ("", None)
    return (name, last) if isinstance(last, nn.Linear) else None


def load_state(module: nn.Module, state: dict[str, torch.Tensor], what: str) -> None:
    """Load every tensor or refuse. The final layer takes the checkpoint's number of outputs."""
    if (found := last_linear(module)) and (weight := state.get(f"{found[0]}.weight")) is not None:
        module.set_submodule(found[0], nn.Linear(found[1].in_features, len(weight), found[1].bias is not None))
    try:
        module.load_state_dict(state)
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:200]
        raise JastrowError(
            f"{what} does not fit this architecture: {detail}... Name the model it was saved from."
        ) from None
