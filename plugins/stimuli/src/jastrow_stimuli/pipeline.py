"""Downloading and loading a Stable Diffusion pipeline, with every weight accounted for."""

from typing import Any

import diffusers
import torch
import transformers
from safetensors import SafetensorError

from jastrow import JastrowError
from jastrow_stimuli.model_files import ModelFiles

LIBRARIES = {"diffusers": diffusers, "transformers": transformers}


def load(files: ModelFiles, dtype: torch.dtype) -> Any:
    for library in LIBRARIES.values():
        library.utils.logging.set_verbosity_error()
        library.utils.logging.disable_progress_bar()
    variants = files.variants()
    try:
        if files.revision:
            _download(files, variants)
        networks = {part: _network(files, part, variant, dtype) for part, variant in variants.items()}
        return diffusers.DiffusionPipeline.from_pretrained(
            str(files.folder), dtype=dtype, **networks, **dict.fromkeys(files.unused)
        )
    except JastrowError:
        raise
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise JastrowError(
            f"Could not load {files.model}: {cause}. "
            "Check the connection and the free space, or set `model` to a whole local diffusers folder."
        ) from None


def _download(files: ModelFiles, variants: dict[str, str | None]) -> None:
    """diffusers takes one variant at a time, and fetches no part that it is given as None."""
    for variant in dict.fromkeys(variants.values()):
        skipped = files.unused + [part for part in variants if variants[part] != variant]
        diffusers.DiffusionPipeline.download(
            files.model, revision=files.revision, variant=variant, **dict.fromkeys(skipped)
        )


def _network(files: ModelFiles, part: str, variant: str | None, dtype: torch.dtype) -> Any:
    """Loaded alone, since a pipeline only warns of a missing tensor, and goes on with random numbers in its place."""
    library, name = files.parts[part]
    module = LIBRARIES.get(library) or getattr(diffusers.pipelines, library, None)
    if not hasattr(module, name):
        raise JastrowError(
            f"The {part} of {files.model} is a {library}.{name}, which diffusers does not have. "
            "Choose a plain Stable Diffusion model."
        )
    network, found = getattr(module, name).from_pretrained(
        str(files.folder / part), variant=variant, dtype=dtype, output_loading_info=True
    )
    if missing := sorted(found["missing_keys"]):
        other_fix = ", or set safety_checker = false" if part == "safety_checker" else ""
        raise JastrowError(
            f"The {part} of {files.model} lacks {len(missing)} of its tensors, such as {missing[0]}, and would run "
            f"on random weights. Use a whole copy of the model{other_fix}."
        )
    return network
