"""How well each layer predicts people's answers to held-out images."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

import jastrow
from jastrow import Input, Responses
from jastrow_probes.layers import LayerProbe

if TYPE_CHECKING:
    import xarray as xr


class Predict(LayerProbe):
    """Predicts people's answers to held-out images from each layer, beside the ceilings and baselines."""

    name: ClassVar[str] = "predict"

    people: Input[Responses]
    """People's choices, ratings or adjustments."""
    hold_out: str | None = None
    """The factor whose levels are held out in turn, or `stimulus` for single images. By default whole items."""

    def factors_needed(self) -> list[str]:
        return [*super().factors_needed(), *filter(None, [self.hold_out])]

    def examine(self, name: str, network: jastrow.Network, stimuli: xr.Dataset) -> xr.Dataset:
        import numpy as np

        from jastrow_probes import features, standing
        from jastrow_probes.people import answers_to
        from jastrow_probes.regression import Regression

        self.require_count(stimuli)
        answers = answers_to(stimuli, self.people, self.where)
        stimuli = stimuli.sel(stimulus=list(answers.columns))
        regression = Regression.of(answers, stimuli, self.design_of(stimuli), self.hold_out)
        found = self.features(network, stimuli, name)
        predicted = [regression.predict(values) for values in found.values()]
        draws = [
            [regression.score(regression.predict(values)) for values in twin.values()]
            for twin in self.untrained(network, stimuli, name, self.draws)
        ]
        baselines = regression.baselines(features.pixels(network, stimuli, name))
        table = standing.table([regression.score(each) for each in predicted], draws, baselines, self.confidence)
        return table.assign(
            layer=("depth", np.array(list(found), object)),
            predicted=(("depth", "stimulus"), regression.in_units(np.array(predicted))),
            answered=("stimulus", answers.mean().to_numpy()),
            people=len(answers),
            held_out=regression.held_out,
            unit=regression.unit,
            design=", ".join(regression.design.factors),
        ).assign_coords(depth=range(len(found)), stimulus=stimuli["stimulus"].values)

    def compare(self, table: xr.Dataset) -> xr.Dataset:
        from jastrow_probes.standing import corrected

        return corrected(table)

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        from jastrow_probes.display.predict_report import describe

        return describe(result, self.confidence)

    def methods(self, result: xr.Dataset) -> str:
        from jastrow_probes.display.predict_report import methods

        return methods(result, self.pooling, self.draws, self.confidence)
