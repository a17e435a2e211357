"""A training run's state between epochs, as one safetensors file."""

import json
import re
import zlib
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from jastrow import JastrowError, kit
from jastrow_observers.models.loading import restore

History = list[dict[str, float]]


def state_of(module: nn.Module) -> dict[str, Tensor]:
    return {key: value.detach().cpu().contiguous().clone() for key, value in module.state_dict().items()}


def _checksum(tensors: dict[str, Tensor], run: str) -> str:
    checksum = zlib.crc32(run.encode())
    for key in sorted(tensors):
        checksum = zlib.crc32(tensors[key].flatten().view(torch.uint8).numpy().data, checksum)
    return str(checksum)


def save(path: Path, module: nn.Module, adam: Any, scaler: Any, history: History) -> None:
    tensors = state_of(module)
    for index, moments in adam.state_dict()["state"].items():
        tensors |= {f"adam/{index}/{name}": values.cpu().contiguous() for name, values in moments.items()}
    run = json.dumps([history, scaler.state_dict()])
    with kit.atomic(path) as temporary:
        try:
            save_file(tensors, temporary, {"run": run, "checksum": _checksum(tensors, run)})
        except SafetensorError as error:
            # The core knows a full disk by its error number, which safetensors gives only as text.
            number = re.search(r"os error (\d+)", str(error))
            raise OSError(number and int(number[1]), str(error)) from None


def resume(path: Path, module: nn.Module, adam: Any, scaler: Any) -> History:
    damaged = JastrowError(f"{path} is damaged. Restore it, or delete it to begin that training again.")
    try:
        tensors = load_file(path)
        with safe_open(path, "pt") as file:
            facts = file.metadata()
    except SafetensorError:
        raise damaged from None
    if "checksum" in facts and facts["checksum"] != _checksum(tensors, facts.get("run", "")):
        raise damaged
    moments: dict[int, dict[str, Tensor]] = {}
    for key in [key for key in tensors if key.startswith("adam/")]:
        _, index, name = key.split("/")
        moments.setdefault(int(index), {})[name] = tensors.pop(key).clone()
    restore(module, tensors)
    adam.load_state_dict(adam.state_dict() | {"state": moments})
    history, scaling = json.loads(facts["run"])
    if scaling:
        scaler.load_state_dict(scaling)
    return list(history)
