"""Whether a network's illusion can be claimed: a test against untrained networks, over all the layers searched."""

import numpy as np
import pandas as pd
from scipy.special import stdtr

LEVEL = 0.05
ROUNDING = 1e-9
"""An illusion this small is none."""


def direction(table: pd.DataFrame) -> int:
    """That of people's illusion: 1 where there are no people, and 0 where theirs is not clear."""
    people = table[table["human"]].dropna(subset="illusion")
    if people.empty:
        return 1
    if len(people) == 1:
        return int(people["low"].iloc[0] > 0) - int(people["high"].iloc[0] < 0)
    mean, error = people["illusion"].mean(), people["illusion"].sem()
    is_clear = 2 * stdtr(len(people) - 1, -abs(mean) / max(error, 1e-12)) < LEVEL
    return int(np.sign(mean)) * is_clear


def judge(table: pd.DataFrame) -> pd.DataFrame:
    """The `verdict` and `p_versus_untrained` of each trained observer, which all read-outs of one layer share."""
    sign, networks = direction(table), table[~table["human"]]
    networks = networks.assign(illusion=networks["illusion"] * (sign or 1))
    searched = networks[networks["weights"] == "trained"].groupby(["model", "layer"], sort=False)
    found = pd.DataFrame({"verdict": "", "p_versus_untrained": np.nan}, table.index)
    for (model, layer), own in searched:
        untrained = networks[(networks["weights"] == "random") & (networks["layer"] == layer)]
        is_twin = untrained["model"] == f"{model} untrained"
        untrained = untrained[is_twin] if is_twin.any() else untrained
        untrained = untrained[untrained["pooling"].isin(own["pooling"])]
        p = min(1, searched.ngroups * _p_of_one_more_draw(own, untrained)) if _is_controlled(own, untrained) else np.nan
        verdict = _verdict(own, untrained, networks[networks["weights"] == "none"], p) if sign else "aimless"
        found.loc[own.index] = [verdict, p]
    return found


def _draws(untrained: pd.DataFrame) -> pd.DataFrame:
    """(network, pooling). The poolings of one seed read the same network, and so are one draw."""
    seed = untrained["training_seed"].where(untrained["training_seed"] >= 0, untrained.groupby("pooling").cumcount())
    return untrained.groupby(["model", seed, "pooling"])["illusion"].mean().unstack()


def _is_controlled(own: pd.DataFrame, untrained: pd.DataFrame) -> bool:
    if untrained.empty or own["illusion"].isna().any() or untrained["illusion"].isna().any():
        return False
    draws = _draws(untrained)
    return len(draws.dropna()) > 1 and set(draws.columns) == set(own["pooling"])


def _p_of_one_more_draw(own: pd.DataFrame, untrained: pd.DataFrame) -> float:
    """Student's test of one new value against a sample, on means over poolings. Two-sided, and 1 for a lower one."""
    draws = _draws(untrained).dropna().mean(axis=1)
    gap = own.groupby("pooling")["illusion"].mean().mean() - draws.mean()
    error = max(draws.std() * np.sqrt(1 + 1 / len(draws)), 1e-12)
    return min(1, 2 * float(stdtr(len(draws) - 1, -gap / error)))


def _verdict(own: pd.DataFrame, untrained: pd.DataFrame, pixels: pd.DataFrame, p: float) -> str:
    poolings = own.groupby("pooling")["illusion"].mean()
    rules = [
        ("unmeasured", own["illusion"].isna().any() or not own["learned"].all()),
        ("unbiased", (own["illusion"].abs() < ROUNDING).all()),
        ("opposite", (own["illusion"] < 0).all()),
        ("unsteady", not (own["illusion"] > 0).all()),
        ("unnulled", untrained["illusion"].isna().any() or pixels["illusion"].isna().any()),
        ("uncontrolled", np.isnan(p)),
        ("shared", p >= LEVEL or (pixels["illusion"] >= poolings.mean()).any()),
        ("unlike", own["r_with_people"].mean() <= 0),
    ]
    return next((verdict for verdict, applies in rules if applies), "learned")
