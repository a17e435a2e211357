"""Finds costly work that was stored with format 1, whose keys held a class's module path and its observers' names."""

from pathlib import Path

from jastrow.base.files import hash_value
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


def carry_over(task: Computation, former: Recipe, is_dry: bool) -> None:
    """File the work that lies under its former recipe, finished or not, under the task's key."""
    old = task.out.with_stem(hash_value([task.action, former, ""]))
    if task.out.exists() or task.folder.exists():
        return
    if is_dry:
        task.out = old if old.exists() else task.out
        return
    moves: dict[Path, Path] = {old: task.out, old.with_suffix(task.folder.suffix): task.folder}
    for source, target in moves.items():
        if source.exists():
            source.replace(target)
