"""What `nulling`, `accuracy` and `strength` claim, against simulations with a known truth."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import jastrow
from jastrow_fitters import Accuracy, Nulling, Strength
from jastrow_fitters.papers.skye import claims

LAYERS, POOLINGS = ["l0", "l1", "l2", "l3", "l4"], ["2x1", "4x14"]


def table(random, seeds, shared=0.0, sd=0.3, mean=0.2, effect=0.0, people=0.26):
    """Untrained networks, and a trained one that is one more draw of them but for `effect` at its last layer."""
    rows = [{"human": True, "illusion": people, "low": people - 0.05, "high": people + 0.05}]
    for layer, seed in product(LAYERS, range(-1, seeds)):
        sizes = mean + sd * (np.sqrt(shared) * random.normal() + np.sqrt(1 - shared) * random.normal(size=2))
        weights, added = ("trained", effect * (layer == "l4")) if seed < 0 else ("random", 0)
        for pooling, size in zip(POOLINGS, sizes, strict=True):
            traits = {"weights": weights, "layer": layer, "pooling": pooling, "training_seed": max(seed, 0)}
            rows.append(
                {"human": False, "model": "", "learned": True, "r_with_people": 0.8, "illusion": size + added} | traits
            )
    return pd.DataFrame(rows)


def share_claimed(runs, **design):
    random = np.random.default_rng(0)
    return np.mean([(claims.judge(table(random, **design))["verdict"] == "learned").any() for _ in range(runs)])


@pytest.mark.slow
@pytest.mark.parametrize(("seeds", "shared"), [(3, 0.9), (20, 0)])
def test_one_more_untrained_draw_is_seldom_claimed(seeds, shared):
    assert share_claimed(200, seeds=seeds, shared=shared) <= 0.05


def test_a_real_effect_is_claimed():
    assert share_claimed(20, seeds=8, sd=0.04, mean=0, effect=0.3) >= 0.9


def test_what_speaks_against_a_claim():
    clear = table(np.random.default_rng(0), seeds=8, sd=0.04, mean=0, effect=0.3)
    is_last = clear["layer"] == "l4"
    control = (is_last & (clear["weights"] == "random")).idxmax()
    for verdict, changed in {
        "learned": clear,
        "unnulled": clear.assign(illusion=clear["illusion"].mask(clear.index == control)),
        "unlike": clear.assign(r_with_people=-0.5),
        "uncontrolled": clear[clear["human"] | (clear["training_seed"] == 0)],
        "opposite": table(np.random.default_rng(0), seeds=8, sd=0.04, mean=0, effect=0.3, people=-0.26),
        "aimless": table(np.random.default_rng(0), seeds=8, sd=0.04, mean=0, effect=0.3, people=0.01),
    }.items():
        assert set(claims.judge(changed)["verdict"][is_last & (clear["weights"] == "trained")]) == {verdict}


def test_a_read_outs_interval_takes_in_its_seeds():
    cells = pd.DataFrame(
        product(range(3), [0, 1], [4, 5], [-1, 1], [-1, 1]), columns=["seed", "hue", "width", "direction", "tilt"]
    )
    reading = cells["tilt"] + cells["direction"] * (0.1 + 0.1 * cells["seed"])
    trials = cells.assign(observer=cells["seed"], group="net", human=False, reading=reading, response=reading > 0)
    result = Nulling().fit(jastrow.responses(trials))
    np.testing.assert_allclose(result["high"] - result["illusion"], 4.3027 * 0.1, rtol=1e-3)
    assert not result["claimed"]


def test_accuracy_finds_a_pair_of_factors_that_explains_a_perfect_score():
    design = pd.DataFrame(product([0, 1], [0, 1], range(10)), columns=["hue", "width", "copy"])
    design = design.assign(stimulus=design.index.astype(str), label=design["hue"] ^ design["width"])
    trials = design.drop(columns="label").assign(observer="net", human=False, response=design["label"])
    result = Accuracy(labels=jastrow.table(design[["stimulus", "label"]], "stimulus")).fit(jastrow.responses(trials))
    scores = result.to_dataframe().set_index("observer")
    assert list(scores["accuracy"][["net", "larger class", "hue and width"]]) == [1, 0.5, 1]
    assert "not clearly better than guessing from the hue and width" in scores.loc["net", "doubts"]


def test_strength_splits_a_stimulus_by_a_factor_that_varies_within_it():
    trials = pd.DataFrame(product("ab", "xy", ["high", "low"]), columns=["observer", "stimulus", "start"])
    trials = trials.assign(task="adjustment", response=np.where(trials["start"] == "high", 0.7, 0.3))
    fitter = Strength(by="start")
    result = fitter.fit(jastrow.responses(trials))
    assert result.to_dataframe().groupby("start")["absolute"].mean().to_dict() == {"high": 0.7, "low": 0.3}
    assert "2 cells are C1" in next(iter(fitter.report(result))).text
