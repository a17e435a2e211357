"""Finds the installed plugins. Each loads on its own, so a broken one stops nothing else."""

from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

import pluggy

from jastrow.base.errors import JastrowError, unknown
from jastrow.interfaces.component import Component
from jastrow.plugins import hooks

FOLDERS = {"stimulus": "stimuli", "observer": "observers", "fitter": "fitters", "probe": "probes"}


@dataclass
class Plugin:
    distribution: str
    version: str
    components: list[type[Component]] = field(default_factory=list)
    studies: dict[str, Path] = field(default_factory=dict)
    manager: pluggy.PluginManager = field(default_factory=lambda: pluggy.PluginManager("jastrow"))
    error: str = ""


@cache
def plugins() -> list[Plugin]:
    found = []
    for entry in entry_points(group="jastrow"):
        plugin = Plugin(entry.dist.name, entry.dist.version) if entry.dist else Plugin(entry.name, "")
        try:
            plugin.manager.add_hookspecs(hooks)
            plugin.manager.register(entry.load())
            plugin.manager.check_pending()
            offered = [cls for classes in plugin.manager.hook.jastrow_components() for cls in classes]
            for cls in offered:
                if not (issubclass(cls, Component) and cls.name and cls.kind in FOLDERS):
                    raise TypeError(
                        f"{cls.__name__} needs a `name`, and Stimulus, Observer, Fitter or Probe as its base"
                    )
            for studies in plugin.manager.hook.jastrow_studies():
                plugin.studies |= studies
            plugin.components = offered
        except (Exception, SystemExit) as error:
            plugin.error = f"{type(error).__name__}: {error}"
        found.append(plugin)
    return sorted(found, key=lambda plugin: plugin.distribution)


def _by_name(offers: list[tuple[str, str, Any]]) -> dict[str, Any]:
    """Equal names have no winner: each is known only as `distribution:name`."""
    names = [name for _, name, _ in offers]
    return {name if names.count(name) == 1 else f"{owner}:{name}": thing for owner, name, thing in offers}


def components(kind: str) -> dict[str, type[Component]]:
    return _by_name([(p.distribution, c.name, c) for p in plugins() for c in p.components if c.kind == kind])


def studies() -> dict[str, Path]:
    return _by_name([(p.distribution, name, path) for p in plugins() for name, path in p.studies.items()])


def registered_name(cls: type[Component]) -> str:
    """`distribution:name`; "" for a class that no plugin offers."""
    return next((f"{plugin.distribution}:{cls.name}" for plugin in plugins() if cls in plugin.components), "")


def missing_part(kind: str) -> str:
    """Why a component of this kind may be absent: our plugin is not installed, or some plugin is broken."""
    hints = [f"The plugin {p.distribution} failed to load: {p.error}." for p in plugins() if p.error]
    if all(p.distribution != f"jastrow-{FOLDERS[kind]}" for p in plugins()):
        hints.append(f"To add the standard ones, run from the jastrow folder: pip install ./plugins/{FOLDERS[kind]}")
    return " ".join(hints)


def find(kind: str, name: str) -> type[Component]:
    """The installed "stimulus", "observer", "fitter" or "probe" called `name`, or `distribution:name`."""
    wanted = name.strip().casefold()
    matches = {
        f"{p.distribution}:{cls.name}": cls
        for p in plugins()
        for cls in p.components
        if cls.kind == kind and wanted in (cls.name.casefold(), f"{p.distribution}:{cls.name}".casefold())
    }
    if len(matches) > 1:
        raise JastrowError(f"Several plugins offer the {kind} {name!r}. Write {' or '.join(matches)}.")
    if not matches:
        raise unknown(kind, name, components(kind), missing_part(kind))
    return next(iter(matches.values()))
