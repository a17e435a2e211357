"""Writes reference.md from the components' option declarations. mkdocs calls this before each build."""

import inspect
from pathlib import Path

from jastrow.cli.app import GROUPS
from jastrow.interfaces.component import Component
from jastrow.kit.flags import default_of, shape_of
from jastrow.plugins import registry
from jastrow_observers import Experiment

PAGE = Path(__file__).with_name("reference.md")
INTRODUCTION = """<!-- Written by reference.py from the option declarations. Edit those, then run `make docs`. -->
# Reference

Each option is a key in a study file, a keyword in Python, and a flag on the command line (`rt_min` is `--rt-min`).
A value with `...` takes one item or several: a list in a file, a repeated flag on the command line. `FILE.nc` is a
step's name in a study and a dataset in Python.
"""


def entry(cls: type[Component], command: str) -> str:
    lines = [f"### {cls.name}", "", inspect.cleandoc(cls.__doc__ or ""), ""]
    lines += [f"`jastrow {command}`, or `{cls.__module__.partition('.')[0]}.{cls.__name__}`.", ""]
    lines += ["| Option | Value | Default | Meaning |", "|---|---|---|---|"]
    for key, field in cls.model_fields.items():
        default = "required" if field.is_required() else default_of(field)
        cells = [f"`{key}`", shape_of(field)[1].replace("|", ", "), default, " ".join(field.description.split())]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines) + "\n"


def text() -> str:
    parts = [INTRODUCTION]
    for kind, folder in registry.FOLDERS.items():
        (ours,) = (plugin for plugin in registry.plugins() if plugin.distribution == f"jastrow-{folder}")
        parts += [
            f"## {folder.capitalize()}\n",
            *(entry(c, f"{GROUPS[kind][0].__name__} {c.name}") for c in ours.components),
        ]
    return "\n".join([*parts, "## Browser experiments\n", entry(Experiment, "experiment build")])


def on_config(config: object) -> None:
    if not PAGE.exists() or PAGE.read_text("utf-8") != text():
        PAGE.write_text(text(), "utf-8")
