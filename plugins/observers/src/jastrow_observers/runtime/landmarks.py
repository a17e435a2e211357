"""The layers that are read by default: the main stages, and the place for a saliency map."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from torch import nn

from jastrow import JastrowError
from jastrow_observers.runtime.anatomy import Anatomy

MOST_STAGES = 6
FIRST_NORMS = (".norm1", ".layernorm_before", ".ln_1", ".layer_norm1", ".layer_norm_1", ".norm_out")
"""What the libraries call a transformer block's first norm."""


def stages(anatomy: Anatomy, declared: Sequence[str]) -> list[str]:
    """At most six layers that span the depth."""
    maps = anatomy.maps()
    found = [name for name in declared if name in maps] or _blocks(maps) or list(anatomy.order)
    found = sorted(found, key=anatomy.order.__getitem__)
    spread = np.linspace(0, len(found) - 1, min(MOST_STAGES, len(found)))
    return [found[i] for i in np.unique(spread.round().astype(int))]


def _blocks(maps: list[str]) -> list[str]:
    """Go down through mere wrappers, to the level at which the depth is shared out."""
    prefix = ""
    while maps:
        sizes = Counter(prefix + name[len(prefix) :].partition(".")[0] for name in maps if name.startswith(prefix))
        largest, size = sizes.most_common(1)[0]
        if size > 1 and size >= 0.8 * sizes.total():
            prefix = f"{largest}."
        else:
            blocks = [name for name in sizes if sizes[name] > 1 and name in maps]
            return blocks if len(blocks) > 1 else [name for name in maps if name in sizes] or _outermost(maps, prefix)
    return []


def _outermost(maps: list[str], prefix: str) -> list[str]:
    """For blocks that are kept in lists, which give no output of their own."""
    inside = [name for name in maps if name.startswith(prefix)]
    parents = tuple(f"{name}." for name in inside)
    return [name for name in inside if not name.startswith(parents)]


def focus(anatomy: Anatomy, last_stage: str) -> str:
    """Where Grad-CAM looks: a transformer's last block's first norm, or the last map before pooling."""
    maps = anatomy.maps()
    if not maps:
        raise JastrowError(
            "No layer of this model has a grid of places in the image, so it has no saliency map. Choose another model."
        )
    deepest_first = maps[::-1]
    wishes = [*_last_norm(anatomy, maps), *_last_before_pooling(anatomy, maps, last_stage), last_stage, *deepest_first]
    wishes = [name for name in wishes if name in maps]
    # After a transformer's last attention, only the class token may bear on the answer.
    bearing = anatomy.bearing()
    return next((name for name in wishes if name in bearing), wishes[0])


def _last_norm(anatomy: Anatomy, maps: list[str]) -> list[str]:
    """None where convolutions follow the last block, as in MobileViT."""
    norms = [name for name in maps if name.endswith(FIRST_NORMS)]
    if not norms or len(anatomy.shapes[norms[-1]]) != 3:
        return []
    block_end = anatomy.order.get(norms[-1].rpartition(".")[0], np.inf)
    later = [anatomy.module.get_submodule(name) for name in maps if anatomy.order[name] > block_end]
    return [] if any(isinstance(part, nn.Conv2d) for part in later) else norms[-1:]


def _last_before_pooling(anatomy: Anatomy, maps: list[str], last_stage: str) -> list[str]:
    kinds = {name: type(anatomy.module.get_submodule(name)).__name__ for name in anatomy.order}
    averages = {name for name, kind in kinds.items() if "Pool" in kind and "Max" not in kind}
    end = max((anatomy.order[name] for name in averages), default=np.inf)
    late = [name for name in maps if anatomy.order[last_stage] <= anatomy.order[name] < end]
    return [name for name in late if len(anatomy.shapes[name]) == 4 and name not in averages][-1:]
