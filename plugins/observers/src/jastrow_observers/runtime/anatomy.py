"""What trial passes reveal about a module: its layers, their grids, and a faster copy that gives the same answers."""

import copy
import re
import threading
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval
from torch.utils.weak import WeakIdKeyDictionary

from jastrow import JastrowError
from jastrow_observers.runtime.layouts import Layout, layout_of
from jastrow_observers.runtime.outputs import tensor_of, with_tensor
from jastrow_observers.runtime.packing import pack
from jastrow_observers.runtime.threads import own_hook
from jastrow_observers.runtime.tiling import tile
from jastrow_observers.runtime.tracing import IMAGES, Tracer

Size = tuple[int, int]
"""Height and width."""
Watcher = Callable[[str, nn.Module, Any, Tensor], Tensor | None]
"""Gets a layer's name, the layer, its inputs and its output, and may return a replacement."""
LIBRARIES = ("torch", "timm", "torchvision", "transformers")
_ONE_TRIAL = threading.RLock()
"""A trial changes the module while it lasts, so no thread may begin another or copy the module meanwhile."""


def _noise(*shape: int) -> Tensor:
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


def _differ(output: Tensor, expected: Tensor, tolerance: float) -> bool:
    return output.shape != expected.shape or bool((output - expected).abs().max() > tolerance * expected.abs().max())


def _is_stock(part: nn.Module) -> bool:
    is_altered = "forward" in vars(part) or part._forward_hooks or part._forward_pre_hooks
    return type(part).__module__.partition(".")[0] in LIBRARIES and not is_altered


class Anatomy:
    """`memory_format` is that of the faster copy."""

    def __init__(self, module: nn.Module, size: Size, memory_format: torch.memory_format = torch.channels_last) -> None:
        self.module, self.size, self.memory_format = module.eval(), size, memory_format
        self.is_stock = all(map(_is_stock, module.modules()))
        """Whether all its code is a library's. Any other may change its layers during a pass, as CORnet does."""
        self.sample = _noise(1, 3, *size)
        self.calls: Counter[str] = Counter()
        self.order: dict[str, int] = {}
        """When each layer last finished."""
        self.shapes: dict[str, tuple[int, ...]] = {}
        self._norms: dict[str, list[str]] = {}
        """For each batch norm, the layers whose output it takes as it is, the innermost first."""
        self._layouts: dict[Size, dict[str, list[Layout | None]]] = {}
        makers = WeakIdKeyDictionary()

        def watch(name: str, part: nn.Module, inputs: Any, output: Tensor) -> None:
            self.calls[name] += 1
            self.order[name], self.shapes[name] = self.calls.total(), tuple(output.shape)
            if isinstance(part, nn.BatchNorm2d) and inputs[0] in makers:
                self._norms[name] = list(makers[inputs[0]])
            makers.setdefault(output, []).append(name)

        with self._watched(watch):
            self.expected = self._try(self.sample)
        if _differ(self._try(self.sample), self.expected, 1e-4):
            raise JastrowError(
                "Two passes of one image through this model differ, as where it masks patches or adds noise at random "
                "(ViT-MAE does). Its numbers could not be repeated. Turn that off, or choose another model."
            )

    @contextmanager
    def _watched(self, watch: Watcher) -> Iterator[None]:
        def hook(name: str, part: nn.Module, inputs: Any, output: Any) -> Any:
            tensor = tensor_of(output)
            replacement = watch(name, part, inputs, tensor) if isinstance(tensor, Tensor) else None
            return None if replacement is None else with_tensor(output, replacement)

        hooks = [own_hook(part, partial(hook, name)) for name, part in self.module.named_modules() if name]
        try:
            yield
        finally:
            for handle in hooks:
                handle.remove()

    @contextmanager
    def _on_trial(self) -> Iterator[None]:
        """On the CPU, and with no effect on any training that is under way."""
        with _ONE_TRIAL, torch.inference_mode(False), torch.no_grad():
            was_training = self.module.training
            self.module.cpu().eval()
            try:
                yield
            finally:
                self.module.train(was_training)

    @torch.no_grad()
    def _try(self, images: Tensor) -> Tensor:
        height, width = images.shape[2:]
        try:
            output = tensor_of(self.module(images))
        except Exception as error:
            fix = "Set `size` to what it takes, or choose a model that needs no more than an image."
            raise JastrowError(
                f"The model fails on a {width} x {height} RGB image ({type(error).__name__}: {error}). "
                + (fix if (height, width) == self.size else "Set framing = 'pad', which gives it its own size.")
            ) from None
        if not isinstance(output, Tensor):
            raise JastrowError(f"The model gives a {type(output).__name__}. Make it return a tensor.")
        return output

    def require_size(self, size: Size) -> None:
        with self._on_trial():
            self._try(_noise(1, 3, *size))

    def layouts(self, size: Size) -> dict[str, list[Layout | None]]:
        """For an input of this size, each layer's layout at each time step; None where it cannot be known."""
        with _ONE_TRIAL:
            if size not in self._layouts:
                self._layouts[size] = self._traced(size)
        return self._layouts[size]

    def _traced(self, size: Size) -> dict[str, list[Layout | None]]:
        places = defaultdict(list)
        with self._on_trial():
            images = _noise(IMAGES, 3, *size)
            tracer = Tracer(images)

            def watch(name: str, _part: nn.Module, _inputs: Any, output: Tensor) -> None:
                places[name].append(tracer.places(output))

            with self._watched(watch), tracer:
                self._try(images)
        return {name: list(map(layout_of, steps)) for name, steps in places.items()}

    def maps(self) -> list[str]:
        """The layers that have a grid at the model's own size, from shallow to deep."""
        last = {name: steps[-1] for name, steps in self.layouts(self.size).items()}
        names = sorted(self.order, key=self.order.__getitem__)
        return [name for name in names if (layout := last.get(name)) and layout.is_map]

    def bearing(self) -> set[str]:
        """The layers on whose grid the output depends."""
        layouts, maps = self.layouts(self.size), set(self.maps())
        outputs: dict[str, Tensor] = {}

        def watch(name: str, _part: nn.Module, _inputs: Any, output: Tensor) -> Tensor | None:
            if name not in maps or not output.requires_grad:
                return None
            # A copy, so that no use of it inside the layer counts.
            outputs[name] = output.clone()
            return outputs[name]

        with self._on_trial(), torch.enable_grad():
            with self._watched(watch):
                output = tensor_of(self.module(self.sample.clone().requires_grad_()))
            if not (outputs and output.requires_grad):
                return set()
            gradients = torch.autograd.grad(output, list(outputs.values()), _noise(*output.shape), allow_unused=True)
        return {
            name
            for name, gradient in zip(outputs, gradients, strict=True)
            if gradient is not None and (layout := layouts[name][-1]) and layout.as_map(gradient, 1).any()
        }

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
        """A copy in `memory_format` with batch norms folded into their convolutions, and the layers that this alters.

        None if the copy's output differs, as it does where a convolution also feeds something else.
        """
        with _ONE_TRIAL:
            tuned, altered = copy.deepcopy(self.module).cpu().eval(), set()
        try:
            for name, makers in self._norms.items():
                conv, norm = tuned.get_submodule(makers[0]), tuned.get_submodule(name)
                if isinstance(conv, nn.Conv2d) and self.calls[makers[0]] == self.calls[name] == 1:
                    tuned.set_submodule(makers[0], fuse_conv_bn_eval(conv, norm))  # type: ignore[arg-type]
                    # timm's norms hold their activation as a child.
                    tuned.set_submodule(name, nn.Sequential(OrderedDict(norm.named_children())))
                    altered.update(makers)
            tuned = tuned.to(memory_format=self.memory_format).eval().requires_grad_(False)
            with torch.no_grad():
                output = tensor_of(tuned(self.sample.contiguous(memory_format=self.memory_format)))
        except (RuntimeError, AssertionError, AttributeError, TypeError):
            return None
        if not (output - self.expected).abs().max() <= 1e-3 * self.expected.abs().max():
            return None
        if self.is_stock:
            pack(tuned)
            tile(tuned, self.shapes)
        return tuned, altered
