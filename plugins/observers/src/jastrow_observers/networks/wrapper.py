"""The one place with hooks: any torch module as a `jastrow.Network`."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import count
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

import jastrow
from jastrow import Gradients, JastrowError
from jastrow_observers.networks.anatomy import Anatomy, tensor_of
from jastrow_observers.networks.framing import Framing
from jastrow_observers.networks.memory import keep_freed_memory

Grid = tuple[int, int] | None
DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


class _DeepEnough(Exception):
    """Ends a forward pass once every layer asked for has run."""


def device_of(name: str) -> torch.device:
    best = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=best if name == "auto" else name).device
    except (RuntimeError, AssertionError):
        raise JastrowError(f"There is no device {name!r} here. Use device = 'auto' or 'cpu'.") from None


def as_map(values: Tensor, height: int, width: int) -> Tensor:
    """A layer's output as (image, channel, y, x), for an input of this size. Class tokens are left out."""
    if values.ndim == 3:
        for patch in (16, 14, 32, 8, 4):
            rows, columns = height // patch, width // patch
            if rows * columns and 0 <= values.shape[1] - rows * columns <= 8:
                return values[:, -rows * columns :].unflatten(1, (rows, columns)).permute(0, 3, 1, 2)
    if values.ndim != 4:
        return values.flatten(1)[..., None, None]
    _, first, second, third = values.shape
    channels_last = abs(first * width - second * height) < abs(second * width - third * height)
    return values.permute(0, 3, 1, 2) if channels_last and second > 1 and first <= height else values


def pool(values: Tensor, grid: Grid) -> Tensor:
    if grid is None:
        return values
    size = (min(grid[0], values.shape[2]), min(grid[1], values.shape[3]))
    # Apple's GPU backend pools only to sizes that divide evenly.
    return nn.functional.adaptive_avg_pool2d(values.cpu() if values.is_mps else values, size).to(values.device)


class TorchNetwork:
    """A module, its input's framing, and a `head` that turns its output into two scores, negative and positive.

    With `cut`, the head reads that layer's map instead, and deeper layers never run. `link` turns scores into
    the probability of the positive answer. A layer that runs several times is read at its last time step,
    unless its name ends in `@0`, `@1` and so on.
    """

    def __init__(
        self,
        module: nn.Module,
        framing: Framing | None = None,
        *,
        head: Callable[[Tensor], Tensor] = lambda output: output,
        cut: str | None = None,
        link: Callable[[Tensor], Tensor] = lambda scores: scores.softmax(1)[:, 1],
        layers: Sequence[str] = (),
        device: str = "auto",
        precision: str = "fp32",
        tag: str = "",
    ) -> None:
        self.module, self.framing, self.tag = module, framing or Framing(), tag
        self.head, self.cut, self.link = head, cut, link
        self.device, self.dtype = device_of(device), DTYPES[precision]
        self.anatomy = Anatomy(module.cpu(), self.framing.size or 128)
        self.stages = self.anatomy.stages(list(layers))
        if self.device.type == "cpu":
            keep_freed_memory()
        elif self.device.type == "cuda":
            # By default cuDNN rounds float32 convolutions to 10 bits.
            torch.backends.cudnn.allow_tf32 = False

    def but(self, **changes: Any) -> Self:
        """The same module with another `head`, `cut` or `link`."""
        other = copy.copy(self)
        vars(other).update(changes)
        return other

    @property
    def layers(self) -> list[str]:
        if self.cut is None:
            return self.stages
        return [name for name in self.stages if self._depth(name) < self._depth(self.cut)] + [self.cut]

    @property
    def focus(self) -> str:
        return self.anatomy.focus(self.stages, self.cut)

    def parameters(self) -> int:
        """The number of weights up to the head."""
        used = [name for name in self.anatomy.order if self.cut is None or self._depth(name) <= self._depth(self.cut)]
        weights = (
            self.module.parameters()
            if self.cut is None
            else (p for n in used for p in self.module.get_submodule(n).parameters())
        )
        return sum(parameter.numel() for parameter in set(weights))

    def _place(self, layer: str) -> tuple[str, int]:
        name, _, step = layer.partition("@")
        if not (calls := self.anatomy.calls[name]):
            raise jastrow.unknown("layer", name, [*self.stages, *self.anatomy.order])
        if step and not (step.isdigit() and int(step) < calls):
            raise JastrowError(f"The layer {name} has the time steps 0 to {calls - 1}, so not {step!r}.")
        return name, int(step) if step else calls - 1

    def _depth(self, layer: str) -> int:
        return self.anatomy.order[self._place(layer)[0]]

    def prepare(self, images: np.ndarray) -> np.ndarray:
        return self.framing(images)

    def _run(
        self, framed: np.ndarray, taps: Mapping[str, Callable[[Tensor], Any]], scores: bool, tuned: bool = True
    ) -> Any:
        """One pass, no deeper than needed. Each tap gets its layer's output, and may return a replacement."""
        wanted = [(*self._place(layer), tap) for layer, tap in taps.items()]
        reached: list[Tensor] = []
        if scores and self.cut:
            wanted.append((*self._place(self.cut), lambda output: reached.append(output.clone())))
        faster = self.anatomy.tuned if tuned else None
        if faster and faster[1] & {name for name, _, _ in wanted}:
            faster = None
        module = faster[0] if faster else self.module
        if next(module.parameters(), torch.empty(0, device=self.device)).device != self.device:
            # Weights that were moved in inference mode could never give gradients.
            with torch.inference_mode(False):
                module.to(self.device)
        x = torch.from_numpy(framed).to(self.device).permute(0, 3, 1, 2).float()
        mean, std = (x.new_tensor(values).view(1, -1, 1, 1) for values in (self.framing.mean, self.framing.std))
        x = x.div_(255).sub_(mean).div_(std)
        left = len(wanted)

        def hook(step: int, tap: Callable[[Tensor], Any]) -> Callable[..., Any]:
            clock = count()

            def call(_module: nn.Module, _inputs: Any, output: Any) -> Any:
                nonlocal left
                if next(clock) != step:
                    return None
                replacement, left = tap(tensor_of(output)), left - 1
                if left == 0 and (self.cut or not scores):
                    raise _DeepEnough
                return (
                    (replacement, *output[1:]) if replacement is not None and isinstance(output, tuple) else replacement
                )

            return call

        hooks = [module.get_submodule(name).register_forward_hook(hook(step, tap)) for name, step, tap in wanted]
        try:
            with suppress(_DeepEnough), torch.autocast(self.device.type, self.dtype, self.dtype != torch.float32):
                reached.append(tensor_of(module(x if self.anatomy.tuned else x.contiguous())))
        finally:
            for handle in hooks:
                handle.remove()
        if not scores:
            return None
        return self.head(as_map(reached[0].float(), *framed.shape[1:3]) if self.cut else reached[0].float())

    def forward(self, framed: np.ndarray) -> Tensor:
        """Scores from the module itself, with gradients, for training."""
        scores: Tensor = self._run(framed, {}, scores=True, tuned=False)
        return scores

    @torch.inference_mode()
    def scores(self, framed: np.ndarray) -> Tensor:
        """The head's scores, in float64, for images that have been through `prepare`."""
        scores: Tensor = self._run(framed, {}, scores=True).cpu().double()
        if not scores.isfinite().all():
            raise JastrowError("The network's output is not finite. Check its weights, and use precision fp32.")
        return scores

    def answers(self, images: np.ndarray) -> np.ndarray:
        return self.link(self.scores(self.prepare(images))).numpy()

    @torch.inference_mode()
    def pooled(self, framed: np.ndarray, wanted: Sequence[tuple[str, Grid]]) -> dict[tuple[str, Grid], np.ndarray]:
        """Each (layer, grid) from one pass, for images that have been through `prepare`."""
        found = {}

        def tap(layer: str) -> Callable[[Tensor], None]:
            def keep(output: Tensor) -> None:
                values = as_map(output.float(), *framed.shape[1:3])
                for grid in (grid for name, grid in wanted if name == layer):
                    # A copy, since an in-place ReLU may overwrite the output next.
                    found[layer, grid] = np.array(pool(values, grid).cpu().numpy(), order="C")

            return keep

        self._run(framed, {layer: tap(layer) for layer, _ in wanted}, scores=False)
        return found

    def activations(self, images: np.ndarray, layers: Sequence[str], grid: Grid = None) -> dict[str, np.ndarray]:
        found = self.pooled(self.prepare(images), [(layer, grid) for layer in layers])
        return {layer: found[layer, grid] for layer in layers}

    def gradients(self, images: np.ndarray, layer: str, targets: Sequence[int] | None) -> Gradients:
        if self.cut and self._depth(layer) > self._depth(self.cut):
            raise JastrowError(f"{layer} lies beyond {self.cut}, where this observer reads. Choose an earlier layer.")
        framed, leaves = self.prepare(images), []

        def start_graph(output: Tensor) -> Tensor:
            # Nothing before this layer is recorded, so the backward pass ends here.
            torch.set_grad_enabled(True)
            leaves.append(output.detach().requires_grad_())
            return leaves[0].clone()

        with torch.no_grad():
            scores = self._run(framed, {layer: start_graph}, scores=True)
            chosen = scores.argmax(1) if targets is None else torch.as_tensor(list(targets), device=scores.device)
            (gradient,) = torch.autograd.grad(scores.gather(1, chosen[:, None]).sum(), leaves)
        maps = (as_map(values.detach().float(), *framed.shape[1:3]).cpu().numpy() for values in (leaves[0], gradient))
        return Gradients(
            next(maps), next(maps), chosen.cpu().numpy(), self.link(scores.detach().cpu().double()).numpy()
        )
