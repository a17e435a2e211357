"""What one trial pass reveals about a module: its layers, and a faster copy that gives the same answers."""

import copy
import re
from collections import Counter, OrderedDict
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from jastrow import JastrowError


def tensor_of(output: Any) -> Any:
    """The main tensor of a module's output."""
    if hasattr(output, "logits"):
        return output.logits
    if isinstance(output, dict):
        output = list(output.values())
    return output[0] if isinstance(output, tuple | list) and output else output


class Anatomy:
    def __init__(self, module: nn.Module, side: int) -> None:
        self.module = module.eval()
        self.sample = torch.randn((1, 3, side, side), generator=torch.Generator().manual_seed(0))
        self.calls: Counter[str] = Counter()
        self.order: dict[str, int] = {}
        """When each layer last finished."""
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._norms: dict[str, list[str]] = {}
        """For each batch norm, the layers whose output it takes as it is, the innermost first."""
        makers: dict[int, tuple[torch.Tensor, list[str]]] = {}

        def watch(name: str, part: nn.Module, inputs: Any, output: Any) -> None:
            if isinstance(output := tensor_of(output), torch.Tensor):
                self.calls[name] += 1
                self.order[name], self.shapes[name] = self.calls.total(), tuple(output.shape)
                if isinstance(part, nn.BatchNorm2d) and id(inputs[0]) in makers:
                    self._norms[name] = list(makers[id(inputs[0])][1])
                makers.setdefault(id(output), (output, []))[1].append(name)

        hooks = [part.register_forward_hook(partial(watch, name)) for name, part in module.named_modules() if name]
        try:
            with torch.no_grad():
                self.expected = tensor_of(module(self.sample))
        except RuntimeError as error:
            raise JastrowError(
                f"The model fails on a {side} x {side} RGB image ({error}). Set `size` to what it takes."
            ) from None
        finally:
            for hook in hooks:
                hook.remove()

    def stages(self, declared: list[str]) -> list[str]:
        """At most six layers that span the depth."""
        spatial = {name for name, shape in self.shapes.items() if len(shape) > 2 and np.prod(shape[2:]) > 1}
        found = [name for name in declared if name in spatial]
        prefix = ""
        while not found and spatial:
            # Go down through mere wrappers, to the level at which the depth is shared out.
            sizes = Counter(
                prefix + name[len(prefix) :].partition(".")[0] for name in spatial if name.startswith(prefix)
            )
            largest, size = sizes.most_common(1)[0]
            if size > 1 and size >= 0.8 * sizes.total():
                prefix = f"{largest}."
            else:
                blocks = [name for name in sizes if sizes[name] > 1 and name in spatial]
                found = blocks if len(blocks) > 1 else [name for name in spatial if name in sizes] or list(spatial)
        found = sorted(found or self.shapes, key=self.order.__getitem__)
        return [found[i] for i in np.unique(np.linspace(0, len(found) - 1, min(6, len(found))).round().astype(int))]

    def focus(self, stages: list[str]) -> str:
        """Where Grad-CAM looks: the last map before pooling, or a transformer's last block's first norm."""
        names = sorted(self.shapes, key=self.order.__getitem__)
        norms = [name for name in names if name.endswith((".norm1", ".layernorm_before", ".ln_1"))]
        if norms and len(self.shapes[norms[-1]]) == 3:
            return norms[-1]
        kinds = {name: type(part).__name__ for name, part in self.module.named_modules()}
        averages = [name for name in names if "Pool" in kinds[name] and "Max" not in kinds[name]]
        before = names[: names.index(averages[-1])] if averages else names
        maps = [name for name in before if len(self.shapes[name]) == 4 and np.prod(self.shapes[name][2:]) > 1]
        last = [name for name in maps if name not in averages]
        return last[-1] if last and self.order[last[-1]] >= self.order[stages[-1]] else stages[-1]

    @torch.inference_mode(False)
    @torch.enable_grad()
    def last_operation(self) -> str:
        """What the output comes from, reshaping aside, such as "Sigmoid", "Softmax" or "Addmm"."""
        node = tensor_of(self.module(self.sample.clone().requires_grad_())).grad_fn
        while node and re.match("(Unsafe)?View|Reshape|Squeeze|Unsqueeze|Clone|Select|ToCopy", node.name()):
            node = node.next_functions[0][0]
        return node.name().partition("Backward")[0] if node else ""

    @cached_property
    @torch.inference_mode(False)
    def tuned(self) -> tuple[nn.Module, set[str]] | None:
        """A channels-last copy with batch norms folded into their convolutions, and the layers that this alters.

        None if the copy's output differs, as it does where a convolution also feeds something else.
        """
        tuned, altered = copy.deepcopy(self.module).cpu().eval(), set()
        try:
            for name, makers in self._norms.items():
                conv, norm = tuned.get_submodule(makers[0]), tuned.get_submodule(name)
                if isinstance(conv, nn.Conv2d) and self.calls[makers[0]] == self.calls[name] == 1:
                    tuned.set_submodule(makers[0], fuse_conv_bn_eval(conv, norm))  # type: ignore[arg-type]
                    # timm's norms hold their activation as a child.
                    tuned.set_submodule(name, nn.Sequential(OrderedDict(norm.named_children())))
                    altered.update(makers)
            tuned = tuned.to(memory_format=torch.channels_last).eval().requires_grad_(False)
            with torch.no_grad():
                output = tensor_of(tuned(self.sample.contiguous(memory_format=torch.channels_last)))
        except (RuntimeError, AssertionError):
            return None
        return (tuned, altered) if (output - self.expected).abs().max() <= 1e-3 * self.expected.abs().max() else None
