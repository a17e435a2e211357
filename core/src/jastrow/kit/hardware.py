"""The choice of device, precision and threads. The caller passes in `torch`, which the core never imports."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Annotated, Any, Literal

from pydantic import Field

from jastrow.base.errors import JastrowError

USUAL_THREADS = 8

Device = Annotated[str, Field(description="cuda, mps or cpu. `auto` takes the first of these that exists.")]
"""An option for `torch_device`."""
Precision = Annotated[
    Literal["fp32", "fp16", "bf16"],
    Field(description="Half precision changes results slightly. It is faster only on hardware that has it."),
]
"""An option for `torch_dtype`."""
Threads = Annotated[int, Field(ge=1, le=1024)]
"""An option for `torch_threads`."""


def torch_device(torch: ModuleType, name: str) -> Any:
    """The device of that name, or the best one for `auto`. On CUDA, float32 then keeps its full precision."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        device = torch.empty(0, device=name).device
    except (RuntimeError, AssertionError):
        raise JastrowError(f"There is no device {name!r} here. Use device = 'auto' or 'cpu'.") from None
    if device.type == "cuda":
        # By default cuDNN rounds float32 convolutions to 10 bits.
        torch.backends.cudnn.allow_tf32 = False
    return device


def torch_dtype(torch: ModuleType, precision: str) -> Any:
    """The type of numbers for a `Precision`."""
    return {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}[precision]


@contextmanager
def torch_threads(torch: ModuleType, threads: int | None) -> Iterator[int]:
    """Use and yield that many threads: by default the machine's, up to 8, so that all workers round alike."""
    before = torch.get_num_threads()
    threads = threads or min(USUAL_THREADS, os.cpu_count() or 1)
    torch.set_num_threads(threads)
    try:
        yield threads
    finally:
        torch.set_num_threads(before)
