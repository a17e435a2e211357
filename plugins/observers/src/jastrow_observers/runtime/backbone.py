"""The one place with hooks: a torch module, run as deep as a head or a probe needs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from jastrow import JastrowError, kit
from jastrow_observers.runtime import landmarks, tiling
from jastrow_observers.runtime.anatomy import Anatomy
from jastrow_observers.runtime.framing import Framing
from jastrow_observers.runtime.layouts import Layout
from jastrow_observers.runtime.memory import keep_freed_memory
from jastrow_observers.runtime.outputs import tensor_of, with_tensor
from jastrow_observers.runtime.recall import Found, Read, Recall
from jastrow_observers.runtime.resetting import random_copy
from jastrow_observers.runtime.threads import own_hook

NO_CHANNELS_LAST = ("mps",)
"""The devices where batch norm's backward pass can crash in that layout (pytorch issue 188371)."""
Grid = tuple[int, int] | None
Tap = Callable[[Tensor], Tensor | None]
"""Gets a layer's output, and may return a replacement."""
TRIAL_SIZE = (128, 128)
"""For a model that has no size of its own."""
OUTPUT: Read = kit.Tap.OUTPUT, None


@dataclass(frozen=True)
class Head:
    """How an answer is read from a module."""

    scores: Callable[[Tensor], Tensor] = lambda output: output
    """From the module's output to two scores, negative and positive."""
    cut: str | None = None
    """A layer whose map `scores` gets instead. Deeper layers then never run."""
    link: Callable[[Tensor], Tensor] = lambda scores: scores.softmax(1)[:, 1]
    """From the scores to the probability of the positive answer."""
    categories: tuple[str, ...] = ()
    """The words of more than two answers. `scores` and `link` then give a value for each."""
    grid: Grid = None
    """The rows and columns of the map at `cut` that `scores` needs, if it averages that map down anyway."""


class _DeepEnough(BaseException):
    """Ends a forward pass once every layer asked for has run.

    On an `Exception`, torch would loop over each layer's hooks, which another thread may be changing.
    """


def pool(values: Tensor, grid: Grid) -> Tensor:
    if grid is None:
        return values
    size = (min(grid[0], values.shape[2]), min(grid[1], values.shape[3]))
    # Apple's GPU backend pools only to sizes that divide evenly.
    return nn.functional.adaptive_avg_pool2d(values.cpu() if values.is_mps else values, size).to(values.device)


class Backbone:
    """A module with its input's framing. It takes `framed` images, which have been through that.

    A layer that runs several times is read at its last time step, unless its name ends in `@0`, `@1` and so on.
    With `is_stored`, what it gives is kept in the store, and its weights must not change.
    """

    def __init__(
        self,
        module: nn.Module,
        framing: Framing | None = None,
        layers: Sequence[str] = (),
        device: str = "auto",
        precision: str = "fp32",
        tag: str = "",
        untrained: Callable[[int], nn.Module] | None = None,
        is_stored: bool = False,
    ) -> None:
        self._is_stored = is_stored
        self._untrained, self._precision = untrained or partial(random_copy, module), precision
        self.module, self.framing, self.tag = module, framing or Framing(), tag
        self.device, self.dtype = kit.torch_device(torch, device), kit.torch_dtype(torch, precision)
        memory_format = torch.contiguous_format if self.device.type in NO_CHANNELS_LAST else torch.channels_last
        self.anatomy = Anatomy(module.cpu(), self.framing.shape if self.framing.size else TRIAL_SIZE, memory_format)
        self._declared, self._colours = list(layers), (self.framing.mean, self.framing.std)

    @cached_property
    def stages(self) -> list[str]:
        return landmarks.stages(self.anatomy, self._declared)

    @cached_property
    def focus(self) -> str:
        return landmarks.focus(self.anatomy, self.stages[-1])

    @property
    def memory_format(self) -> torch.memory_format:
        """That of the input, and of the weights in training."""
        return self.anatomy.memory_format if self.anatomy.tuned else torch.contiguous_format

    def untrained(self, seed: int) -> "Backbone":
        twin, device = self._untrained(seed), str(self.device)
        return Backbone(twin, self.framing, self.stages, device, self._precision, is_stored=self._is_stored)

    @cached_property
    def recall(self) -> Recall | None:
        if not (self._is_stored and self.parameters() and (store := kit.store())):
            return None
        settings = [self._colours, self.framing.bgr, self._precision, self.device.type, tiling.is_possible()]
        return Recall(store, self.anatomy, settings)

    def describe(self, height: int, width: int) -> dict[str, str]:
        """What it is and how it is shown images of this size, for the provenance."""
        return {"weights": self.tag, "framing": self.framing.describe(height, width), "device": self.device.type}

    def parameters(self, cut: str | None = None) -> int:
        """The number of weights up to a layer, or in all."""
        names = [name for name in self.anatomy.order if self.depth(name) <= self.depth(cut)] if cut else [""]
        weights = {weight for name in names for weight in self.module.get_submodule(name).parameters()}
        return sum(weight.numel() for weight in weights)

    def _place(self, layer: str) -> tuple[str, int]:
        name, _, step = layer.partition("@")
        if not (calls := self.anatomy.calls[name]):
            raise kit.unknown("layer", name, [*self.stages, *self.anatomy.order])
        if step and not (step.isdigit() and int(step) < calls):
            raise JastrowError(f"The layer {name} has the time steps 0 to {calls - 1}, so not {step!r}.")
        return name, int(step) if step else calls - 1

    def depth(self, layer: str) -> int:
        return self.anatomy.order[self._place(layer)[0]]

    def layout(self, layer: str, framed: np.ndarray) -> Layout:
        """How a layer's output is arranged, for images of this size."""
        name, step = self._place(layer)
        height, width = framed.shape[1:3]
        layouts = self.anatomy.layouts((height, width))
        steps = layouts.get(name, [])
        if len(steps) == self.anatomy.calls[name] and (layout := steps[step]):
            return layout
        others = [stage for stage in self.stages if stage != name and all(layouts.get(stage, [None]))]
        fix = f"Choose another layer, such as {others[-1]}." if others else "Choose another layer or model."
        raise JastrowError(
            f"The grid of the layer {layer} cannot be known: traced from a {width} x {height} image, its values are "
            f"not one vector for each place. They may be split among heads, or be tokens that have no place. {fix}"
        )

    def run(self, framed: np.ndarray, taps: Mapping[str, Tap], head: Head | None, train_in: Any = None) -> Any:
        """One pass, no deeper than needed, which gives the head's scores. Training names its dtype in `train_in`."""
        wanted = [(*self._place(layer), tap) for layer, tap in taps.items()]
        reached: list[Tensor] = []
        cut_layout = self.layout(head.cut, framed) if head and head.cut else None
        if head and head.cut:
            wanted.append((*self._place(head.cut), lambda output: reached.append(output.clone())))
        module = self.module if train_in else self._fastest({name for name, _, _ in wanted})
        needs_output = head is not None and not head.cut
        left = len(wanted)

        def hook(step: int, tap: Tap) -> Callable[..., Any]:
            clock = count()

            def call(_module: nn.Module, _inputs: Any, output: Any) -> Any:
                nonlocal left
                if next(clock) != step:
                    return None
                replacement = tap(tensor_of(output))
                left -= 1
                if left == 0 and not needs_output:
                    raise _DeepEnough
                return None if replacement is None else with_tensor(output, replacement)

            return call

        if self.device.type == "cpu":
            keep_freed_memory(is_training=bool(train_in))
        x, dtype = self._input(framed, module), train_in or self.dtype
        try:
            with ExitStack() as hooks, suppress(_DeepEnough):
                for name, step, tap in wanted:
                    hooks.enter_context(own_hook(module.get_submodule(name), hook(step, tap)))
                with torch.autocast(self.device.type, dtype, dtype != torch.float32):
                    reached.append(tensor_of(module(x)))
        except Exception:
            # If the images' size is the cause, this says so.
            self.anatomy.require_size((framed.shape[1], framed.shape[2]))
            raise
        if head is None:
            return None
        output = reached[0].float()
        return head.scores(cut_layout.as_map(output, len(framed)) if cut_layout else output)

    def _fastest(self, tapped: set[str]) -> nn.Module:
        """The tuned copy, unless tuning has altered a layer that is read."""
        tuned, altered = self.anatomy.tuned or (self.module, set())
        return self.module if altered & tapped else tuned

    def _input(self, framed: np.ndarray, module: nn.Module) -> Tensor:
        """Normalised, and on the device, as `module` then is too."""
        if any(weight.device != self.device for weight in islice(module.parameters(), 1)):
            # Weights that were moved in inference mode could never give gradients.
            with torch.inference_mode(False):
                module.to(self.device)
        # Whole rows at a time, since a loop over three colours is not vectorised.
        rows = torch.from_numpy(framed).to(self.device).flatten(2).float()
        mean, std = (rows.new_tensor(values).expand(framed.shape[2:]).flatten() for values in self._colours)
        x = rows.div_(255).sub_(mean).div_(std).view(framed.shape).permute(0, 3, 1, 2)
        return (x.flip(1) if self.framing.bgr else x).contiguous(memory_format=self.memory_format)

    @torch.inference_mode()
    def scores(self, framed: np.ndarray, head: Head) -> Tensor:
        """In float64."""
        read = (head.cut, head.grid) if head.cut else OUTPUT
        scores = head.scores(torch.from_numpy(self.pooled(framed, [read])[read]).to(self.device)).cpu().double()
        if not scores.isfinite().all():
            raise JastrowError("The network's output is not finite. Check its weights, and use precision fp32.")
        return scores

    def pooled(self, framed: np.ndarray, wanted: Sequence[Read]) -> Found:
        """Each (layer, grid), from the store or else from one pass."""
        if self.recall is None:
            return self._pass(framed, wanted)
        return self.recall.read(framed, wanted, lambda new: self._pass(new, [*wanted, *self._ahead(new, wanted)]))

    def _ahead(self, framed: np.ndarray, wanted: Sequence[Read]) -> list[Read]:
        """What else the study will read. A layer that cannot be read is left for the step that asks for it."""
        altered = self.anatomy.tuned[1] if self.anatomy.tuned else set()

        def is_readable(layer: str) -> bool:
            with suppress(JastrowError):
                return layer == kit.Tap.OUTPUT or (bool(self.layout(layer, framed)) and layer not in altered)
            return False

        read, reads = [layer for layer, _ in wanted], []
        # The stages that a probe sees depend on how deep the observers read, so those come first.
        for tap in sorted(kit.taps_ahead(), key=lambda tap: tap.layer == kit.Tap.LAYERS):
            layers = list(filter(is_readable, self._meant(tap.layer, read)))
            read += layers
            reads += [(layer, tap.grid) for layer in layers]
        return reads

    def _meant(self, layer: str, read: list[str]) -> list[str]:
        match layer:
            case kit.Tap.STAGES:
                return self.stages
            case kit.Tap.DEEPEST:
                return self.stages[-1:]
            case kit.Tap.LAYERS:
                own = [name for name in dict.fromkeys(read) if name != kit.Tap.OUTPUT]
                end = np.inf if kit.Tap.OUTPUT in read else max(map(self.depth, own))
                return [*(name for name in self.stages if self.depth(name) < end), *own]
        return [layer]

    @torch.inference_mode()
    def _pass(self, framed: np.ndarray, wanted: Sequence[Read]) -> Found:
        found, layers = {}, [layer for layer, _ in wanted if layer != kit.Tap.OUTPUT]

        def tap(layer: str) -> Callable[[Tensor], None]:
            layout = self.layout(layer, framed)

            def keep(output: Tensor) -> None:
                values = layout.as_map(output.float(), len(framed))
                for grid in {grid for name, grid in wanted if name == layer}:
                    # A copy, since an in-place ReLU may overwrite the output next.
                    found[layer, grid] = np.array(pool(values, grid).cpu().numpy(), order="C")

            return keep

        output = self.run(framed, {layer: tap(layer) for layer in layers}, Head() if OUTPUT in wanted else None)
        return found if output is None else found | {OUTPUT: np.array(output.cpu().numpy(), order="C")}
