"""Probes for jastrow. They reach a network only through `jastrow.Network`, and so need no torch."""

import jastrow
from jastrow_probes.depth import Depth
from jastrow_probes.gradcam import GradCam
from jastrow_probes.permutation import Permutation
from jastrow_probes.predict import Predict
from jastrow_probes.rdm import Rdm

__all__ = ["Depth", "GradCam", "Permutation", "Predict", "Rdm"]


@jastrow.hookimpl
def jastrow_components() -> list[type[jastrow.Component]]:
    return [GradCam, Rdm, Depth, Permutation, Predict]
