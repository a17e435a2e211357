"""The hooks that a plugin may implement. Register its module in the entry-point group `jastrow`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    import typer

    from jastrow.interfaces.component import Component

hookspec = pluggy.HookspecMarker("jastrow")
hookimpl = pluggy.HookimplMarker("jastrow")
"""Marks a plugin's `jastrow_components`, `jastrow_studies` or `jastrow_commands`."""


@hookspec
def jastrow_components() -> "Iterable[type[Component]]":
    """Stimulus, Observer, Fitter and Probe classes."""
    return ()


@hookspec
def jastrow_studies() -> Mapping[str, Path]:
    """Built-in study files, by the name that `jastrow run` takes."""
    return {}


@hookspec
def jastrow_commands(app: "typer.Typer") -> None:
    """Add commands to the command line."""
