"""Prints how often the intervals and tests of `groups` are wrong in simulated studies, and how right `power` is.

python benchmarks/calibrate.py [known] [drawn] [power] [--runs 400] [--first-design 100]
"""

import argparse
import sys
from functools import partial
from multiprocessing import Pool
from multiprocessing.pool import Pool as Workers
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.append(str(Path(__file__).parents[1] / "tests"))

from designs import KNOWN, PLANS, Design, Plan, described, drawn, judge

LEAST_COVERAGE, MOST_REJECTIONS, MOST_POWER_ERROR = 0.9, 0.08, 0.05
DRAWN = 12
LONGER = 4
"""A design that misses a limit is run this many times as long before it is judged."""


def rates(runs: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """For each measure, the worst group's coverage and the worst kind of test's rate of false rejections."""
    is_mean = runs["test"] == "mean"
    coverage = 1 - runs[is_mean].groupby(["measure", "group"])["missed"].mean().groupby("measure").max()
    tests = runs[~is_mean | runs["p"].notna()]
    rejections = tests.groupby(["measure", "test"])["missed"].mean().groupby("measure").max()
    return coverage, rejections


def calibrate(name: str, design: Design, runs: int, workers: Workers) -> bool:
    tables: list[pd.DataFrame] = []
    for total in (runs, LONGER * runs):
        seeds = [[*name.encode(), run] for run in range(len(tables), total)]
        tables += workers.map(partial(judge, design), seeds)
        coverage, rejections = rates(pd.concat(tables))
        if passes := coverage.min() >= LEAST_COVERAGE and rejections.max() <= MOST_REJECTIONS:
            break
    cells = [f"{each[m]:.1%}" if m in each else "-" for each in (coverage, rejections) for m in ("bias", "slope")]
    print(f"| {name} | {len(tables)} | {' | '.join(cells)} |", flush=True)
    return bool(passes)


def check_power(plan: Plan, runs: int, workers: Workers) -> bool:
    predicted = plan.predicted()
    found: list[bool] = []
    for total in (runs, LONGER * runs):
        found += workers.map(plan.finds, range(len(found), total))
        if passes := abs(predicted - np.mean(found)) <= MOST_POWER_ERROR:
            break
    print(f"| {plan} | {len(found)} | {predicted:.0%} | {np.mean(found):.0%} |", flush=True)
    return bool(passes)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["known", "drawn", "power"])
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--first-design", type=int, default=100, help="The seed of the first design to draw.")
    arguments = parser.parse_args()
    designs = dict(KNOWN) if "known" in arguments.parts else {}
    if "drawn" in arguments.parts:
        seeds = range(arguments.first_design, arguments.first_design + DRAWN)
        designs |= {described(design): design for design in map(drawn, seeds)}
    passed = []
    with Pool() as pool:
        if designs:
            print("| Design | Runs | PSE covered | Slope covered | False PSE effects | False slope effects |")
            print("|---|---|---|---|---|---|")
            passed += [calibrate(name, design, arguments.runs, pool) for name, design in designs.items()]
        if "power" in arguments.parts:
            print("\n| Study | Runs | `power` | Found by `groups` |\n|---|---|---|---|")
            passed += [check_power(plan, arguments.runs, pool) for plan in PLANS]
    sys.exit(0 if all(passed) else "Some designs miss a limit.")
