"""Writes api.md from the public names' docstrings. mkdocs calls this before each build."""

import ast
import inspect
import re
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import ModuleType

import jastrow
from jastrow import kit

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """<!-- Written by api.py from the docstrings. Edit those, then run `make docs`. -->
# Python API

`jastrow` has what users and plugin authors need, and `jastrow.kit` further helpers for plugins. Nothing else in the
core is public but `jastrow.testing`, which [Writing a plugin](plugins.md) describes.
"""


def documented(body: list[ast.stmt]) -> dict[str, tuple[str, str]]:
    """The declaration and the docstring of each name that these statements define."""
    found = {}
    for node, following in pairwise([*body, None]):
        if isinstance(node, ast.If):
            found |= documented(node.body) | documented(node.orelse)
        elif isinstance(node, ast.FunctionDef):
            found[node.name] = f"{node.name}({parameters(node)})", ast.get_docstring(node) or ""
        elif isinstance(node, ast.ClassDef):
            found[node.name] = "", "\n\n".join(filter(None, [ast.get_docstring(node), members(node)]))
        elif isinstance(node, ast.Assign | ast.AnnAssign) and isinstance(following, ast.Expr):
            name = ast.unparse(node.target if isinstance(node, ast.AnnAssign) else node.targets[0])
            found[name] = name, inspect.cleandoc(getattr(following.value, "value", ""))
    return found


def parameters(function: ast.FunctionDef) -> str:
    for node in ast.walk(function.args):
        if isinstance(node, ast.arg):
            node.annotation = None
    return re.sub(r"^(self|cls)(, )?", "", ast.unparse(function.args))


def members(cls: ast.ClassDef) -> str:
    public = [entry for name, entry in documented(cls.body).items() if name[0] != "_" and entry[1]]
    return "\n".join(f"- `{declaration}`: {' '.join(meaning.split())}" for declaration, meaning in public)


def definition(module: ModuleType, name: str) -> tuple[str, str]:
    """Follows imports to the module that defines `name`."""
    path = Path(module.__file__)
    body = ast.parse((path.with_suffix(".pyi") if path.stem == "__init__" else path).read_text("utf-8")).body
    for node in body:
        if isinstance(node, ast.ImportFrom) and name in [alias.name for alias in node.names]:
            source = import_module("." * node.level + (node.module or name), module.__package__)
            return definition(source, name) if node.module else ("", source.__doc__)
    return documented(body)[name]


def text() -> str:
    parts = [INTRODUCTION]
    for module in (jastrow, kit):
        parts.append(f"## {module.__name__}\n")
        for name in sorted(dir(module), key=str.casefold):
            declaration, meaning = definition(module, name)
            if not meaning:
                raise ValueError(f"{module.__name__}.{name} needs a docstring.")
            call = f"`{declaration}`\n\n" if "(" in declaration else ""
            parts.append(f"### {module.__name__}.{name}\n\n{call}{meaning}\n")
    return "\n".join(parts)


def on_config(config: object) -> None:
    if not PAGE.exists() or PAGE.read_text("utf-8") != text():
        PAGE.write_text(text(), "utf-8")
