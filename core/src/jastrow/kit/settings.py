"""Adjustments of several bars, as one number for each trial."""

import pandas as pd

from jastrow.data.cells import numbers


def signed_settings(trials: pd.DataFrame) -> pd.Series:
    """Settings, positive in the stimulus's `direction` on the first `bar`, and alternating from there."""
    if "bar" not in trials:
        return trials["response"] * trials.get("direction", 1)
    bars = trials["response"] * 0 + numbers(trials["bar"])
    bars -= bars.groupby(trials["group"]).transform("min")
    return trials["response"] * trials.get("direction", 1) * (1 - 2 * (bars % 2))
