"""What the report shows of a model that is asked in words."""

import xarray as xr

import jastrow

COLUMNS = {
    "p": ("mean_p", "`mean_p` is the mean probability of the positive answer."),
    "mass": ("mass", "`mass` is the mean probability on all offered answers: where it is small, p says little."),
    "order_effect": ("order_effect", "`order_effect` is how much an answer gains by being named first, not last."),
    "passes_ends": ("passes_ends", "`passes_ends` says whether it tells the two ends of the continuum apart."),
}


def by_wording(result: xr.Dataset) -> jastrow.TableBlock:
    trials = jastrow.trials(result)
    shown = {name: label for name, (label, _) in COLUMNS.items() if name in trials}
    by = trials.groupby(["observer", "wording"], sort=False)
    table = by[list(shown)].mean().rename(columns=shown)
    table.insert(0, "images", by["stimulus"].nunique())
    if "passes_ends" in table:
        table["passes_ends"] = table["passes_ends"] == 1
    caption = " ".join(["Each model with each wording.", *(COLUMNS[name][1] for name in shown)])
    return jastrow.TableBlock("wordings", table.reset_index(), caption)
