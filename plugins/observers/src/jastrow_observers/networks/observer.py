"""What all network observers share: passing over the stimuli, and answering from `p`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

import jastrow

if TYPE_CHECKING:
    import numpy as np
    import xarray as xr

    from jastrow_observers.runtime.backbone import Backbone

Columns = Mapping[str, Any]
"""`p`, and any other values for each stimulus or for all."""


@dataclass
class Pass:
    """One pass over the stimuli, from which one observer answers, or several."""

    name: str
    look: Callable[[np.ndarray], Columns]
    """From a batch of images, framed if there is a `backbone`, to arrays. It may then run in two threads at once."""
    backbone: Backbone | None = None
    observers: Callable[[Columns], Mapping[str, Columns]] | None = None
    """From those arrays to each observer's columns. By default they are those of the observer `name`."""
    words: tuple[str, str] | None = None
    """What the responses 0 and 1 are called."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """For the provenance."""
    categories: tuple[str, ...] = ()
    """The words of several answers. `look` then gives `p_category`, as (image, category), in place of `p`."""
    wordings: Sequence[str] = ()
    """With these, each of its arrays has a second axis, for the wordings."""
    constants: Columns = field(default_factory=dict)
    """Columns that are the same for all trials."""
    described: Mapping[str, str] = field(default_factory=dict)
    """Without a `backbone`: its `weights`, `framing` and `device`."""

    def by_wording(self, columns: Columns) -> Iterator[Columns]:
        if not self.wordings:
            yield {**columns, **self.constants}
        for i, wording in enumerate(self.wordings):
            yield {**{name: values[:, i] for name, values in columns.items()}, **self.constants, "wording": wording}


class NetworkObserver(jastrow.Observer):
    """Implement `networks`, and this answers with each of them."""

    answers_only: ClassVar[tuple[str, ...]] = ("choose", "repeats", "batch", "device")

    choose: Literal["sample", "best"] = "sample"
    """Draw each response with probability `p`, or give the likelier one."""
    repeats: int = Field(default=1, ge=1, le=10_000)
    """Responses to each image."""
    seed: int = Field(default=0, ge=0)
    """The seed of all that is random."""
    batch: int = Field(default=8, ge=1)
    """Images at a time."""

    def passes(self, stimuli: xr.Dataset) -> Iterator[Pass]:
        for name, network in self.networks().items():
            yield Pass(name, partial(_answers, network))

    def factors_given(self) -> list[str]:
        return []

    def observe(self, stimuli: xr.Dataset) -> xr.Dataset:
        from jastrow_observers.networks.trials import Answering

        parts, networks, facts = [], dict[str, Any](), dict[str, Any]()
        for each in self.passes(stimuli):
            if each.backbone:
                from jastrow_observers.runtime.batches import map_framed

                found = map_framed(each.backbone, stimuli, each.look, each.name, self.batch)
                described = each.backbone.describe(*stimuli["image"].shape[1:3])
            else:
                described, device = dict(each.described), each.described.get("device")
                found = jastrow.map_batches(stimuli, each.look, each.name, size=self.batch, device=device)
            answering = Answering(self.choose, self.repeats, self.seed, each.words or (), each.categories)
            for name, columns in (each.observers(found) if each.observers else {each.name: found}).items():
                parts.append(answering.responses(name, stimuli["stimulus"].values, list(each.by_wording(columns))))
                networks |= {name: described} if described else {}
            facts |= each.facts
        return self.stamp(jastrow.combine(parts, stimuli), networks=networks, **facts)


def _answers(network: jastrow.Network, images: np.ndarray) -> Columns:
    return {"p": network.answers(images)}
