import json
import shutil

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

import jastrow
import tiny
from jastrow import JastrowError
from jastrow.api import dry_run
from jastrow.base import scratch
from jastrow_stimuli import LerpDiffusion
from jastrow_stimuli.sampler import Sampler

PROMPTS = ("a duck", "a rabbit")
HUB_ID, COMMIT = "lab/tiny", "a" * 40


def continuum(model, **changes):
    return LerpDiffusion(
        **{"model": model, "prompts": PROMPTS, "alpha": [0, 0.3, 1], "guidance": [1, 7.5], "seeds": 2, "steps": 4}
        | changes
    )


def stock(pipe, row):
    if row.alpha in (0, 1):
        inputs = {"prompt": PROMPTS[int(row.alpha)]}
    else:
        first, second = (
            pipe.encode_prompt(p, device="cpu", num_images_per_prompt=1, do_classifier_free_guidance=True)
            for p in PROMPTS
        )
        names = {"prompt_embeds": 0, "pooled_prompt_embeds": 2}
        inputs = {name: torch.lerp(first[i], second[i], row.alpha) for name, i in names.items() if i < len(first)}
    generator = torch.Generator().manual_seed(row.seed)
    return np.asarray(
        pipe(**inputs, guidance_scale=row.guidance, num_inference_steps=4, generator=generator).images[0], int
    )


@pytest.mark.parametrize(
    ("xl", "scheduler"),
    [(False, "PNDMScheduler"), (False, "EulerAncestralDiscreteScheduler"), (True, "EulerDiscreteScheduler")],
)
@pytest.mark.slow
def test_images_equal_the_stock_pipelines_in_any_batch_and_order(tmp_path, xl, scheduler):
    from diffusers import DiffusionPipeline

    ours = continuum(tiny.pipeline(tmp_path / "model", xl, scheduler), batch=12)
    pipe, design = DiffusionPipeline.from_pretrained(tmp_path / "model"), ours.design()
    pipe.set_progress_bar_config(disable=True)
    expected = np.stack([stock(pipe, row) for row in design.itertuples()])
    assert abs(expected[3] - expected[5]).mean() > 10 and abs(expected[3] - expected[4]).max() > 20
    assert abs(jastrow.make(ours)["image"].values - expected).max() <= 2
    order = np.random.default_rng(0).permutation(12)
    for batch in (1, 5):
        assert abs(ours.replace(batch=batch).render(design.iloc[order]) - expected[order]).max() <= 2


@pytest.fixture(scope="module")
def expected(tiny_sd):
    return jastrow.make(continuum(tiny_sd, seeds=1))["image"].astype(int)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory"),
        RuntimeError("Invalid buffer size: 16.00 GB"),
        RuntimeError("DefaultCPUAllocator: not enough memory: you tried to allocate 2147483648 bytes."),
        MemoryError(),
    ],
)
def test_the_batch_is_halved_when_memory_runs_out(tiny_sd, expected, monkeypatch, error):
    sample = Sampler._sample

    def cramped(self, rows, estimate):
        if len(rows) > 3:
            raise error
        return sample(self, rows, estimate)

    monkeypatch.setattr(Sampler, "_sample", cramped)
    assert abs(jastrow.make(continuum(tiny_sd, seeds=1))["image"] - expected).max() <= 2


@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "a0-g1-s1 has NaN pixels"), (-1.0, "a0-g1-s1 is a black frame")]
)
def test_a_faulty_image_stops_the_run_and_finished_ones_stay(tiny_sd, tmp_path, monkeypatch, caplog, value, message):
    decode, encoded = Sampler._decode, []

    def faulty(self, latents, rows):
        encoded.append(id(self.ends))
        if rows["seed"].iloc[0] == 1:
            self.pipe.vae.decoder.register_forward_hook(lambda _module, _inputs, output: torch.full_like(output, value))
        return decode(self, latents, rows)

    with monkeypatch.context() as patch, pytest.raises(JastrowError, match=message):
        patch.setattr(Sampler, "_decode", faulty)
        jastrow.make(continuum(tiny_sd, batch=3), tmp_path / "s.nc")
    assert len(encoded) == 3 and len(set(encoded)) == 1
    caplog.set_level("INFO", "jastrow")
    jastrow.make(continuum(tiny_sd, batch=4), tmp_path / "s.nc")
    jastrow.make(continuum(tiny_sd, alpha=[0, 0.3, 0.6, 1]), tmp_path / "s.nc")
    assert "running 6 of 12 images" in caplog.text and "running 4 of 16 images" in caplog.text


def test_a_prompt_that_would_be_cut_is_refused(tiny_sd):
    with pytest.raises(JastrowError, match="would cut it at 24"):
        jastrow.make(continuum(tiny_sd, prompts=["a duck", "a very long eared rabbit in a green field"]))


@pytest.fixture
def model(tiny_sd, tmp_path):
    """A copy to alter."""
    return shutil.copytree(tiny_sd, tmp_path / "model")


@pytest.fixture
def checked(model):
    """The copy, with a safety checker that flags every image."""
    import transformers
    from diffusers.pipelines.stable_diffusion import StableDiffusionSafetyChecker

    tower = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.CLIPConfig(vision_config=tower | {"image_size": 32}, projection_dim=8)
    checker = StableDiffusionSafetyChecker(config)
    checker.concept_embeds_weights.data.fill_(-2)
    checker.save_pretrained(model / "safety_checker")
    transformers.CLIPImageProcessor(size=32, crop_size=32).save_pretrained(model / "feature_extractor")
    edit_index(
        model,
        safety_checker=["stable_diffusion", "StableDiffusionSafetyChecker"],
        feature_extractor=["transformers", "CLIPImageProcessor"],
    )
    return model


class Hub:
    """A hub with one model, and a cache that holds only its index and its list of files, as after an interruption."""

    def __init__(self, model, cache, monkeypatch):
        self.model, self.repository = model, cache / "models--lab--tiny"
        self.snapshot = self.repository / "snapshots" / COMMIT
        self.files = [path.relative_to(model).as_posix() for path in model.rglob("*") if path.is_file()]
        tree = {"format_version": 1, "files": {name: {"size": 1, "blob_id": "b"} for name in self.files}}
        for name, text in {"refs/main": COMMIT, f"trees/{COMMIT}.json": json.dumps(tree)}.items():
            (self.repository / name).parent.mkdir(parents=True)
            (self.repository / name).write_text(text)
        self.download(HUB_ID, allow_patterns=["model_index.json"], ignore_patterns=[])
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(cache))
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
        monkeypatch.setattr("diffusers.pipelines.pipeline_utils.snapshot_download", self.download)
        scratch.held.clear()

    def download(self, name, allow_patterns, ignore_patterns, **settings):
        from huggingface_hub.utils import filter_repo_objects

        for file in filter_repo_objects(self.files, allow_patterns=allow_patterns, ignore_patterns=ignore_patterns):
            (self.snapshot / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(self.model / file, self.snapshot / file)
        return str(self.snapshot)

    def fetched(self):
        return {path.relative_to(self.snapshot).as_posix() for path in self.snapshot.rglob("*.safetensors")}


def edit_index(model, **entries):
    index = model / "model_index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | entries))


def weights_of(model, part):
    (path,) = (model / part).glob("*.safetensors")
    return path


def drawn(model, **changes):
    return jastrow.make(continuum(model, seeds=1, **changes))["image"]


@pytest.mark.parametrize("part", ["text_encoder", "unet", "vae", "safety_checker"])
def test_a_missing_tensor_is_refused(checked, part):
    tensors = load_file(path := weights_of(checked, part))
    save_file({name: tensors[name].clone() for name in sorted(tensors)[1:]}, path, {"format": "pt"})
    with pytest.raises(JastrowError, match=f"The {part} of .* lacks 1 of its tensors"):
        drawn(checked)


@pytest.mark.parametrize("part", ["text_encoder", "unet"])
def test_a_damaged_weight_file_is_refused(model, part):
    weights_of(model, part).write_bytes(b"cut short")
    with pytest.raises(JastrowError, match="Could not load"):
        drawn(model)


def test_the_tensor_names_of_stable_diffusion_1_5_are_not_taken_for_missing(checked, expected):
    def rename(part, new_name, **more):
        tensors = load_file(path := weights_of(checked, part))
        save_file({new_name(name): tensor.clone() for name, tensor in tensors.items()} | more, path, {"format": "pt"})

    def in_vae(name):
        for new, old in {"to_q": "query", "to_k": "key", "to_v": "value", "to_out.0": "proj_attn"}.items():
            name = name.replace(new, old)
        return name

    def in_checker(name):
        inner = name.replace("vision_model.", "")
        return name if inner == name else f"vision_model.vision_model.{inner}"

    positions = {"text_model.embeddings.position_ids": torch.arange(24)[None]}
    rename("text_encoder", lambda name: "text_model." + name.removeprefix("text_model."), **positions)
    rename("vae", in_vae)
    rename("safety_checker", in_checker)
    assert (drawn(checked, safety_checker=False) == expected).all()
    with pytest.raises(JastrowError, match="blacked out by the safety checker"):
        drawn(checked)


def test_only_the_files_that_are_used_are_downloaded(checked, expected, tmp_path, monkeypatch):
    """The unet has only fp16 files; the vae has both kinds, and its fp16 one is unusable."""
    unet, vae = weights_of(checked, "unet"), weights_of(checked, "vae")
    unet.rename(unet.with_suffix(".fp16.safetensors"))
    vae.with_suffix(".fp16.safetensors").write_bytes(b"other weights")
    assert (drawn(checked, safety_checker=False) == expected).all()
    hub = Hub(checked, tmp_path / "cache", monkeypatch)
    assert (drawn(HUB_ID, safety_checker=False) == expected).all()
    assert hub.fetched() == {
        "unet/diffusion_pytorch_model.fp16.safetensors",
        "vae/diffusion_pytorch_model.safetensors",
        "text_encoder/model.safetensors",
    }
    assert continuum(HUB_ID).fingerprint() == f"{HUB_ID} at {COMMIT}"
    assert continuum(HUB_ID).downloads() and not continuum(HUB_ID, safety_checker=False).downloads()
    with pytest.raises(JastrowError, match="blacked out by the safety checker"):
        drawn(HUB_ID)


def test_another_pipeline_is_refused_before_its_weights_are_downloaded(model, tmp_path, monkeypatch):
    edit_index(model, _class_name="FluxPipeline")
    hub = Hub(model, tmp_path / "cache", monkeypatch)
    flux = continuum(HUB_ID)
    for attempt in (continuum(model).preflight, flux.preflight, lambda: flux.render(flux.design())):
        with pytest.raises(JastrowError, match="is a FluxPipeline, not a plain Stable Diffusion"):
            attempt()
    assert not hub.fetched()


@pytest.mark.parametrize("has_listing", [True, False])
def test_a_dry_run_lists_a_model_whose_download_was_interrupted(model, tmp_path, monkeypatch, has_listing):
    hub, study = Hub(model, tmp_path / "cache", monkeypatch), tmp_path / "study.toml"
    if not has_listing:
        shutil.rmtree(hub.repository / "trees")
    study.write_text(f'[stimuli.s]\nuse = "lerp-diffusion"\nmodel = "{HUB_ID}"\nprompts = ["a", "b"]')

    def must_download():
        return f"must download {HUB_ID}" in "".join(dry_run(str(study), tmp_path / "out", {}, ()))

    assert must_download()
    hub.download(HUB_ID, None, ["unet/*.safetensors"])
    assert must_download()
    hub.download(HUB_ID, None, None)
    assert not must_download()
