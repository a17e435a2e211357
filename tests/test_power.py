import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from scipy import special
from statsmodels.stats.power import TTestIndPower, TTestPower

import jastrow
from designs import People, Plan
from helpers import cli
from jastrow import JastrowError
from jastrow_fitters import Power
from jastrow_fitters.power import planning

EXACT = {"beta": 20, "repeats": 300, "people": 16, "items": 1}
"""So many trials that each person's PSE is all but known."""


@pytest.fixture(autouse=True)
def few_batches(monkeypatch):
    monkeypatch.setattr(planning, "MOST_BATCHES", 3)


@pytest.mark.parametrize(
    "options, textbook",
    [
        ({"test": "difference", "pse_sd": 0.04}, TTestIndPower().power(0.03 / 0.04, 16, 0.05)),
        ({"test": "paired", "pse_sd": 0.02, "effect_sd": 0.04}, TTestPower().power(0.03 / 0.04, 16, 0.05)),
        ({"test": "mean", "pse_sd": 0.05, "beta": -20}, TTestPower().power(0.03 / 0.05, 16, 0.05)),
        (
            {"pse_sd": 0.002, "items": 12, "item_sd": 0.03, "shared": False, "repeats": 30},
            TTestIndPower().power(0.03 / 0.03, 12, 0.05),
        ),
    ],
)
@pytest.mark.slow
def test_with_many_trials_it_is_the_power_of_a_t_test(options, textbook):
    assert Power(effect=0.03, **EXACT | options).fit()["power"].item() == pytest.approx(textbook, abs=0.05)


@pytest.mark.slow
def test_it_agrees_with_running_groups():
    plan = Plan("mean", 0.04, People(count=8), 1, 0, repeats=6)
    assert plan.predicted() == pytest.approx(np.mean([plan.finds(seed) for seed in range(250)]), abs=0.08)


@pytest.mark.slow
def test_a_pilot_gives_the_population_and_stated_values_override_it():
    random, levels = np.random.default_rng(0), np.linspace(-3, 3, 7)
    person, item, dose, level = np.indices((150, 30, 2, 7)).reshape(4, -1)
    spreads = [(0.4, 150), (0.3, 150), (0.5, 30), (0.2, 30)]
    own, own_effect, shift, item_effect = (sd * special.ndtri(random.permutation(n) / n + 0.5 / n) for sd, n in spreads)
    pse = own[person] + shift[item] + (dose - 0.5) * (own_effect[person] + item_effect[item])
    response = random.random(len(pse)) < special.expit(2 * (levels[level] - pse))
    trials = pd.DataFrame({"observer": person, "item": item, "dose": dose, "x": levels[level], "response": response})
    # One person missed a condition, and one item is in only one.
    trials = trials[(dose == 0) | ((person > 0) & (item > 0))]
    fitter = Power(x="x", by="dose", test="paired", effect=0.3, people=10, items=5, lapse=0.01)
    result = fitter.fit(jastrow.responses(trials))
    facts = jastrow.provenance(result)
    truth = {"beta": 2, "pse_sd": 0.43, "item_sd": 0.51, "effect_sd": 0.3, "item_effect_sd": 0.2, "lapse": 0.01}
    assert {name: facts["assumed"][name] for name in truth} == pytest.approx(truth, rel=0.15)
    assert facts["trials_per_item"] == 7 and "lapse" not in facts["from_pilot"]
    shared, separate = result["power"].values
    assert shared > 1.5 * separate and "The pilot gave" in fitter.methods(result)


@pytest.mark.slow
def test_stated_values_need_no_observers(tmp_path):
    options = {"effect": 0.3, "beta": 20, "pse_sd": 0.01, "people": 10, "items": 1}
    results = jastrow.run({"fits": {"plan": Power(**options)}}, tmp_path)
    assert "reaches 80% power in the fewest trials has 10 people" in results.report.read_text()
    assert "power" in cli("fit", "power", *(f"--{k.replace('_', '-')}={v}" for k, v in options.items())).stdout
    assert "needs responses" in cli("fit", "groups", "--x", "alpha", ok=False).stderr


def test_what_is_missing_is_named():
    with pytest.raises(ValidationError, match="or state pse_sd, item_sd"):
        Power(effect=0.1, beta=20)
    with pytest.raises(JastrowError, match="there are no trials"):
        Power(effect=0.1, x="alpha").fit()
