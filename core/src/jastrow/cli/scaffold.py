"""Writes a new plugin from the templates."""

import re
from pathlib import Path

import jinja2

from jastrow.base.errors import JastrowError, unknown
from jastrow.plugins import registry


def scaffold(name: str, kind: str, parent: Path) -> Path:
    if kind not in registry.FOLDERS:
        raise unknown("kind", kind, registry.FOLDERS)
    name = name.lower().replace("_", "-").removeprefix("jastrow-")
    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or name in ("none", "true", "false"):
        raise JastrowError(f"{name!r} cannot name a plugin. Use letters, digits and hyphens, as in my-observer.")
    if name in registry.components(kind) or name in (*registry.FOLDERS.values(), "all"):
        raise JastrowError(f"The name {name!r} is taken. Choose another.")
    folder, package = parent / f"jastrow-{name}", "jastrow_" + name.replace("-", "_")
    if folder.exists():
        raise JastrowError(f"{folder} exists already. Choose another name, or move it away.")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("jastrow", "templates/plugin"), keep_trailing_newline=True, trim_blocks=True
    )
    files = {"pyproject": "pyproject.toml", "module": f"src/{package}/__init__.py", "test": f"tests/test_{package}.py"}
    for template, target in files.items():
        text = environment.get_template(f"{template}.jinja").render(
            name=name, kind=kind, package=package, cls=name.title().replace("-", "")
        )
        (folder / target).parent.mkdir(parents=True, exist_ok=True)
        (folder / target).write_text(text, "utf-8")
    return folder
