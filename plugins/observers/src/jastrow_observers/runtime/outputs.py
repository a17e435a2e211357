"""A module may give a tensor, or a tuple, a list or a record that begins with one."""

import copy
from typing import Any

from torch import Tensor


def tensor_of(output: Any) -> Any:
    """The main tensor of a module's output."""
    if hasattr(output, "logits"):
        return output.logits
    if isinstance(output, dict):
        output = list(output.values())
    return output[0] if isinstance(output, tuple | list) and output else output


def with_tensor(output: Any, tensor: Tensor) -> Any:
    """The same output, with another main tensor."""
    if isinstance(output, dict):
        changed = copy.copy(output)
        changed["logits" if "logits" in output else next(iter(output))] = tensor
        return changed
    if isinstance(output, tuple | list):
        members = [tensor, *output[1:]]
        is_named = hasattr(output, "_fields")
        return type(output)(*members) if is_named else type(output)(members)
    return tensor
