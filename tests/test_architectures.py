"""One model of each layout, and each library's own loading. benchmarks/sweep.py runs every family."""

import hashlib
import json

import huggingface_hub
import numpy as np
import pytest
import timm
import torch
import transformers
from PIL import Image
from torch import nn
from torchvision import models

import jastrow
import tiny
from helpers import DATA, needs_data
from jastrow import JastrowError
from jastrow_observers import Classifier, Finetuned, Framing, Head, Readout, TorchNetwork
from jastrow_observers.models import sources
from jastrow_observers.runtime.cropping import require_uncropped
from jastrow_stimuli import Folder

FIRST_TWO = Head(lambda output: output.flatten(1)[:, :2])
TOKENS = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
VIT = TOKENS | {"image_size": 48, "patch_size": 12}
SIDES = {"height": 48, "width": 48}


def noise(height, width, count=2):
    return np.random.default_rng(0).integers(0, 256, (count, height, width, 3), np.uint8)


def network_of(model, **options):
    observer = Classifier(model=model, **options)
    return TorchNetwork(observer.backbone(observer.build(observer.model[0], 0)), head=FIRST_TWO)


def plain(module, **framing):
    return TorchNetwork(module, Framing(mean=(0,) * 3, std=(1,) * 3, **framing), head=FIRST_TWO)


def scaled(images):
    return torch.tensor(images).permute(0, 3, 1, 2).contiguous() / 255


def saved(folder, module, processor):
    module.eval().save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)


def assert_runs_as(network, module, transform, images):
    with torch.no_grad():
        output = module.eval()(torch.stack([transform(Image.fromarray(image)) for image in images]))
    expected = getattr(output, "logits", output)
    found = network.backbone.scores(network.prepare(images), Head())
    np.testing.assert_allclose(found, expected, atol=1e-4 * float(expected.abs().max()))


def through(folder):
    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    return lambda image: processor(image, return_tensors="pt")["pixel_values"][0]


SMALL_VIT = {"embed_dim": 16, "depth": 2, "num_heads": 2, "patch_size": 12, "img_size": (48, 84)}
LAYOUTS = {
    "tokens after registers": ("vit_tiny_patch16_224", SMALL_VIT | {"reg_tokens": 12}, (48, 84), (4, 7)),
    "a pyramid at an odd size": ("pvt_v2_b0", {}, (200, 300), (7, 10)),
    "channels last, as many as rows": (
        "swin_tiny_patch4_window7_224",
        {"embed_dim": 8, "depths": (2, 2), "num_heads": (1, 1), "img_size": 32, "window_size": 4},
        (32, 32),
        (4, 4),
    ),
    "tokens subsampled": ("levit_128s", {}, (224, 224), (4, 4)),
    "patches folded into the batch": ("mobilevit_xxs", {}, (200, 128), (7, 4)),
}


@pytest.mark.parametrize(("name", "options", "size", "grid"), LAYOUTS.values(), ids=LAYOUTS)
def test_maps_are_timms_own(name, options, size, grid):
    module, images = timm.create_model(name, **options).eval(), noise(*size)
    network = plain(module, size=size[0], width=size[1], mode="native")
    with torch.no_grad():
        theirs = module.forward_intermediates(scaled(images), intermediates_only=True)
    ours = network.activations(images, network.layers).values()
    equal = [any(a.shape == b.shape and np.allclose(a, b, atol=1e-4) for a in ours) for b in theirs]
    assert sum(equal) >= 2
    cam = network.gradients(images, network.focus, None)
    assert cam.gradients.shape[2:] == grid == theirs[-1].shape[2:] and cam.gradients.any()


class Arranged(nn.Module):
    """Patches, rearranged."""

    def __init__(self, arrange):
        super().__init__()
        self.patches, self.arrange, self.tokens = nn.Conv2d(3, 6, 16, 16), arrange, nn.Identity()

    def forward(self, x):
        return self.tokens(self.arrange(self.patches(x))).reshape(len(x), -1)


ARRANGEMENTS = {
    "column by column": lambda x: x.permute(0, 3, 2, 1).flatten(1, 2),
    "tokens before images": lambda x: x.flatten(2).permute(2, 0, 1),
    "extra tokens last": lambda x: torch.cat([x.flatten(2).mT, torch.ones(len(x), 3, 6)], 1),
    "a pooled class token": lambda x: torch.cat([x.mean((2, 3))[:, None], x.flatten(2).mT], 1),
    "shifted windows": lambda x: (
        x.roll(1, 3).unflatten(3, (-1, 2)).permute(0, 3, 2, 4, 1).reshape(-1, 2 * x.shape[2], 6)
    ),
}


@pytest.mark.parametrize("arrange", ARRANGEMENTS.values(), ids=ARRANGEMENTS)
def test_tokens_in_any_order_return_to_their_places(arrange):
    found = plain(Arranged(arrange)).activations(noise(48, 96, count=3), ["patches", "tokens"])
    assert found["tokens"].shape == (3, 6, 3, 6) and (found["tokens"] == found["patches"]).all()


def test_tokens_that_have_no_place_are_refused_though_their_count_fits():
    mixed = Arranged(lambda x: (x.flatten(2) @ torch.ones(64, 64)).mT)
    with pytest.raises(JastrowError, match=r"grid of the layer tokens cannot be known.*such as patches"):
        plain(mixed).activations(noise(128, 128), ["tokens"])


def test_a_layer_whose_grid_does_not_bear_on_the_answer_is_refused():
    network = plain(timm.create_model("vit_tiny_patch16_224", **SMALL_VIT), size=48, width=84, mode="native")
    assert network.focus == "blocks.1.norm1"
    with pytest.raises(JastrowError, match="only a class token"):
        network.gradients(noise(48, 84), "blocks.1", None)


def test_a_size_that_a_model_cannot_take_names_framing():
    rigid = nn.Sequential(nn.Conv2d(3, 2, 16, 16), nn.Flatten(), nn.Linear(32, 2))
    with pytest.raises(JastrowError, match=r"fails on a 96 x 64 RGB image.*framing = 'pad'"):
        plain(rigid, size=64).answers(noise(64, 96))


def test_tracing_leaves_training_alone():
    network = plain(tiny.convnet())
    network.module.train()
    network.backbone.layout("late", noise(40, 56))
    assert network.module.late.training and not network.module.late[1].num_batches_tracked


@pytest.mark.parametrize("family", ["clip", "siglip"])
def test_an_image_tower_has_its_blocks_and_a_live_map(tmp_path, family):
    words = TOKENS | {"vocab_size": 9, "bos_token_id": 0, "eos_token_id": 1}
    whole = transformers.AutoModel.from_config(
        transformers.AutoConfig.for_model(family, vision_config=VIT, text_config=words)
    )
    network, images = network_of(saved(tmp_path, whole, transformers.ViTImageProcessor(size=SIDES))), noise(64, 96)
    assert network.layers == ["vision_model.encoder.layers.0", "vision_model.encoder.layers.1"]
    assert network.focus == "vision_model.encoder.layers.1.layer_norm1"
    gradients = network.gradients(images, network.focus, None).gradients
    assert gradients.shape == (2, 16, 4, 4) and gradients.all()


def test_a_layer_that_gives_a_record_takes_gradients(tmp_path):
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1])
    module = transformers.ResNetForImageClassification(config)
    network = network_of(saved(tmp_path, module, transformers.ViTImageProcessor(size=SIDES)))
    assert network.gradients(noise(64, 96), network.focus, None).gradients.shape == (2, 8, 8, 12)


def test_a_model_whose_passes_differ_is_refused(tmp_path):
    module = transformers.ViTMAEModel(transformers.ViTMAEConfig(**VIT))
    with pytest.raises(JastrowError, match="Two passes"):
        network_of(saved(tmp_path, module, transformers.ViTImageProcessor(size=SIDES)))


@pytest.mark.parametrize(
    ("processor", "options"),
    [
        ("EfficientNetImageProcessor", {"size": SIDES, "include_top": True, "rescale_offset": True}),
        ("MobileViTImageProcessor", {"size": {"shortest_edge": 56}, "crop_size": SIDES}),
    ],
)
def test_a_processors_colours_are_kept_in_every_framing(tmp_path, processor, options):
    module = transformers.ViTForImageClassification(transformers.ViTConfig(**VIT))
    folder = saved(tmp_path, module, getattr(transformers, processor)(**options))
    assert_runs_as(network_of(folder), module, through(folder), noise(80, 80))
    red = np.full((1, 48, 48, 3), (200, 30, 10), np.uint8)
    assert_runs_as(network_of(folder, framing="pad"), module, through(folder), red)


@pytest.mark.parametrize("data", [{"crop_pct": 1.15}, {"input_size": (3, 64, 48)}, {"crop_mode": "border"}])
def test_timms_own_transform_is_used(data):
    module = timm.create_model("test_resnet", pretrained_cfg_overlay=data)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    assert_runs_as(network_of(module), module, transform, noise(90, 90))


@pytest.fixture
def torch_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    (folder := tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    return lambda url: folder / url.rpartition("/")[2]


@pytest.mark.parametrize(
    ("name", "options"), [("googlenet", {"transform_input": True, "init_weights": False}), ("mnasnet0_5", {})]
)
def test_torchvisions_own_loader_is_used(torch_cache, name, options):
    module, weights = models.get_model(name, **options), models.get_model_weights(name).IMAGENET1K_V1
    # The batch norms take on an image's statistics, so that the output depends on the input.
    for part in module.modules():
        part.momentum = 1.0
    with torch.no_grad():
        module(scaled(noise(64, 64)))
    torch.save(module.state_dict(), torch_cache(weights.url))
    assert_runs_as(network_of(f"torchvision/{name}"), module, weights.transforms(), noise(90, 90, count=1))


def test_checkpoints_of_torchvisions_special_models(tmp_path):
    torch.save(dict(models.mnasnet0_5().state_dict()), tmp_path / "m.pt")
    Classifier(model="torchvision/mnasnet0_5", weights=tmp_path / "m.pt").build("torchvision/mnasnet0_5", 0)
    with pytest.raises(JastrowError, match="transform_input"):
        network_of("torchvision/googlenet", weights=tmp_path / "m.pt")
    assert "SWAG" in str(sources.torchvision_weights("vit_h_14"))


def test_timm_weights_that_come_by_url(torch_cache, monkeypatch):
    config = timm.models.get_pretrained_cfg("test_resnet")
    by_url = timm.models.PretrainedCfg(**config.to_dict() | {"hf_hub_id": None, "url": "file:///nowhere/net.pth"})
    monkeypatch.setitem(timm.models._registry._model_pretrained_cfgs, "test_resnet", by_url)
    assert Classifier(model="test_resnet").downloads()
    with pytest.raises(JastrowError, match=r"save it as .*net\.pth"):
        network_of("test_resnet")
    module = timm.create_model("test_resnet")
    torch.save(module.state_dict(), torch_cache(by_url.url))
    assert network_of("test_resnet").module.fc.weight.equal(module.fc.weight)


def test_only_torchvisions_downloads_must_match_their_names(torch_cache, monkeypatch):
    asked = []
    monkeypatch.setattr(torch.hub, "download_url_to_file", lambda url, path, hash_prefix: asked.append(hash_prefix))
    for name in ("cornet-s", "alexnet"):
        sources.locate(sources.source_of(name, {}))
    assert asked == [None, "7be5be79"]


@pytest.fixture
def repository(tmp_path, monkeypatch):
    """The folder of lab/net in an offline cache of the hub."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    root, commit = tmp_path / "models--lab--net", hashlib.sha1(b"").hexdigest()
    (root / "refs").mkdir(parents=True)
    (root / "refs" / "main").write_text(commit)
    return root / "snapshots" / commit


def test_a_sharded_checkpoint_loads_and_each_shard_is_hashed(repository):
    module = transformers.ViTForImageClassification(transformers.ViTConfig(**VIT))
    module.save_pretrained(repository, max_shard_size="20KB")
    transformers.ViTImageProcessor(size=SIDES).save_pretrained(repository)
    assert_runs_as(network_of("lab/net"), module, through(repository), noise(48, 48))
    shards = set(json.loads((repository / "model.safetensors.index.json").read_text())["weight_map"].values())
    assert len(shards) > 1 and shards < {file.name for file in sources.locate(sources.source_of("lab/net", {}))}
    (repository / min(shards)).unlink()
    assert Classifier(model="lab/net").downloads()


def test_a_hub_name_of_timms(repository):
    module = timm.create_model("test_resnet", num_classes=5)
    timm.models._hub.save_for_hf(module, repository, safe_serialization=True)
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(module))
    assert_runs_as(network_of("hf-hub:lab/net"), module, transform, noise(90, 90))


def displays(folder, edge):
    """40 textures, each with a dark and a light mark that begins at column `edge`."""
    for item, texture in enumerate(noise(128, 128, count=40)):
        for mark in (0, 255):
            texture[50:70, edge : edge + 4] = mark
            Image.fromarray(texture).save(folder / f"m{mark}-i{item}.png")
    return jastrow.make(Folder(path=folder, pattern=r"m(?P<mark>\d+)-i(?P<item>\d+)"))


def test_a_crop_that_removes_the_difference_stops_the_run(tmp_path):
    stimuli = displays(tmp_path, edge=0)
    with pytest.raises(JastrowError, match=r"central 87\.5% of each side.*framing = 'pad'"):
        require_uncropped(Framing(224, 0.875), stimuli)
    for allowed in ({"mode": "standard"}, {"mode": "pad"}, {"crop": (0, 0, 64, 64)}, {"crop_share": 1}):
        require_uncropped(Framing(**{"size": 224, "crop_share": 0.875} | allowed), stimuli)
    for learner in (Readout, Finetuned):
        with pytest.raises(JastrowError, match="framing"):
            learner(model=tiny.convnet(), training=stimuli, target="mark").learned()


def test_a_difference_inside_the_crop_does_not(tmp_path):
    require_uncropped(Framing(224, 0.875), displays(tmp_path, edge=10))


@needs_data
@pytest.mark.parametrize("name", ["morph-faces", "morph-catdog", "cue-conflict"])
def test_ordinary_stimuli_may_be_cropped(name):
    require_uncropped(Framing(224, 0.875), jastrow.make(Folder(path=DATA / name / "images")))


def test_methods_state_the_crop():
    assert Framing(224, 0.875).describe(512, 512).endswith("cropped to the central 87.5% of each side")
    assert Framing(224, 1).describe(512, 512).endswith("with no crop")
    assert "central 50% of the width and 100% of the height" in Framing(224, 1, mode="standard").describe(100, 200)
    squeezing = Framing(64, standard=lambda image: np.asarray(image.resize((64, 64))), mode="standard")
    assert squeezing.describe(100, 200).endswith("squeezed to that shape")
