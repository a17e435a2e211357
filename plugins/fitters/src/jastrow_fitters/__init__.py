"""Fitters for jastrow, and the built-in studies."""

from pathlib import Path

import jastrow
from jastrow_fitters.agreement.fitter import Agreement
from jastrow_fitters.curves.fitters import Bayes, Logistic
from jastrow_fitters.groups.fitter import Groups
from jastrow_fitters.means.fitter import Means
from jastrow_fitters.papers.duck_rabbit.per_seed import PerSeed
from jastrow_fitters.papers.skye.accuracy import Accuracy
from jastrow_fitters.papers.skye.nulling import Nulling
from jastrow_fitters.papers.skye.strength import Strength
from jastrow_fitters.power.fitter import Power
from jastrow_fitters.several.confusion import Confusion
from jastrow_fitters.several.cue_bias import CueBias

__all__ = [
    "Accuracy",
    "Agreement",
    "Bayes",
    "Confusion",
    "CueBias",
    "Groups",
    "Logistic",
    "Means",
    "Nulling",
    "PerSeed",
    "Power",
    "Strength",
]


@jastrow.hookimpl
def jastrow_components() -> list[type[jastrow.Component]]:
    return [Logistic, Bayes, Groups, Power, Means, Agreement, Confusion, CueBias, Strength, Accuracy, Nulling, PerSeed]


@jastrow.hookimpl
def jastrow_studies() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).with_name("studies").glob("*.toml"))}
