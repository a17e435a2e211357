"""What a pilot's trials say of the population."""

import numpy as np
import xarray as xr

import jastrow
from jastrow import JastrowError
from jastrow_fitters.groups.cell import Influence, covariance
from jastrow_fitters.groups.fitter import Groups
from jastrow_fitters.power.planning import MOST_PEOPLE_DRAWN, Design
from jastrow_fitters.power.setting import Setting

LEAST_PEOPLE = 3


def measure(groups: Groups, responses: xr.Dataset, is_paired: bool) -> tuple[dict[str, float], np.ndarray]:
    """Values for a `Setting`, averaged over the cells of people, and a typical person's levels on one item."""
    trials = jastrow.trials(responses)
    if not trials["human"].any():
        raise JastrowError("A pilot needs people's trials, and these are all networks'. State the values instead.")
    study, _, _ = groups.study(jastrow.responses(trials[trials["human"]]))
    usable = [
        [cell for cell in group.results if cell.observers >= LEAST_PEOPLE and np.isfinite(cell.pse.value)]
        for group in study.groups
    ]
    cells = [cell for own in usable for cell in own]
    if not cells:
        raise JastrowError(f"A pilot needs a group of at least {LEAST_PEOPLE} people, tested at several levels.")

    def mean(values: list[float]) -> float:
        return float(np.average(values, weights=[cell.observers for cell in cells]))

    def pooled(sds: list[float]) -> float:
        return float(np.sqrt(mean([sd**2 for sd in sds])))

    lapse = mean([cell.lapse for cell in cells])
    per_slope = 4 / float(study.every.asymptotes(lapse)[1])
    direction = np.sign(mean([cell.slope.value for cell in cells]))
    values = {
        "pse": mean([cell.pse.value for cell in cells]),
        "beta": direction * per_slope * mean([abs(cell.slope.value) for cell in cells]),
        "beta_sd": per_slope * pooled([cell.slope.sd_people for cell in cells]),
        "lapse": lapse,
        "pse_sd": pooled([cell.pse.sd_people for cell in cells]),
    }
    if np.isfinite(item_sd := pooled([cell.pse.sd_items for cell in cells])):
        values["item_sd"] = item_sd

    rows = study.every
    blocks = len(np.unique(np.column_stack([study.condition, rows.observer, rows.item]), axis=0))
    each = max(round(rows.n.sum() / blocks), 2)
    shares = (np.arange(each) + 0.5) / each
    schedule = study.low + study.span * np.quantile(rows.z.repeat(rows.n), shares, method="inverted_cdf")

    alike = max(usable, key=len) if is_paired else [own[0] for own in usable if own]
    if len(alike) > 1:
        first, second = (cell.pse for cell in alike[:2])
        items = len(np.intersect1d(first.items.ids, second.items.ids))
        if items > 1 and items == len(first.items.ids) == len(second.items.ids):
            beyond = _apart(first.items, second.items) - _apart(first.noise, second.noise)
            values["item_effect_sd"] = np.sqrt(items * max(beyond, 0))
        if is_paired and np.array_equal(first.people.ids, second.people.ids):
            seen = max(round(blocks / sum(cell.observers for cell in cells)), 1)
            steady = Design(Setting(schedule, rows.chance, **values), "paired", MOST_PEOPLE_DRAWN, seen, 0.95)
            noise = MOST_PEOPLE_DRAWN * steady.study(0, seed=0).noise
            values["effect_sd"] = np.sqrt(max(len(first.people.ids) * _apart(first.people, second.people) - noise, 0))
    return values, schedule.round(12)


def _apart(first: Influence, second: Influence) -> float:
    """The variance of the difference between two estimates."""
    difference = np.array([1, -1])
    return float(difference @ covariance([first, second]) @ difference)
