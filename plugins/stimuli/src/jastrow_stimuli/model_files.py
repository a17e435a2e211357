"""Which files of a diffusers model are needed, and whether they are on this machine. Nothing here loads weights."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from jastrow import JastrowError

INDEX = "model_index.json"
PIPELINES = ("StableDiffusionPipeline", "StableDiffusionXLPipeline")
NETWORKS = ("unet", "vae", "text_encoder", "text_encoder_2", "safety_checker")
"""The parts that have weights."""
HALF = "fp16"
WEIGHTS = re.compile(
    rf"(diffusion_pytorch_model|pytorch_model|model)(\.(?P<variant>{HALF}))?(-\d+-of-\d+)?\.(?P<format>safetensors|bin)"
)


def cached_index(model: str) -> Path | None:
    """The model's index file, if it is on this machine."""
    from huggingface_hub import try_to_load_from_cache

    if Path(model).is_dir():
        return Path(model, INDEX)
    try:
        cached = try_to_load_from_cache(model, INDEX)
    except ValueError:
        raise JastrowError(f"{model} is neither a diffusers folder nor a hub id. Check the path.") from None
    return Path(cached) if isinstance(cached, str) else None


def fetch_index(model: str) -> Path:
    """The model's index file. Nothing else is downloaded."""
    from huggingface_hub import hf_hub_download

    if index := cached_index(model):
        return index
    try:
        return Path(hf_hub_download(model, INDEX))
    except Exception as error:
        raise JastrowError(
            f"Could not download {model} ({type(error).__name__}). Check the name and the connection, "
            "run `hf auth login` for a gated model, or set `model` to a local diffusers folder."
        ) from None


@dataclass(frozen=True)
class ModelFiles:
    """A Stable Diffusion model, as its index describes it."""

    model: str
    folder: Path
    parts: dict[str, list[str]]
    """The library and the class of each part that is used."""
    unused: list[str]

    @property
    def revision(self) -> str | None:
        return None if Path(self.model).is_dir() else self.folder.name

    def is_whole(self) -> bool:
        """Whether nothing is left to download. It needs no connection."""
        if self.revision is None:
            return True
        present = self._present()
        listing = self._cached_listing()
        return all(_has_part(part, listing or present, present, is_sure=bool(listing)) for part in self.parts)

    def variants(self) -> dict[str, str | None]:
        """Each network's kind of weight files. The model decides it, never what happens to be in the cache."""
        listing = (self._cached_listing() or self._hub_listing()) if self.revision else self._present()
        return {part: _variant(part, listing) for part in self.parts if part in NETWORKS}

    def _present(self) -> set[str]:
        return {path.relative_to(self.folder).as_posix() for path in self.folder.glob("*/*") if path.is_file()}

    def _cached_listing(self) -> set[str]:
        """The hub's list of files, which a download saves before it fetches any."""
        from huggingface_hub import get_cached_repo_tree
        from huggingface_hub.errors import CachedRepoTreeNotFoundError

        try:
            return {file.path for file in get_cached_repo_tree(self.model, revision=self.revision)}
        except CachedRepoTreeNotFoundError:
            return set()

    def _hub_listing(self) -> set[str]:
        from huggingface_hub import list_repo_files

        try:
            return set(list_repo_files(self.model, revision=self.revision))
        except Exception:
            # The cache may still hold the model. If not, the download names the fault.
            return set()


def described(model: str, index: Path, safety_checker: bool) -> ModelFiles:
    """Refuses any model but Stable Diffusion."""
    try:
        entries = json.loads(index.read_text("utf-8"))
        pipeline = entries["_class_name"]
    except (OSError, ValueError, KeyError, TypeError):
        raise JastrowError(
            f"{index} is missing or damaged. Set `model` to a hub id or to a whole diffusers folder."
        ) from None
    if pipeline not in PIPELINES:
        raise JastrowError(
            f"{model} is a {pipeline}, not a plain Stable Diffusion 1.x, 2.x or XL model. Choose one that is."
        )
    needless = ["image_encoder"] if safety_checker else ["image_encoder", "safety_checker", "feature_extractor"]
    named = {part: entry for part, entry in entries.items() if isinstance(entry, list) and any(entry)}
    parts = {part: entry for part, entry in named.items() if part not in needless and not part.startswith("_")}
    return ModelFiles(model, index.parent, parts, [part for part in named if part in needless])


def _files(part: str, listing: Collection[str]) -> set[str]:
    return {path for path in listing if path.rpartition("/")[0] == part}


def _weights(part: str, listing: Collection[str], variant: str | None) -> list[set[str]]:
    """The part's weight files, in each format that it comes in."""
    formats: dict[str, set[str]] = {}
    for path in _files(part, listing):
        if (match := WEIGHTS.fullmatch(path.rpartition("/")[2])) and match["variant"] == variant:
            formats.setdefault(match["format"], set()).add(path)
    return list(formats.values())


def _variant(part: str, listing: Collection[str]) -> str | None:
    """Half-precision files serve only where there are no others: they need not hold the same weights, rounded."""
    return HALF if _weights(part, listing, HALF) and not _weights(part, listing, None) else None


def _has_part(part: str, listing: set[str], present: set[str], is_sure: bool) -> bool:
    """`is_sure` says that `listing` is the hub's own, and so shows which files the model lacks."""
    if part not in NETWORKS:
        return bool(_files(part, present)) and _files(part, listing) <= present
    variant = _variant(part, listing) if is_sure else None
    return f"{part}/config.json" in present and any(files <= present for files in _weights(part, listing, variant))
