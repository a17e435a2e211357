"""What all network observers share: passing over the stimuli, and answering from `p`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

import jastrow

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import xarray as xr

    from jastrow_observers.runtime.backbone import Backbone

Columns = Mapping[str, Any]
"""`p`, and any other values for each stimulus or for all."""


@dataclass
class Pass:
    """One pass over the stimuli, from which one observer answers, or several."""

    name: str
    look: Callable[[np.ndarray], Columns]
    """From a batch of images, framed if there is a `backbone`, to arrays."""
    backbone: Backbone | None = None
    observers: Callable[[Columns], Mapping[str, Columns]] | None = None
    """From those arrays to each observer's columns. By default they are those of the observer `name`."""
    words: tuple[str, str] | None = None
    """What the responses 0 and 1 are called."""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """For the provenance."""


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
        import pandas as pd

        frames, networks, facts = [], {}, dict[str, Any]()
        for each in self.passes(stimuli):
            frame = each.backbone.framing if each.backbone else lambda images: images
            found = jastrow.map_batches(stimuli, each.look, each.name, size=self.batch, prepare=frame)
            for name, columns in (each.observers(found) if each.observers else {each.name: found}).items():
                frames.append(self._trials(name, stimuli["stimulus"].values, columns, each.words))
                if each.backbone:
                    networks[name] = each.backbone.describe(*stimuli["image"].shape[1:3])
            facts |= each.facts
        return self.stamp(jastrow.combine(jastrow.responses(pd.concat(frames)), stimuli), networks=networks, **facts)

    def _trials(self, name: str, ids: np.ndarray, columns: Columns, words: tuple[str, str] | None) -> pd.DataFrame:
        import numpy as np
        import pandas as pd

        from jastrow_observers.chance import generator

        who = {"observer": name, "group": name, "human": False, "task": "choice"}
        frame = pd.DataFrame({**who, "stimulus": ids, **columns})
        if len(unanswered := ids[frame["p"].isna()]):
            raise jastrow.JastrowError(f"{name} gave no probability for {unanswered[0]}. Check its weights.")
        frame = frame.loc[frame.index.repeat(self.repeats)]
        if self.choose == "best":
            frame["response"] = frame["p"] > 0.5
        else:
            seed = columns.get("training_seed", self.seed)
            draws = np.concatenate([generator(seed, name, stimulus).random(self.repeats) for stimulus in ids])
            frame["response"] = draws < frame["p"]
        return frame.assign(answer=np.where(frame["response"], words[1], words[0])) if words else frame


def _answers(network: jastrow.Network, images: np.ndarray) -> Columns:
    return {"p": network.answers(images)}
