"""What people answered to some stimuli."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow import JastrowError, kit

FEWEST_IMAGES = 8


def answers_to(stimuli: xr.Dataset, responses: xr.Dataset, where: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Each person's (row) mean answer or signed setting, for each stimulus (column) that somebody answered."""
    trials, ids = jastrow.trials(responses), pd.Index(stimuli["stimulus"].values)
    trials = trials[trials["human"] & (trials["excluded"] == "") & kit.select(trials, where)]
    tasks = set(trials.get("task", ())) - {""}
    if len(tasks) > 1 or "category" in tasks:
        raise JastrowError(
            f"`people` has the task {' and '.join(sorted(tasks))}, whose answers have no one mean. "
            "Give it choices between two answers, ratings or adjustments, and only one of these."
        )
    if tasks == {"adjustment"} or "bar" in trials:
        trials = trials.assign(response=kit.signed_settings(trials))
    trials = trials[_show(trials, stimuli) & trials["response"].notna()]
    if (count := trials["stimulus"].nunique()) < FEWEST_IMAGES:
        raise JastrowError(
            f"People answered {count} of these stimuli, and at least {FEWEST_IMAGES} are needed. "
            "Probe the stimuli that they saw, and give `human` those stimuli, so that names are matched."
        )
    answers = trials.groupby(["observer", "stimulus"])["response"].mean().unstack()
    if np.ptp(answers.mean()) == 0:
        raise JastrowError("People's mean answer is the same for every stimulus, so there is nothing to compare.")
    return answers[ids.intersection(answers.columns).sort_values()]


def _show(trials: pd.DataFrame, stimuli: xr.Dataset) -> pd.Series:
    """Whether each trial shows one of the stimuli, and not another set's image of the same id."""
    ids = trials.get("stimulus", pd.Series("", trials.index))
    hashes = ids.map(dict(zip(stimuli["stimulus"].values, kit.image_hashes(stimuli), strict=True)))
    seen = trials.get("image_hash", pd.Series("", trials.index))
    shows = hashes.notna() & ((seen == "") | (seen == hashes))
    if "set" in trials and (trials[shows & (seen == "")].groupby("stimulus")["set"].nunique() > 1).any():
        raise JastrowError("People saw two sets whose images share ids. Keep one set with `where`.")
    return shows
