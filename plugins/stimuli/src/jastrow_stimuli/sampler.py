"""The denoising loop. The stock pipeline takes one guidance scale for a whole batch; this takes one an image."""

from dataclasses import dataclass
from typing import Any

import diffusers
import numpy as np
import pandas as pd
import torch

from jastrow import JastrowError, kit
from jastrow_stimuli import model_files, pipeline

OUT_OF_MEMORY = (
    "out of memory",  # CUDA and MPS
    "CUBLAS_STATUS_ALLOC_FAILED",  # CUDA
    "Invalid buffer size",  # MPS, for one tensor that is too large
    "can't allocate memory",  # The CPU on Linux and macOS
    "not enough memory",  # The CPU on Windows
    "bad allocation",  # C++ on Windows
    "bad_alloc",  # C++ elsewhere
)


@dataclass(frozen=True)
class Sampling:
    """The options of `lerp-diffusion` that have these names."""

    model: str
    prompts: tuple[str, str]
    steps: int
    size: tuple[int, int] | None
    batch: int
    device: str
    threads: int | None
    precision: str
    safety_checker: bool


class Sampler:
    """A loaded model with both prompts encoded."""

    def __init__(self, options: Sampling) -> None:
        self.options, self.batch, self.dtype = options, options.batch, kit.torch_dtype(torch, options.precision)
        self.device = kit.torch_device(torch, options.device)
        index = model_files.fetch_index(options.model)
        files = model_files.described(options.model, index, options.safety_checker)
        self.pipe = pipeline.load(files, self.dtype).to(self.device)
        self.xl = isinstance(self.pipe, diffusers.StableDiffusionXLPipeline)
        if self.pipe.unet.config.time_cond_proj_dim:
            raise JastrowError(
                f"{options.model} is not a plain Stable Diffusion 1.x, 2.x or XL model. Choose one that is."
            )
        side: int = self.pipe.unet.config.sample_size * self.pipe.vae_scale_factor
        self.width, self.height = options.size or (side, side)
        self.pipe.unet.to(memory_format=torch.channels_last)
        if self.xl and self.dtype == torch.float16 and self.pipe.vae.config.force_upcast:
            self.pipe.vae.to(torch.float32)
        self.ends = [self._encode(prompt) for prompt in options.prompts]

    @torch.inference_mode()
    def _encode(self, prompt: str) -> tuple[torch.Tensor, ...]:
        """The prompt's and the empty prompt's padded token embeddings; for XL, their pooled ones too."""
        for tokenizer in filter(None, (self.pipe.tokenizer, getattr(self.pipe, "tokenizer_2", None))):
            if (length := len(tokenizer(prompt).input_ids)) > tokenizer.model_max_length:
                raise JastrowError(
                    f"The prompt {prompt[:40]!r}... has {length} tokens, and the model would cut it at "
                    f"{tokenizer.model_max_length}. Shorten it."
                )
        settings = {"device": self.device, "num_images_per_prompt": 1, "do_classifier_free_guidance": True}
        return tuple(self.pipe.encode_prompt(prompt, **settings))

    def draw(self, rows: pd.DataFrame) -> np.ndarray:
        with kit.torch_threads(torch, self.options.threads):
            return self._within_memory(rows)

    def _within_memory(self, rows: pd.DataFrame) -> np.ndarray:
        done: list[np.ndarray] = []
        estimate = self._estimate(rows)
        while len(done) < len(rows):
            try:
                done += list(self._sample(rows[len(done) : len(done) + self.batch], estimate))
            except (RuntimeError, MemoryError) as error:
                if not (isinstance(error, MemoryError) or any(sign in str(error) for sign in OUT_OF_MEMORY)):
                    raise
                if self.batch == 1:
                    raise JastrowError(
                        "One image does not fit in memory. Use precision fp16, or a smaller `size`."
                    ) from None
                self.batch //= 2
                estimate = self._estimate(rows)
        return np.stack(done)

    def _estimate(self, rows: pd.DataFrame) -> kit.Estimate:
        """It counts an image at each of its steps. Some schedulers take more steps than they are asked for."""
        self.pipe.scheduler.set_timesteps(self.options.steps, device=self.device)
        return kit.Estimate("denoising", len(rows) * len(self.pipe.scheduler.timesteps), self.device)

    def _conditions(self, rows: pd.DataFrame, part: int) -> torch.Tensor:
        """The empty prompt for each row, then each row's mix of the two prompts."""
        first, second = (end[part].float() for end in self.ends)
        mixed = [((1 - alpha) * first + alpha * second).to(self.dtype) for alpha in rows["alpha"]]
        return torch.cat([self.ends[0][part + 1].to(self.dtype)] * len(rows) + mixed)

    @torch.inference_mode()
    def _sample(self, rows: pd.DataFrame, estimate: kit.Estimate) -> np.ndarray:
        pipe, scheduler = self.pipe, self.pipe.scheduler
        # A generator for each image, on the CPU: its noise then depends on nothing but its seed.
        generators = [torch.Generator().manual_seed(int(seed)) for seed in rows["seed"]]
        shape = (
            1,
            pipe.unet.config.in_channels,
            self.height // pipe.vae_scale_factor,
            self.width // pipe.vae_scale_factor,
        )
        scheduler.set_timesteps(self.options.steps, device=self.device)
        noise = torch.cat([torch.randn(shape, generator=generator) for generator in generators])
        latents = noise.to(self.device, self.dtype) * scheduler.init_noise_sigma
        guidance = torch.tensor(rows["guidance"].tolist(), dtype=self.dtype, device=self.device).view(-1, 1, 1, 1)
        inputs: dict[str, Any] = {"encoder_hidden_states": self._conditions(rows, 0)}
        if self.xl:
            frame = torch.tensor([[self.height, self.width, 0, 0, self.height, self.width]] * 2 * len(rows))
            inputs["added_cond_kwargs"] = {"text_embeds": self._conditions(rows, 2), "time_ids": frame.to(latents)}
        extras = pipe.prepare_extra_step_kwargs(generators, 0.0)
        for step in scheduler.timesteps:
            free, guided = pipe.unet(
                scheduler.scale_model_input(torch.cat([latents] * 2), step), step, **inputs
            ).sample.chunk(2)
            latents = scheduler.step(free + guidance * (guided - free), step, latents, **extras).prev_sample
            # A GPU runs behind Python. Reading a value waits for it, so that the step is timed in full.
            latents.sum().item()
            estimate.advance(len(rows))
        return self._decode(latents, rows)

    def _decode(self, latents: torch.Tensor, rows: pd.DataFrame) -> np.ndarray:
        vae = self.pipe.vae
        latents = latents.to(vae.dtype) / vae.config.scaling_factor
        if self.xl and vae.config.latents_mean and vae.config.latents_std:
            mean, spread = (
                latents.new_tensor(v).view(1, -1, 1, 1) for v in (vae.config.latents_mean, vae.config.latents_std)
            )
            latents = latents * spread + mean
        decoded = vae.decode(latents).sample.float()
        self._refuse(rows, ~decoded.isfinite().flatten(1).all(1), "has NaN pixels", "Use precision fp32")
        if self.options.safety_checker and getattr(self.pipe, "safety_checker", None):
            flagged = self.pipe.run_safety_checker(decoded.clone(), self.device, self.dtype)[1]
            self._refuse(rows, flagged, "was blacked out by the safety checker", "Set safety_checker = false")
        pixels = ((decoded / 2 + 0.5).clamp(0, 1) * 255).round().byte()
        self._refuse(rows, pixels.flatten(1).amax(1) <= 2, "is a black frame", "Use precision fp32")
        return pixels.permute(0, 2, 3, 1).cpu().numpy()

    def _refuse(self, rows: pd.DataFrame, faulty: Any, fault: str, fix: str) -> None:
        for row, is_faulty in zip(rows.itertuples(), faulty, strict=True):
            if is_faulty:
                raise JastrowError(
                    f"The image {row.stimulus} {fault}, so it cannot be a stimulus. {fix}, or leave its seed out "
                    f"with skip_seeds = [{row.seed}]. The images finished so far are kept."
                )
