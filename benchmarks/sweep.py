"""Runs one small model of each family of timm, torchvision and transformers, and checks its input and its grids.

    python benchmarks/sweep.py FILE.jsonl [FAMILY ...]

Each family adds a line to the file, and one that has a line is not run again. docs/architectures.md gives the method.
"""

import gc
import json
import sys
import tempfile
import time
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from PIL import Image
from scipy.optimize import linear_sum_assignment
from torchvision import models
from transformers.models.auto import image_processing_auto, modeling_auto

from jastrow import JastrowError
from jastrow_observers import Classifier, Head, TorchNetwork

MOST_PARAMETERS = 110 * 10**6
MOST_PIXELS = 640 * 640
SIZES = {"square": (300, 300), "oblong": (200, 312)}
"""No side is a multiple of 16."""
SPOTS = [(0.2, 0.2), (0.2, 0.8), (0.8, 0.35), (0.7, 0.85)]
"""Down and across. No flip, turn or transposition maps them onto themselves."""
BRANCHED = ("CrossVit",)
"""Models that end in several maps side by side."""
LAYER_NORMS = (torch.nn.LayerNorm, timm.layers.LayerNorm)
FAULTS = ("wrong", "unexpected")


class Skipped(Exception):
    """This family is not run."""


class Wrong(Exception):
    """A result disagrees with its reference."""


@dataclass
class Subject:
    model: str
    transform: Callable[[Image.Image], torch.Tensor]
    """The library's own."""
    maps: Callable[[Any, torch.Tensor], list[torch.Tensor]] = lambda module, x: []
    """The library's own feature maps of a module, as (image, channel, y, x)."""


def count_parameters(build: Callable[[], torch.nn.Module]) -> int:
    with torch.device("meta"):
        return sum(weight.numel() for weight in build().parameters())


def require_small(parameters: int, height: int = 1, width: int = 1) -> None:
    if parameters > MOST_PARAMETERS or height * width > MOST_PIXELS:
        raise Skipped(f"large: {parameters / 1e6:.0f} million parameters, {width} x {height} pixels")


def timm_maps(name: str, module: Any, x: torch.Tensor) -> list[torch.Tensor]:
    with suppress(Exception):
        return list(module.forward_intermediates(x, intermediates_only=True))
    with suppress(Exception):
        features = timm.create_model(name, features_only=True).eval()
        features.load_state_dict(module.state_dict(), strict=False)
        is_channels_last = str(getattr(features, "output_fmt", "")).endswith("NHWC")
        return [each.permute(0, 3, 1, 2) if is_channels_last else each for each in features(x)]
    return []


def of_timm(family: str, _folder: Path) -> Subject:
    published = {name.partition(".")[0] for name in timm.list_models(module=family, pretrained=True)}
    names = [name for name in sorted(published) or timm.list_models(module=family) if not name.startswith("test_")]
    sizes = {name: count_parameters(partial(timm.create_model, name)) for name in names}
    name = min(sizes, key=sizes.__getitem__)
    data = timm.data.resolve_data_config(pretrained_cfg=timm.models.get_pretrained_cfg(name).to_dict())
    require_small(sizes[name], *data["input_size"][1:])
    return Subject(name, timm.data.create_transform(**data), partial(timm_maps, name))


def torchvision_maps(module: Any, x: torch.Tensor) -> list[torch.Tensor]:
    """What goes into the pooling before the head."""
    found: list[torch.Tensor] = []
    if hasattr(module, "avgpool"):
        with module.avgpool.register_forward_pre_hook(lambda _pool, inputs: found.append(inputs[0])):
            module(x)
    return found


def of_torchvision(names: list[str], _folder: Path) -> Subject:
    weights = {name: next(iter(models.get_model_weights(name))) for name in names}
    name = min(names, key=lambda name: weights[name].meta["num_params"])
    return Subject(f"torchvision/{name}", weights[name].transforms(), torchvision_maps)


def shallow(config: Any) -> None:
    for part in filter(None, [config, *(getattr(config, name, None) for name in config.sub_configs)]):
        if isinstance(vars(part).get("num_hidden_layers"), int) and not hasattr(part, "backbone_out_indices"):
            part.num_hidden_layers = min(part.num_hidden_layers, 2)
            if hasattr(part, "stage_names"):
                part.stage_names = part.stage_names[:3]
                part.set_output_features_output_indices(out_features=None, out_indices=None)
        if getattr(part, "vocab_size", 0) > 1000:
            part.vocab_size, part.pad_token_id, part.bos_token_id, part.eos_token_id = 1000, 0, 1, 2


def processor_of(family: str) -> Any:
    """Its default one, or ViT's where the family has none of its own."""
    relatives = (family, family.removesuffix("_vision_model"), "vit")
    known = image_processing_auto.IMAGE_PROCESSOR_MAPPING_NAMES
    names = known[next(name for name in relatives if name in known)]
    choices = names.values() if isinstance(names, dict) else names
    return getattr(transformers, next(filter(None, choices)))()


def of_transformers(family: str, folder: Path) -> Subject:
    if family == "swin2sr":
        raise Skipped("large: it has a token for each pixel")
    classifies = family in modeling_auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES
    has_towers = family in modeling_auto.MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING_NAMES
    auto = transformers.AutoModelForImageClassification if classifies and not has_towers else transformers.AutoModel
    try:
        config, processor = transformers.AutoConfig.for_model(family), processor_of(family)
        shallow(config)
        # Where a family has several classifiers, transformers needs this to be a list.
        config.architectures = []
        pixels = processor(Image.new("RGB", SIZES["square"]), return_tensors="pt").get("pixel_values")
        is_image = isinstance(pixels, torch.Tensor) and pixels.ndim == 4
        vision = getattr(config, "vision_config", config)
        if is_image and isinstance(getattr(vision, "image_size", None), int):
            vision.image_size = pixels.shape[-1]
        require_small(count_parameters(partial(auto.from_config, config)), *(pixels.shape[2:] if is_image else ()))
        auto.from_config(config).save_pretrained(folder)
        processor.save_pretrained(folder)
        processor = transformers.AutoImageProcessor.from_pretrained(folder)
    except Skipped:
        raise
    except Exception as error:
        raise Skipped(f"transformers builds none from its defaults: {type(error).__name__}: {error}") from None
    return Subject(str(folder), lambda image: processor(image, return_tensors="pt")["pixel_values"][0])


def families() -> Iterator[tuple[str, Callable[[Path], Subject]]]:
    by_module = defaultdict(list)
    for name in models.list_models(models):
        by_module[models.get_model_builder(name).__module__.rpartition(".")[2]].append(name)
    for family, names in by_module.items():
        yield f"torchvision/{family}", partial(of_torchvision, names)
    for family in timm.list_modules():
        yield f"timm/{family}", partial(of_timm, family)
    for family in sorted(
        modeling_auto.MODEL_FOR_IMAGE_CLASSIFICATION_MAPPING_NAMES
        | modeling_auto.MODEL_FOR_IMAGE_MAPPING_NAMES
        | modeling_auto.MODEL_FOR_ZERO_SHOT_IMAGE_CLASSIFICATION_MAPPING_NAMES
    ):
        yield f"transformers/{family}", partial(of_transformers, family)


def noise(count: int, size: tuple[int, ...]) -> np.ndarray:
    return np.random.default_rng(0).integers(0, 256, (count, *size, 3), np.uint8)


def network_of(subject: Subject, inputs: list[torch.Tensor]) -> TorchNetwork:
    """`inputs` then holds what the module was last given."""
    observer = Classifier(model=subject.model, weights="random", device="cpu")
    built = observer.build(observer.model[0], 0)
    for name, weight in built.module.named_parameters():
        # Some heads and branches start at zero, which would leave no gradient to check.
        if name.endswith("weight") and not weight.any():
            torch.nn.init.normal_(weight, std=0.02)

    def keep(_module: Any, given: tuple[torch.Tensor]) -> None:
        inputs[:] = given

    built.module.register_forward_pre_hook(keep)
    return TorchNetwork(observer.backbone(built), head=Head(lambda output: output.flatten(1)[:, :2]))


def check_input(subject: Subject, network: TorchNetwork, inputs: list[torch.Tensor], image: np.ndarray) -> str:
    network.backbone.scores(replace(network.framing, mode="standard")(image[None]), network.head)
    expected = subject.transform(Image.fromarray(image))
    if inputs[0][0].shape != expected.shape:
        raise Wrong("the input's size differs from the library's")
    grey_levels = 255 * min(network.framing.std) * float((inputs[0][0] - expected).abs().max())
    if grey_levels > 0.51:
        raise Wrong(f"the input differs from the library's by {grey_levels:.1f} grey levels")
    return "; the input is rounded to whole grey levels" if grey_levels > 0.01 else ""


def spotted(size: tuple[int, ...]) -> np.ndarray:
    """A faint texture, then the same with each spot."""
    images = (112 + noise(1, size) // 8).repeat(len(SPOTS) + 1, 0)
    reach = min(size) // 10
    for image, spot in zip(images[1:], SPOTS, strict=True):
        y, x = (int(share * side) for share, side in zip(spot, size, strict=True))
        image[y - reach : y + reach, x - reach : x + reach] = 255 * (noise(1, (2 * reach, 2 * reach))[0] > 127)
    return images


def follows_spots(maps: np.ndarray, size: tuple[int, ...]) -> bool:
    """Whether the grid has the input's proportions, and the cells at the spots are best matched to their own spots."""
    rows, columns = maps.shape[2:]
    if min(rows, columns) < 2 or abs(rows * size[1] / size[0] - columns) > 0.1 * columns + 1.5:
        return False
    difference = maps[1:].astype(float) - maps[0]
    # Attention carries part of each change to all cells.
    change = ((difference - np.median(difference, (2, 3), keepdims=True)) ** 2).sum(1)
    at_spots = np.array([change[:, int(down * rows), int(across * columns)] for down, across in SPOTS])
    return bool((linear_sum_assignment(np.log(at_spots + 1e-300), maximize=True)[1] == range(len(SPOTS))).all())


def equals_one(maps: np.ndarray, references: list[np.ndarray]) -> bool:
    return any(maps.shape == each.shape and abs(maps - each).max() <= 1e-3 * abs(each).max() for each in references)


def normed(layer: Any, maps: list[torch.Tensor]) -> list[torch.Tensor]:
    """What a block's first norm makes of the library's maps, one of which is its input."""
    fitting = [each for each in maps if each.shape[1:2] == getattr(layer, "normalized_shape", None)]
    return [layer(each.permute(0, 2, 3, 1)).permute(0, 3, 1, 2) for each in fitting if type(layer) in LAYER_NORMS]


def convolved(module: Any, x: torch.Tensor, layers: list[str]) -> list[np.ndarray]:
    """Plain outputs of these layers, where their last two axes are those of a convolution's output."""
    outputs, grids = [], set()

    def keep(_part: Any, _inputs: Any, output: Any) -> None:
        if isinstance(output, torch.Tensor):
            outputs.append(output.numpy().copy())

    with ExitStack() as hooks:
        for name, part in module.named_modules():
            if isinstance(part, torch.nn.Conv2d):
                hooks.enter_context(part.register_forward_hook(lambda _part, _inputs, y: grids.add(y.shape[2:])))
            if name in layers:
                hooks.enter_context(part.register_forward_hook(keep))
        module(x)
    return [each for each in outputs if each.shape[2:] in grids]


def check_grids(subject: Subject, network: TorchNetwork, inputs: list[torch.Tensor], images: np.ndarray) -> str:
    cam = network.gradients(images, network.focus, None)
    if cam.gradients.shape != cam.activations.shape or not cam.gradients.any():
        raise Wrong(f"Grad-CAM at {network.focus} is empty")
    layers = list(dict.fromkeys([*network.layers, network.focus]))
    found = network.activations(images, layers)
    if not equals_one(cam.activations, [found[network.focus]]):
        raise Wrong("Grad-CAM's activations differ from the RDM's")
    x, grid = inputs[0].clone().contiguous(), cam.activations.shape[2:]
    with torch.no_grad():
        maps = subject.maps(network.module, x)
        references = [each.numpy() for each in [*maps, *normed(network.module.get_submodule(network.focus), maps)]]
        last = [tuple(each.shape[2:]) for each in (maps if type(network.module).__name__ in BRANCHED else maps[-1:])]
        if last and grid not in last:
            raise Wrong(f"Grad-CAM at {network.focus} has {grid}, and the library's last map {last[-1]}")
        if others := [layer for layer in layers if not equals_one(found[layer], references)]:
            references = convolved(network.module, x, others)
    if others := [layer for layer in others if not equals_one(found[layer], references)]:
        size = network.prepare(images).shape[1:3]
        measured = network.backbone.pooled(spotted(size), [(layer, None) for layer in others])
        for (layer, _), values in measured.items():
            if not follows_spots(values, size):
                raise Wrong(f"the {values.shape[2:]} cells of {layer} do not follow the spots")
    return f"{network.focus} {grid}; {len(layers) - len(others)} layers equal the library's, {len(others)} follow spots"


def outcome_of(error: Exception) -> list[str]:
    kinds = {Skipped: "skipped", Wrong: "wrong", JastrowError: "refused"}
    kind = next((name for cause, name in kinds.items() if isinstance(error, cause)), "unexpected")
    return [kind, " ".join(f"{type(error).__name__}: {error}".split())[:400]]


def examine(make: Callable[[Path], Subject]) -> dict[str, Any]:
    """For each size, the outcome and its reason."""
    inputs: list[torch.Tensor] = []
    with tempfile.TemporaryDirectory() as folder:
        try:
            subject = make(Path(folder))
            network = network_of(subject, inputs)
        except Exception as error:
            return dict.fromkeys(SIZES, outcome_of(error))
    row: dict[str, Any] = {"model": subject.model if subject.model != folder else "default"}
    for name, size in SIZES.items():
        try:
            images = noise(2, size)
            grids = check_grids(subject, network, inputs, images)
            row[name] = ["right", grids + check_input(subject, network, inputs, images[0])]
        except Exception as error:
            row[name] = outcome_of(error)
    return row


def main(path: Path, wanted: list[str]) -> int:
    warnings.simplefilter("ignore")
    transformers.utils.logging.set_verbosity_error()
    transformers.utils.logging.disable_progress_bar()
    rows = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
    done = {row["family"] for row in rows}
    for family, make in families():
        if family in done or (wanted and not family.startswith(tuple(wanted))):
            continue
        start = time.monotonic()
        torch.manual_seed(0)
        rows.append({"family": family, **examine(make), "seconds": round(time.monotonic() - start)})
        with path.open("a") as file:
            print(json.dumps(rows[-1]), file=file)
        gc.collect()
    counts = Counter((row["family"].partition("/")[0], size, row[size][0]) for row in rows for size in SIZES)
    for key, count in sorted(counts.items()):
        print(*key, count)
    return int(any(outcome in FAULTS for _, _, outcome in counts))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
