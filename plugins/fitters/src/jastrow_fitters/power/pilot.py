"""What a pilot's trials say of the population."""

import numpy as np
import xarray as xr

import jastrow
from jastrow import JastrowError
from jastrow_fitters.groups.cell import Influence
from jastrow_fitters.groups.fitter import Groups
from jastrow_fitters.power.planning import MOST_PEOPLE_DRAWN, Design
from jastrow_fitters.power.setting import Setting

LEAST_UNITS = 3
"""Of people or items, to show how they vary."""


def measure(groups: Groups, responses: xr.Dataset, is_paired: bool) -> tuple[dict[str, float], np.ndarray]:
    """Values for a `Setting`, averaged over the cells of people, and a typical person's levels on one item."""
    trials = jastrow.trials(responses)
    if not trials["human"].any():
        raise JastrowError("A pilot needs people's trials, and these are all networks'. State the values instead.")
    study, _, _ = groups.study(jastrow.responses(trials[trials["human"]]))
    usable = [
        [cell for cell in group.results if cell.observers >= LEAST_UNITS and np.isfinite(cell.pse.value)]
        for group in study.groups
    ]
    cells = [cell for own in usable for cell in own]
    if not cells:
        raise JastrowError(f"A pilot needs a group of at least {LEAST_UNITS} people, tested at several levels.")

    def mean(values: list[float]) -> float:
        return float(np.average(values, weights=[cell.observers for cell in cells]))

    def pooled(sds: list[float]) -> float:
        return float(np.sqrt(mean([sd**2 for sd in sds])))

    lapse = mean([cell.lapse for cell in cells])
    per_slope = 1 / study.every.asymptotes(lapse).slope_per_beta
    direction = np.sign(mean([cell.slope.value for cell in cells]))
    values = {
        "beta": direction * per_slope * mean([abs(cell.slope.value) for cell in cells]),
        "beta_sd": per_slope * pooled([cell.slope.sd_people for cell in cells]),
        "lapse": lapse,
        "pse_sd": pooled([cell.pse.sd_people for cell in cells]),
    }
    if np.isfinite(item_sd := pooled([cell.pse.sd_items for cell in cells])):
        values["item_sd"] = item_sd

    # Cells may differ in their levels, so the PSE and the levels are those of the largest.
    largest = max(cells, key=lambda cell: cell.observers)
    values["pse"], rows = largest.pse.value, largest.cell
    each = round(rows.n.sum() / len(rows.pairs))
    if len(rows.pairs) == len(rows.z):
        raise JastrowError("Each of the pilot's items has one level. Set item = 'none', or state the values.")
    shares = (np.arange(each) + 0.5) / each
    schedule = study.low + study.span * np.quantile(rows.z.repeat(rows.n), shares, method="inverted_cdf")

    alike = max(usable, key=len) if is_paired else [own[0] for own in usable if own]
    if len(alike) > 1:
        first, second = (cell.pse for cell in alike[:2])
        if (apart := _apart(first.items, second.items)) is not None:
            noise = sum(len(each.items.ids) * each.noise.variance for each in (first, second))
            values["item_effect_sd"] = np.sqrt(max(apart - noise, 0))
        if is_paired and (apart := _apart(first.people, second.people)) is not None:
            seen = round(len(rows.pairs) / len(rows.observers))
            steady = Design(Setting(schedule, rows.chance, **values), "paired", MOST_PEOPLE_DRAWN, seen, 0.95)
            values["effect_sd"] = np.sqrt(max(apart - MOST_PEOPLE_DRAWN * steady.study(0, seed=0).noise, 0))
    return values, schedule.round(12)


def _apart(first: Influence, second: Influence) -> float | None:
    """The variance of a unit's difference between two cells, among the units that both have."""
    shared, in_first, in_second = np.intersect1d(first.ids, second.ids, return_indices=True)
    if len(shared) < LEAST_UNITS:
        return None
    own = [each.pulls * np.sqrt(len(each.ids) * (len(each.ids) - 1)) for each in (first, second)]
    return float(np.var(own[0][in_first] - own[1][in_second], ddof=1))
