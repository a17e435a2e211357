from pathlib import Path

import numpy as np

import jastrow
from jastrow_stimuli import LerpDiffusion, Skye
from networks import batches, resnet18
from timing import race


def gratings(scale: int, folder: Path) -> str:
    """Against timm's own ResNet-18, and against our tuned pass."""
    import timm
    import torch

    design, network = Skye(tilt=np.linspace(-1, 1, 2 * scale)), resnet18()
    model, count = timm.create_model("resnet18.a1_in1k", pretrained=True).eval(), 288 * scale
    sample, paths = list(batches(jastrow.make(Skye(hue=range(0, 360, 45))), 8)), (folder / f"{i}.nc" for i in range(3))
    with torch.no_grad():
        (draw, *times), _ = race(
            lambda: jastrow.make(design, next(paths)),
            lambda: [model(torch.rand(8, 3, 160, 560)) for _ in sample],
            lambda: list(map(network.answers, sample)),
            rounds=3,
        )
    plain, tuned = (draw / count / (time / 96) for time in times)
    return (
        f"{count} gratings drawn and stored at {1000 * draw / count:.1f} ms each, {plain:.1%} of a plain forward pass "
        f"and {tuned:.1%} of the tuned one"
    )


def diffusion(scale: int, folder: Path) -> str:
    """The tests' tiny pipeline or, on a CUDA GPU, one of Stable Diffusion 1.5's size with random weights."""
    import diffusers
    import torch

    import tiny

    on_gpu = torch.cuda.is_available()
    pipe = diffusers.DiffusionPipeline.from_pretrained(tiny.pipeline(folder / "model"))
    if on_gpu:
        pipe.unet = diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=16)
        blocks = {"down_block_types": ("DownEncoderBlock2D",) * 4, "up_block_types": ("UpDecoderBlock2D",) * 4}
        pipe.vae = diffusers.AutoencoderKL(block_out_channels=(128, 256, 512, 512), layers_per_block=2, **blocks)
        pipe.save_pretrained(folder / "model")
        pipe = diffusers.DiffusionPipeline.from_pretrained(folder / "model").to("cuda")
    pipe.set_progress_bar_config(disable=True)
    ours = LerpDiffusion(model=folder / "model", prompts=("a duck", "a rabbit"), seeds=scale, steps=20)

    @torch.no_grad()
    def stock() -> np.ndarray:
        first, second = (pipe.encode_prompt(prompt, pipe.device, 1, False)[0] for prompt in ours.prompts)
        images = []
        for row in ours.design().itertuples():
            settings = {"guidance_scale": row.guidance, "generator": torch.Generator().manual_seed(row.seed)}
            images += pipe(
                prompt_embeds=torch.lerp(first, second, row.alpha), num_inference_steps=20, **settings
            ).images
        return np.stack(images).astype(int)

    times, (drawn, expected) = race(lambda: jastrow.make(ours), stock, rounds=2 if scale == 1 else 1)
    return (
        f"{30 * scale} {'full-size' if on_gpu else 'tiny'} images {times[1] / times[0]:.1f} times as fast as a loop "
        f"over the stock pipeline; pixels within {abs(drawn['image'].values - expected).max()} of 255"
    )


def study(scale: int, folder: Path) -> str:
    """A whole run from stimuli to report, to compare time and memory between the two sizes."""
    steps = {
        "stimuli": {"s": Skye(tilt=np.linspace(-1, 1, 2 * scale))},
        "observers": {"o": {"use": "imagenet", "model": "resnet18.a1_in1k", "negative": 611, "positive": 794}},
        "fits": {"f": {"use": "logistic", "x": "tilt"}},
    }
    resnet18()
    (time,), _ = race(lambda: jastrow.run(steps, folder))
    return f"{288 * scale} images from design to report in {time:.1f} s"
