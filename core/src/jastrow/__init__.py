"""One psychophysics experiment, on people and on neural networks.

The names in `__all__` are the whole public interface, for users and plugins alike. Those that need
xarray or matplotlib load on first use, so that listing plugins stays quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jastrow import limits
from jastrow.component import Component, Fitter, Learner, Observer, Probe, Stimulus
from jastrow.errors import JastrowError, unknown
from jastrow.files import NoFiles, atomic, find_files, hash_file, slugs
from jastrow.hooks import hookimpl
from jastrow.network import Gradients, Network, Trainable
from jastrow.options import (
    FilePath,
    FilePattern,
    Fits,
    Input,
    Labels,
    Many,
    Pairs,
    PathOrName,
    Responses,
    Stimuli,
    Table,
    Word,
)
from jastrow.report.blocks import Block, FigureBlock, TableBlock, TextBlock
from jastrow.scratch import kept, progress, workdir

if TYPE_CHECKING:
    from jastrow.cells import BLANK, canonical, match_names, numbers, select, typed
    from jastrow.cli.flags import command
    from jastrow.combining import combine, stack
    from jastrow.datasets import check, factors, responses, table, trials
    from jastrow.delimited import find_columns, find_header, read_delimited
    from jastrow.images import image_hashes, map_batches, read_images
    from jastrow.registry import find
    from jastrow.rendering import make
    from jastrow.report.figures import colour, figure, heat, legend, sheet
    from jastrow.runner import run
    from jastrow.stamps import provenance, stamp
    from jastrow.store import load, save

_LAZY = {
    "cells": "BLANK canonical match_names numbers select typed",
    "cli.flags": "command",
    "combining": "combine stack",
    "datasets": "check factors responses table trials",
    "delimited": "find_columns find_header read_delimited",
    "images": "image_hashes map_batches read_images",
    "stamps": "provenance stamp",
    "registry": "find",
    "rendering": "make",
    "report.figures": "colour figure heat legend sheet",
    "runner": "run",
    "store": "load save",
}

__all__ = [
    "BLANK", "Block", "Component", "FigureBlock", "FilePath", "FilePattern", "Fits", "Fitter", "Gradients", "Input",
    "JastrowError", "Labels", "Learner", "Many", "Network", "NoFiles", "Observer", "Pairs", "PathOrName", "Probe",
    "Responses", "Stimuli", "Stimulus", "Table", "TableBlock", "TextBlock", "Trainable", "Word", "atomic",
    "canonical", "check", "colour", "combine", "command", "factors", "figure", "find", "find_columns", "find_files",
    "find_header", "hash_file", "heat", "hookimpl", "image_hashes", "kept", "legend", "limits", "load", "make",
    "map_batches", "match_names", "numbers", "progress", "provenance", "read_delimited", "read_images", "responses",
    "run", "save", "select", "sheet", "slugs", "stack", "stamp", "table", "trials", "typed", "unknown", "workdir",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _LAZY.items():
        if name in names.split():
            return getattr(import_module(f"jastrow.{module}"), name)
    raise AttributeError(f"module 'jastrow' has no attribute {name!r}")
