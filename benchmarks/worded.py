"""Models that are asked in words, with four wordings, beside what transformers offers. Loading is included."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from PIL import Image

import jastrow
from jastrow_observers import Vlm, ZeroShot
from networks import pictures
from timing import race

WORDS = ["fearful", "happy"]
QUESTIONS = ["Is this face {} or {}?", "Does it look {} or {}?", "Answer {} or {}.", "Which fits better, {} or {}?"]


def _raced(observer: jastrow.Observer, peer: Callable[[], Any], stimuli: xr.Dataset, name: str) -> str:
    (ours, theirs), (responses, expected) = race(lambda: observer.observe(stimuli), peer)
    gap = abs(responses["p"].values - np.ravel(expected)).max()
    count = stimuli.sizes["stimulus"]
    return f"{count} images in {ours:.1f} s, {theirs / ours:.1f} times as fast as {name}, p within {gap:.0e}"


def _alone(observer: jastrow.Observer, stimuli: xr.Dataset) -> str:
    """Beyond the usual size, where a peer would take a quarter of an hour."""
    (seconds,), _ = race(lambda: observer.observe(stimuli))
    return f"{stimuli.sizes['stimulus']} images in {seconds:.1f} s"


def zero_shot(scale: int, folder: Path) -> str:
    import transformers
    from scipy.special import expit, logit

    stimuli = jastrow.load(pictures(32 * scale, 224, folder))
    images = [Image.fromarray(image) for image in stimuli["image"].values]
    observer = ZeroShot(model="google/siglip-base-patch16-224", negative=WORDS[0], positive=WORDS[1])
    observer.observe(stimuli.isel(stimulus=[0]))

    def peer() -> list[list[float]]:
        pipe = transformers.pipeline("zero-shot-image-classification", observer.model[0])
        found = [pipe(images, candidate_labels=WORDS, hypothesis_template=each) for each in observer.templates]
        # For SigLIP the pipeline gives each label's sigmoid.
        logits = [[{row["label"]: logit(row["score"]) for row in rows} for rows in own] for own in found]
        return [[expit(each[WORDS[1]] - each[WORDS[0]]) for each in own] for own in logits]

    return _raced(observer, peer, stimuli, "the pipeline") if scale == 1 else _alone(observer, stimuli)


def vlm(scale: int, folder: Path) -> str:
    import torch
    import transformers

    from peers import asked_in_a_loop

    stimuli, name = jastrow.load(pictures(scale, 224, folder)), "HuggingFaceTB/SmolVLM-256M-Instruct"
    images = [Image.fromarray(image) for image in stimuli["image"].values]
    observer = Vlm(model=name, question=QUESTIONS, negative=WORDS[0], positive=WORDS[1])
    observer.observe(stimuli.isel(stimulus=[0]))

    def peer() -> np.ndarray:
        processor = transformers.AutoProcessor.from_pretrained(name, do_image_splitting=False)
        model = transformers.AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
        found = np.array(
            [[asked_in_a_loop(processor, model, image, each, WORDS) for image in images] for each in QUESTIONS]
        )
        return (found[..., 1] / found.sum(-1)).mean(-1)

    return _raced(observer, peer, stimuli, "a loop over whole answers") if scale == 1 else _alone(observer, stimuli)
