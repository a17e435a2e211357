"""Observers for jastrow: people and neural networks.

`NetworkObserver`, `TorchNetwork`, `Head` and `Framing` are for building an observer of your own.
"""

from typing import TYPE_CHECKING

import lazy_loader

import jastrow
from jastrow_observers.experiment.component import Experiment
from jastrow_observers.learning.finetuned import Finetuned
from jastrow_observers.learning.readout import Readout
from jastrow_observers.networks.classifiers import Classifier, ImageNet
from jastrow_observers.networks.observer import NetworkObserver
from jastrow_observers.people.human import Human
from jastrow_observers.people.published import SkyeParticipants
from jastrow_observers.people.simulated import Simulated
from jastrow_observers.worded.vlm import Vlm
from jastrow_observers.worded.zero_shot import ZeroShot

if TYPE_CHECKING:
    import typer

    from jastrow_observers.runtime.backbone import Head
    from jastrow_observers.runtime.framing import Framing
    from jastrow_observers.runtime.network import TorchNetwork

_HEAVY = {"runtime.backbone": ["Head"], "runtime.framing": ["Framing"], "runtime.network": ["TorchNetwork"]}
__getattr__, _, _ = lazy_loader.attach(__name__, submod_attrs=_HEAVY)
__all__ = [
    "Classifier", "Experiment", "Finetuned", "Framing", "Head", "Human", "ImageNet", "NetworkObserver", "Readout",
    "Simulated", "SkyeParticipants", "TorchNetwork", "Vlm", "ZeroShot",
]  # fmt: skip


@jastrow.hookimpl
def jastrow_components() -> list[type[jastrow.Component]]:
    return [Human, SkyeParticipants, Simulated, ImageNet, Classifier, ZeroShot, Vlm, Readout, Finetuned]


@jastrow.hookimpl
def jastrow_commands(app: "typer.Typer") -> None:
    from jastrow_observers.commands import add_commands

    add_commands(app)
