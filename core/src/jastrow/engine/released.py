"""Finds costly work of the first release, whose keys held a class's module path and its observers' names."""

from collections.abc import Iterable
from pathlib import Path

from jastrow.base.files import hash_value
from jastrow.data.netcdf import peek
from jastrow.data.store import variables_in
from jastrow.engine.keys import Recipe, module_path
from jastrow.engine.tasks import Computation
from jastrow.interfaces.component import Component

MODULE_PATHS = {
    "jastrow-stimuli:lerp-diffusion": "jastrow_stimuli.diffusion.LerpDiffusion",
    "jastrow-observers:finetuned": "jastrow_observers.networks.finetuned.Finetuned",
    "jastrow-probes:permutation": "jastrow_probes.permutation.Permutation",
}


def recipe(component: Component, with_names: Recipe) -> Recipe:
    return with_names | {"component": MODULE_PATHS.get(with_names["component"], module_path(type(component)))}


def namings(component: Component, results: Path) -> list[Recipe]:
    """Its `names_only` options as stored work of its kind had them, which may differ from today's."""
    made = (peek(path) for path in results.glob("*.nc"))
    options = [facts["options"] for facts in made if facts.get("component") == component.name]
    found = [{f"option {key}": each[key] for key in component.names_only if key in each} for each in options]
    return [{}, *{hash_value(naming): naming for naming in found}.values()]


def is_unfiled(task: Computation) -> bool:
    return task.costly and not task.out.exists() and not task.folder.exists()


def carry_over(task: Computation, formers: Iterable[Recipe], is_dry: bool) -> None:
    """File the work that lies under one of its former recipes, finished or not, under the task's key."""
    for former in formers:
        old = task.out.with_stem(hash_value([task.action, former, ""]))
        checkpoints = old.with_suffix(task.folder.suffix)
        # A probe that picked no observer left an empty table.
        if old.exists() and variables_in(old):
            task.out = old if is_dry else old.replace(task.out)
            return
        if checkpoints.exists() and not is_dry:
            checkpoints.replace(task.folder)
            return
