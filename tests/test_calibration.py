"""A quick part of `make calibrate`. Its limits are loose for one design, and tight for all together."""

from itertools import product

import pandas as pd
import pytest

from designs import KNOWN, drawn, judge

pytestmark = pytest.mark.slow
DESIGNS = [*KNOWN.values(), *map(drawn, range(4))]
RUNS = 20


@pytest.fixture(scope="module")
def runs():
    seeds = product(range(len(DESIGNS)), range(RUNS))
    return pd.concat(judge(DESIGNS[number], [number, run]).assign(design=number) for number, run in seeds)


@pytest.mark.parametrize("measure", ["bias", "slope"])
def test_intervals_cover_the_truth(runs, measure):
    means = runs[(runs["test"] == "mean") & (runs["measure"] == measure)]
    assert means["design"].nunique() == len(DESIGNS)
    assert 0.01 <= means["missed"].mean() <= 0.08 and means.groupby("design")["missed"].mean().max() <= 0.2


@pytest.mark.parametrize("measure", ["bias", "slope"])
def test_true_nulls_are_seldom_rejected(runs, measure):
    tests = runs[(runs["test"] != "mean") & (runs["measure"] == measure)]
    assert 0.005 <= tests["missed"].mean() <= 0.07 and tests.groupby("design")["missed"].mean().max() <= 0.2


def test_in_the_usual_design_no_test_is_withheld_and_intervals_are_not_wide(runs):
    usual = runs[runs["design"] == 0]
    assert len(usual) == RUNS * 2 * (4 + 2 + 1 + 1 + 2)
    # A t interval from the true variances: people's 0.03, items' 0.052, and about 0.021 from a person's trials.
    ideal = 2 * 2.26 * ((0.03**2 + 0.021**2) / 25 + 0.052**2 / 10) ** 0.5
    means = usual.query("test == 'mean' and measure == 'bias'")
    assert (means["high"] - means["low"]).mean() < 1.15 * ideal
