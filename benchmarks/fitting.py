from pathlib import Path

import numpy as np
import pandas as pd

import jastrow
from jastrow_fitters import Bayes
from jastrow_observers import Human, Simulated
from timing import race

PEER_CURVES = 40


def bayes(scale: int, folder: Path) -> str:
    """psignifit fits one curve at a time, so it is timed on a sample and scaled up."""
    import psignifit

    from helpers import log_posterior

    curves = 600 * scale
    responses = Simulated(people=curves, pse_sd=0.04, beta=20, lapse=0.02).observe()
    (ours,), (fits,) = race(lambda: Bayes(x="alpha").fit(responses), rounds=3)
    sample = fits.dropna("observer", subset=["pse"]).isel(observer=slice(PEER_CURVES))
    tables = np.stack([sample[f"point_{name}"] for name in ("tested", "positives", "trials")], -1)
    settings = {"sigmoid": "logistic", "experiment_type": "equal asymptote"}
    (theirs,), (results,) = race(lambda: [psignifit.psignifit(table, **settings) for table in tables])
    pse, width = (np.array([r.parameter_estimate[name] for r in results]) for name in ("threshold", "width"))
    ends = np.array([r.confidence_intervals["threshold"]["0.95"] for r in results]).T
    close = (abs(sample["pse"] - pse) <= 0.01 * width) & (abs(sample["width"] / width - 1) <= 0.03)
    gap = (abs(np.array([sample["pse_low"], sample["pse_high"]]) - ends) / width).max()
    modes = sample[["pse", "width", "lapse", "eta"]].to_dataarray().values.T
    peers = [[r.parameter_estimate[name] for name in ("threshold", "width", "lambda", "eta")] for r in results]
    higher = [log_posterior(*t.T, *a) > log_posterior(*t.T, *b) for t, a, b in zip(tables, modes, peers, strict=True)]
    return (
        f"{curves} curves in {ours:.2f} s, {theirs / PEER_CURVES * curves / ours:.0f} times as fast as psignifit; "
        f"{int(close.sum())} of {PEER_CURVES} modes agree and ours is higher in {int((~close & higher).sum())} more, "
        f"interval ends within {gap:.1%} of the width"
    )


def trials(scale: int, folder: Path) -> str:
    count, random = 100_000 * scale, np.random.default_rng(0)
    columns = {
        "id": np.arange(count) // 500,
        "level": random.integers(0, 7, count),
        "key": random.choice(["f", "j"], count),
    }
    pd.DataFrame(columns | {"rt": random.uniform(0.2, 2, count).round(6), "browser": "Some Browser 1.0"}).to_csv(
        folder / "t.csv"
    )
    human = Human(files=folder / "t.csv", participant="id", factor="level", response="key", positive="j", rt="rt")
    (ours, theirs), _ = race(
        lambda: jastrow.save(human.observe(), folder / "r.nc"), lambda: pd.read_csv(folder / "t.csv")
    )
    return f"{count:,} trials read, checked and saved in {ours:.1f} s, {ours / theirs:.0f} times a bare pandas.read_csv"
