import numpy as np
import pytest
import torch

import jastrow
import tiny
from jastrow import JastrowError
from jastrow_stimuli import LerpDiffusion
from jastrow_stimuli.sampler import Sampler

PROMPTS = ("a duck", "a rabbit")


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


def test_the_batch_is_halved_when_memory_runs_out(tiny_sd, monkeypatch):
    expected, sample = jastrow.make(continuum(tiny_sd))["image"].astype(int), Sampler._sample

    def cramped(self, rows):
        if len(rows) > 3:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return sample(self, rows)

    monkeypatch.setattr(Sampler, "_sample", cramped)
    assert abs(jastrow.make(continuum(tiny_sd))["image"] - expected).max() <= 2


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
