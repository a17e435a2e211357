"""Where a model and its weights come from. Nothing here imports torch if the weights are on this machine."""

import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlparse

import jastrow
from jastrow import JastrowError, kit

INSTALL = "pip install './plugins/observers[torch]'"
CORNET = "https://s3.amazonaws.com/cornet-models/cornet_s-1d3f7974.pth"
TIMM_HUB = "hf-hub:"
WHOLE = ["model.safetensors", "pytorch_model.bin"]
SHARD_LISTS = [f"{name}.index.json" for name in WHOLE]
PROCESSOR = ["preprocessor_config.json", "processor_config.json"]
RESCALING = ("googlenet", "inception_v3")
"""torchvision's models that rescale their input if they are built with its weights, and otherwise do not."""


@dataclass(frozen=True)
class Source:
    library: str
    """timm, torchvision, transformers, cornet, file (a function in a .py file), module, or own."""
    spec: Any
    name: str

    @property
    def is_users(self) -> bool:
        """Whether the module's code may be anything."""
        return self.library in ("module", "file", "own")


def source_of(model: Any, own: dict[str, Any]) -> Source:
    if not isinstance(model, str):
        if not hasattr(model, "state_dict"):
            raise JastrowError(f"A model must be a name, a path or a torch.nn.Module, not a {type(model).__name__}.")
        return Source("module", model, type(model).__name__)
    if model in own:
        return Source("own", own[model], model)
    if match := re.fullmatch(r"(.+\.py):(\w+)", model):
        return Source("file", match.groups(), match[2])
    if Path(model).is_absolute():
        if not Path(model).is_dir():
            raise JastrowError(
                f"{model} is not a model's folder. For a checkpoint, name its architecture in `model` and the file in "
                "`weights`."
            )
        return Source("transformers", model, Path(model).name)
    if match := re.fullmatch(r"hf[-_]hub:(.+)", model):
        return Source("timm", TIMM_HUB + match[1], match[1].removeprefix("timm/"))
    owner, _, name = model.rpartition("/")
    if model.lower() == "cornet-s":
        return Source("cornet", None, "cornet-s")
    if owner == "torchvision" or model.lower() == "alexnet":
        return Source("torchvision", name.lower(), model)
    return Source("timm", name, name) if owner in ("", "timm") else Source("transformers", model, model)


def require_transformers(source: Source, name: str) -> None:
    if source.library != "transformers":
        raise JastrowError(f"{name} is no model of transformers. Give a hub id such as OWNER/NAME, or a folder.")


def require_whole(source: Source, missing: Iterable[str]) -> None:
    """transformers only warns of the tensors that a checkpoint lacks."""
    if absent := sorted(missing):
        raise JastrowError(
            f"The checkpoint of {source.name} lacks {absent[0]}, which would be random. Use a whole one."
        )


def _from_hub(repo: str, names: list[str], fetch: bool) -> Path | None:
    """The first of `names` that the repository has."""
    import huggingface_hub

    repo, _, branch = repo.partition("@")
    revision = branch or None
    for name in names:
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(repo, name, revision=revision), str):
            return Path(cached)
    if not fetch:
        return None
    for name in names:
        try:
            return Path(huggingface_hub.hf_hub_download(repo, name, revision=revision))
        except huggingface_hub.errors.LocalEntryNotFoundError:
            # The hub gave no answer on this file.
            if name == names[-1]:
                raise
        except huggingface_hub.errors.EntryNotFoundError:
            continue
    raise JastrowError(
        f"The repository {repo} has no {' or '.join(names)}. Name an image model of transformers, or write "
        f"{TIMM_HUB}OWNER/NAME for one of timm."
    )


def _hub_weights(repo: str, fetch: bool) -> list[Path | None]:
    """One file, or a list of shards and then each of them."""
    first = _from_hub(repo, WHOLE + SHARD_LISTS, fetch)
    if first is None or first.name in WHOLE:
        return [first]
    shards = sorted(set(json.loads(first.read_bytes())["weight_map"].values()))
    return [first, *(_from_hub(repo, [shard], fetch) for shard in shards)]


def _from_url(url: str, fetch: bool, is_hashed: bool = False) -> Path | None:
    """Where torch, torchvision and timm keep it. With `is_hashed`, its name ends in the start of its SHA-256."""
    cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "torch")
    name = urlparse(url).path.rpartition("/")[2]
    path = Path(os.environ.get("TORCH_HOME", cache)).expanduser() / "hub" / "checkpoints" / name
    if fetch and not path.exists():
        import torch

        path.parent.mkdir(parents=True, exist_ok=True)
        digest = torch.hub.HASH_REGEX.search(name) if is_hashed else None
        try:
            torch.hub.download_url_to_file(url, str(path), hash_prefix=digest[1] if digest else None)
        except (OSError, RuntimeError) as error:
            raise JastrowError(
                f"Could not download {url} ({error}). Check the connection, or download it elsewhere and save it "
                f"as {path}."
            ) from None
    return path if path.exists() else None


def timm_config(name: str) -> Any:
    import timm

    if not timm.is_model(name):
        raise kit.unknown("timm model", name, [], _nearest(name, timm.list_models()))
    try:
        return timm.models.get_pretrained_cfg(name)
    except RuntimeError:
        raise kit.unknown("timm model", name, timm.list_pretrained(name.partition(".")[0] + ".*")) from None


def _nearest(name: str, known: list[str]) -> str:
    import difflib

    near = difflib.get_close_matches(name.partition(".")[0], known, n=1)
    return (
        f"Did you mean {near[0]!r}?" if near else "Write a timm name, torchvision/NAME or a hub id such as OWNER/NAME."
    )


def torchvision_weights(name: str) -> Any:
    from torchvision import models

    if name not in models.list_models(models):
        raise kit.unknown("torchvision model", name, models.list_models(models))
    published = models.get_model_weights(name).__members__
    return published.get("IMAGENET1K_V1", published["DEFAULT"])


def locate(source: Source, fetch: bool = True) -> list[Path] | None:
    """The files of a model's pretrained weights; None if they must be downloaded and `fetch` is off."""
    try:
        files = _files(source, fetch)
    except JastrowError:
        raise
    except Exception as error:
        raise JastrowError(
            f"Could not download the weights of {source.name} ({type(error).__name__}). Check the name and the "
            "connection, or download them elsewhere and give the file as `weights`."
        ) from None
    return None if None in files else [file for file in files if file]


def _timm_files(name: str, fetch: bool) -> list[Path | None]:
    if name.startswith(TIMM_HUB):
        return [_from_hub(name.removeprefix(TIMM_HUB), each, fetch) for each in (["config.json"], WHOLE)]
    if "." in name and (cached := _from_hub(f"timm/{name}", WHOLE, fetch=False)):
        return [cached]
    config = timm_config(name)
    if config and config.hf_hub_id:
        return [_from_hub(config.hf_hub_id, [config.hf_hub_filename] if config.hf_hub_filename else WHOLE, fetch)]
    if config and config.url:
        return [_from_url(config.url, fetch)]
    raise JastrowError(f"timm has no pretrained weights for {name}. Choose another model, or give `weights`.")


def _files(source: Source, fetch: bool) -> list[Path | None]:
    if source.library == "timm":
        return _timm_files(source.spec, fetch)
    if source.library == "transformers":
        if Path(source.spec).is_absolute():
            return [path for path in sorted(Path(source.spec).iterdir()) if path.is_file()]
        settings = [_from_hub(source.spec, each, fetch) for each in (["config.json"], PROCESSOR)]
        return [*settings, *_hub_weights(source.spec, fetch)]
    if source.library == "torchvision":
        return [_from_url(torchvision_weights(source.spec).url, fetch, is_hashed=True)]
    if source.library == "cornet":
        return [_from_url(CORNET, fetch)]
    assert source.is_users, "A library's weights must be listed here, or no key would cover them."
    return []


def checkpoint(path: str) -> Path:
    return kit.find_files([path], jastrow.limits.WEIGHTS_BYTES)[0]
