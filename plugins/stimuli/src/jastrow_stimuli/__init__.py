"""Stimuli for jastrow."""

import jastrow
from jastrow_stimuli.diffusion import LerpDiffusion
from jastrow_stimuli.folder import Blend, Folder
from jastrow_stimuli.skye import Skye

__all__ = ["Blend", "Folder", "LerpDiffusion", "Skye"]


@jastrow.hookimpl
def jastrow_components() -> list[type[jastrow.Component]]:
    return [Skye, LerpDiffusion, Folder, Blend]
