"""Where a model and its weights come from. Nothing here imports torch if the weights are on this machine."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jastrow
from jastrow import JastrowError, kit

INSTALL = "pip install './plugins/observers[torch]'"
CORNET = "https://s3.amazonaws.com/cornet-models/cornet_s-1d3f7974.pth"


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
    owner, _, name = model.rpartition("/")
    if model.lower() == "cornet-s":
        return Source("cornet", None, "cornet-s")
    if owner == "torchvision" or model.lower() == "alexnet":
        return Source("torchvision", name.lower(), model)
    return Source("timm", name, name) if owner in ("", "timm") else Source("transformers", model, model)


def _from_hub(repo: str, names: list[str], fetch: bool) -> Path | None:
    """The first of `names` that the repository has."""
    import huggingface_hub

    for name in names:
        if isinstance(cached := huggingface_hub.try_to_load_from_cache(repo, name), str):
            return Path(cached)
    for name in names if fetch else []:
        try:
            return Path(huggingface_hub.hf_hub_download(repo, name))
        except huggingface_hub.errors.EntryNotFoundError:
            if name == names[-1]:
                raise
    return None


def _from_url(url: str, fetch: bool) -> Path | None:
    cache = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "torch")
    path = Path(os.environ.get("TORCH_HOME", cache)).expanduser() / "hub" / "checkpoints" / url.rpartition("/")[2]
    if fetch and not path.exists():
        import torch

        path.parent.mkdir(parents=True, exist_ok=True)
        # These files' names end in the start of their SHA-256.
        torch.hub.download_url_to_file(url, str(path), hash_prefix=path.stem.rpartition("-")[2])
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
    return models.get_model_weights(name)["IMAGENET1K_V1"]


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


def _files(source: Source, fetch: bool) -> list[Path | None]:
    names = ["model.safetensors", "pytorch_model.bin"]
    if source.library == "timm":
        if "." in source.spec and (cached := _from_hub(f"timm/{source.spec}", names, fetch=False)):
            return [cached]
        config = timm_config(source.spec)
        if not (config and config.hf_hub_id):
            raise JastrowError(
                f"timm has no pretrained weights for {source.name}. Choose another model, or give `weights`."
            )
        return [_from_hub(config.hf_hub_id, [config.hf_hub_filename] if config.hf_hub_filename else names, fetch)]
    if source.library == "transformers":
        if Path(source.spec).is_absolute():
            return [path for path in sorted(Path(source.spec).iterdir()) if path.is_file()]
        return [_from_hub(source.spec, each, fetch) for each in (["config.json"], ["preprocessor_config.json"], names)]
    if source.library == "torchvision":
        return [_from_url(torchvision_weights(source.spec).url, fetch)]
    if source.library == "cornet":
        return [_from_url(CORNET, fetch)]
    assert source.is_users, "A library's weights must be listed here, or no key would cover them."
    return []


def checkpoint(path: str) -> Path:
    return kit.find_files([path], jastrow.limits.WEIGHTS_BYTES)[0]
