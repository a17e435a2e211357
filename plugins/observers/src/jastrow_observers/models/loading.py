"""Builds a model from any source, with the framing that it was trained for."""

import copy
import pickle
import runpy
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from jastrow import JastrowError, kit
from jastrow_observers.models import preprocessing
from jastrow_observers.models.cornet import cornet_s
from jastrow_observers.models.sources import (
    RESCALING,
    TIMM_HUB,
    Source,
    locate,
    require_whole,
    timm_config,
    torchvision_weights,
)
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
    if source.library == "torchvision" and source.spec in RESCALING and weights not in ("pretrained", "random"):
        raise JastrowError(
            f"A checkpoint does not say whether {source.name} was trained with `transform_input`, which changes its "
            "input. Build and load the model in a function, and give that as `model`: FILE.py:FUNCTION."
        )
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
    stages = getattr(module, "feature_info", None)
    layers = [stage["module"] for stage in stages] if isinstance(stages, list) else []
    tag = ".".join(filter(None, [module.pretrained_cfg.get("architecture", name), module.pretrained_cfg.get("tag")]))
    return Model(module, preprocessing.of_timm(module), f"timm/{tag}", layers, module.num_classes > 0)


def _timm(source: Source, pretrained: bool) -> Model:
    import timm

    is_from_hub = source.spec.startswith(TIMM_HUB)
    config = None if is_from_hub else timm_config(source.spec)
    overlay = None
    if pretrained:
        file = _weights_file(source)
        # timm finds a file that came by URL itself, and knows its format.
        if is_from_hub or (config and config.hf_hub_id):
            overlay = {"file": str(file), "custom_load": False, "source": None}
    with _loading(source):
        module = timm.create_model(source.spec, pretrained, pretrained_cfg_overlay=overlay)
    model = _of_timm(module, source.name)
    return replace(model, tag=source.spec.removeprefix(TIMM_HUB)) if is_from_hub else model


@contextmanager
def _loading(source: Source) -> Iterator[None]:
    """Gives a library's own reason for failing to build a model."""
    try:
        yield
    except (JastrowError, MemoryError):
        raise
    except (SafetensorError, pickle.UnpicklingError, EOFError) as error:
        file = _weights_file(source)
        raise JastrowError(f"The weights in {file} are damaged ({error}). Delete them, or restore them.") from None
    except Exception as error:
        reason = " ".join(str(error).split())[:300]
        raise JastrowError(
            f"{source.library} cannot load {source.name} ({type(error).__name__}: {reason}). "
            "Check that it is an image model, and that its files are whole."
        ) from None


def _weights_file(source: Source) -> Path:
    return (locate(source) or [])[-1]


def _torchvision(source: Source, pretrained: bool) -> Model:
    from torchvision import models

    weights = torchvision_weights(source.spec)
    is_vit = source.spec.startswith("vit")
    framing = preprocessing.of_torchvision(weights, fixed=is_vit or source.spec.startswith("maxvit"))
    options: dict[str, Any] = {}
    if pretrained:
        locate(source)
        options["weights"] = weights
    elif is_vit:
        options["image_size"] = framing.size
    elif source.spec in RESCALING:
        # Their default, which they warn of unless it is stated.
        options["init_weights"] = True
    with _loading(source):
        return Model(models.get_model(source.spec, **options), framing, f"torchvision/{weights}")


def _cornet(source: Source, pretrained: bool) -> Model:
    module = cornet_s()
    if pretrained:
        load_state(module, read_checkpoint(_weights_file(source)), source.name)
    return Model(module, USUAL, "cornet_s-1d3f7974", ["V1", "V2", "V4", "IT"])


def _transformers(source: Source, pretrained: bool) -> Model:
    import transformers

    transformers.utils.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    folder = _weights_file(source).parent
    with _loading(source):
        config = transformers.AutoConfig.from_pretrained(folder)
        processor = transformers.AutoImageProcessor.from_pretrained(folder)
        vision = getattr(config, "vision_config", config)
        fixed = hasattr(vision, "num_attention_heads") or hasattr(vision, "num_heads")
        framing = preprocessing.of_transformers(processor, fixed, source.name)
        classifies = any("Classification" in name for name in config.architectures or [])
        auto = transformers.AutoModelForImageClassification if classifies else transformers.AutoModel
        if pretrained:
            module, loaded = auto.from_pretrained(folder, output_loading_info=True, dtype=torch.float32)
        else:
            module, loaded = auto.from_config(config, dtype=torch.float32), {"missing_keys": []}
    require_whole(source, (key for key in loaded["missing_keys"] if "pooler" not in key))
    local = Path(source.spec).is_absolute()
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


def restore(module: nn.Module, state: dict[str, torch.Tensor]) -> None:
    """Load bare tensors. MNASNet refuses them unless they come with its version, which safetensors does not keep."""
    versioned: Any = OrderedDict(state)
    # Old checkpoints' batch norms lack a counter, which torch excuses only where there is no version.
    parts = {name: part for name, part in module.named_modules() if not hasattr(part, "num_batches_tracked")}
    versioned._metadata = {name: {"version": part._version} for name, part in parts.items()}
    module.load_state_dict(versioned)


def load_state(module: nn.Module, state: dict[str, torch.Tensor], what: str) -> None:
    """Load every tensor or refuse. The final layer takes the checkpoint's number of outputs."""
    if (found := last_linear(module)) and (weight := state.get(f"{found[0]}.weight")) is not None:
        module.set_submodule(found[0], nn.Linear(found[1].in_features, len(weight), found[1].bias is not None))
    try:
        restore(module, state)
    except RuntimeError as error:
        detail = str(error).splitlines()[1].strip()[:200]
        raise JastrowError(
            f"{what} does not fit this architecture: {detail}... Name the model it was saved from."
        ) from None
