"""Observers for jastrow: people and neural networks.

`NetworkObserver`, `TorchNetwork` and `Framing` are for building an observer of your own.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import jastrow
from jastrow_observers.experiment.options import Experiment
from jastrow_observers.networks.classifiers import Classifier, ImageNet
from jastrow_observers.networks.finetuned import Finetuned
from jastrow_observers.networks.observer import NetworkObserver
from jastrow_observers.networks.readout import Readout
from jastrow_observers.people.human import Human
from jastrow_observers.people.published import SkyeParticipants
from jastrow_observers.people.simulated import Simulated

if TYPE_CHECKING:
    import typer

    from jastrow_observers.networks.framing import Framing
    from jastrow_observers.networks.wrapper import TorchNetwork

__all__ = [
    "Classifier", "Experiment", "Finetuned", "Framing", "Human", "ImageNet", "NetworkObserver", "Readout",
    "Simulated", "SkyeParticipants", "TorchNetwork",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    if module := {"Framing": "framing", "TorchNetwork": "wrapper"}.get(name):
        return getattr(import_module(f"{__name__}.networks.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


@jastrow.hookimpl
def jastrow_components() -> list[type[jastrow.Component]]:
    return [Human, SkyeParticipants, Simulated, ImageNet, Classifier, Readout, Finetuned]


@jastrow.hookimpl
def jastrow_commands(app: "typer.Typer") -> None:
    from jastrow_observers.commands import add_commands

    add_commands(app)
