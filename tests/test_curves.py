import json
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import jastrow
from helpers import DATA, LEVELS, counts, log_posterior, needs_data, table
from jastrow import JastrowError
from jastrow_fitters import Bayes, Logistic
from jastrow_observers import Simulated

both = pytest.mark.parametrize("fitter", [Logistic, Bayes])
SIGMOIDS = {
    "norm": "normal",
    "logistic": "logistic",
    "gumbel": "gumbel",
    "rgumbel": "reversed-gumbel",
    "Weibull": "weibull",
}
DESIGNS = {"2AFC": {"design": "forced-choice", "alternatives": 2}, "YesNo": {"design": "yes-no"}, "eA": {}}


def near(fit, pse, width):
    return abs(fit["pse"] - pse) <= 0.01 * width and abs(fit["width"] - width) <= 0.03 * width


@needs_data
def test_bayes_matches_matlab_psignifit():
    references = json.loads((DATA / "psignifit" / "expected.json").read_text())["reference"]
    compared = [(name, each) for name, each in references.items() if each["sigmoid"] in SIGMOIDS]
    assert len(compared) == 16
    for name, theirs in compared:
        data = pd.read_csv(DATA / "psignifit" / theirs["file"])
        design = DESIGNS[next(key for key in DESIGNS if key in name)]
        fit = table(
            Bayes(x="alpha", sigmoid=SIGMOIDS[theirs["sigmoid"]], **design).fit(
                counts(data["k"], data["n"], data["level"])
            )
        )
        if theirs["sigmoid"] == "Weibull":
            fit[["pse", "pse_low", "pse_high"]] = np.log(fit[["pse", "pse_low", "pse_high"]])
        fit, width = fit.iloc[0], theirs["map"]["width"]
        assert near(fit, theirs["map"]["threshold"], width), name
        if "ci95" in theirs:
            ends = [*theirs["ci95"]["threshold"], *theirs["ci95"]["width"]]
            assert list(fit[["pse_low", "pse_high", "width_low", "width_high"]]) == pytest.approx(
                ends, abs=0.05 * width
            ), name
            assert fit["deviance"] == pytest.approx(theirs["deviance"], abs=0.05)


@pytest.mark.parametrize("seed", range(15))
def test_bayes_matches_psignifit_on_random_curves(seed):
    import psignifit

    random = np.random.default_rng(seed)
    x = LEVELS if seed % 3 else np.sort(random.uniform(0.2, 0.8, 7))
    n = np.full(5, 10) if seed % 3 else random.integers(5, 120, 7)
    k = random.binomial(n, 0.02 + 0.96 * special.expit(random.uniform(10, 30) * (x - random.normal(0.5, 0.03))))
    ours = table(Bayes(x="alpha").fit(counts(k, n, x))).iloc[0]
    with warnings.catch_warnings(action="ignore"):
        result = psignifit.psignifit(np.column_stack([x, k, n]), sigmoid="logistic", experiment_type="equal asymptote")
    theirs = [result.parameter_estimate[name] for name in ("threshold", "width", "lambda", "eta")]
    if not near(ours, *theirs[:2]):
        assert log_posterior(x, k, n, *ours[["pse", "width", "lapse", "eta"]]) > log_posterior(x, k, n, *theirs)
    ends = result.confidence_intervals["threshold"]["0.95"]
    assert [ours["pse_low"], ours["pse_high"]] == pytest.approx(ends, abs=0.05 * theirs[1])


def test_five_single_trials_give_the_priors_ceiling():
    fits = table(Bayes(x="alpha").fit(counts([[0, 0, 1, 1, 1], [0, 0, 0, 1, 1], [0, 1, 0, 1, 1]], 1)))
    assert list(fits["pse"]) == pytest.approx([0.450, 0.550, 0.445], abs=0.001)
    assert list(fits["slope"]) == pytest.approx([7.59, 7.62, 3.18], rel=0.02)
    assert list(fits["deviance"]) == pytest.approx([0.84, 0.83, 4.88], abs=0.015)
    assert list(fits["slope_is_bound"]) == [True, True, False]


def test_fixed_parameters_leave_the_maximum_likelihood_fit():
    data = counts([2, 4, 11, 15, 18], 20)
    plain, fixed = (
        table(f.fit(data)).iloc[0] for f in (Logistic(x="alpha"), Bayes(x="alpha", fixed={"lapse": 0, "eta": 0}))
    )
    held = table(Bayes(x="alpha", fixed=["lapse=0", "eta=0", f"width={plain['width']}"]).fit(data)).iloc[0]
    assert (
        fixed["lapse"] == 0
        and held["width"] == pytest.approx(plain["width"])
        and held["pse"] == pytest.approx(plain["pse"], abs=1e-5)
    )


def test_bayes_recovers_a_falling_staircase_of_three_alternatives():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 1500)
    right = random.random(1500) < 1 / 3 + 2 / 3 * special.expit(-1.5 * (x - 6))
    fit = table(Bayes(x="alpha", design="forced-choice", alternatives=3).fit(counts(right.astype(int), 1, x))).iloc[0]
    assert (
        fit["status"] == "falling"
        and fit["pse"] == pytest.approx(6, abs=0.4)
        and fit["beta"] == pytest.approx(-1.5, rel=0.25)
    )


@needs_data
def test_logistic_matches_every_expected_fit_that_crosses():
    compared = 0
    for path in DATA.glob("*/expected.json"):
        expected = json.loads(path.read_text())
        rows = [(who, float(x), k, n) for who, levels in expected["counts"].items() for x, (k, n) in levels.items()]
        frame = pd.DataFrame(rows, columns=["observer", "level", "k", "n"])
        fits = table(Logistic(x="level").fit(jastrow.responses(frame)))
        for who, mle in expected.get("logit_mle", {}).items():
            own = frame[frame["observer"] == who]
            share = own["k"] / own["n"]
            if mle and own["level"].min() <= mle["pse"] <= own["level"].max() and share.min() <= 0.5 <= share.max():
                assert list(fits.loc[who, ["pse", "beta"]]) == pytest.approx(
                    [mle["pse"], mle["beta"]], rel=1e-5, abs=1e-7
                )
                compared += 1
            else:
                assert fits.loc[who, "status"] in ("step", "flat", "never-crosses")
    assert compared > 110


def test_logistics_interval_and_bound_are_those_of_the_profile_likelihood():
    def likelihood(k, pse, beta):
        return stats.binom.logpmf(k, 10, special.expit(beta * (LEVELS - pse))).sum()

    def drop(function, bounds, peak):
        return 2 * (peak + optimize.minimize_scalar(lambda v: -function(v), bounds=bounds, options={"xatol": 1e-9}).fun)

    smooth, step = [1, 3, 4, 8, 9], [0, 0, 2, 10, 10]
    first, second = (row for _, row in table(Logistic(x="alpha").fit(counts([smooth, step]))).iterrows())
    for end in first[["pse_low", "pse_high"]]:
        peak = likelihood(smooth, first["pse"], first["beta"])
        assert drop(lambda beta, end=end: likelihood(smooth, end, beta), (0, 100), peak) == pytest.approx(
            3.841, abs=0.01
        )
    peak = stats.binom.logpmf(2, 10, 0.2)
    assert drop(lambda pse: likelihood(step, pse, second["beta"]), (0.3, 0.7), peak) == pytest.approx(3.841, abs=0.01)
    assert first["deviance_p"] == pytest.approx(stats.chi2.sf(first["deviance"], 3))


@both
def test_every_awkward_curve_gets_its_status(fitter):
    shapes = [
        ("ok", [1, 2, 5, 8, 9], 10), ("flat", [5] * 5, 10), ("never-crosses", [10] * 5, 10),
        ("never-crosses", [0, 0, 1, 2, 4], 10), ("falling", [9, 8, 5, 2, 1], 10), ("step", [0, 0, 10, 10, 10], 10),
        ("step", [10, 10, 10, 0, 0], 10), ("shallow", [4, 6, 4, 5, 6], 10), ((
            "one-level"
        ), [0, 3, 0, 0, 0], [0, 9, 0, 0, 0]),
        ("empty", [0] * 5, 0),
    ]  # fmt: skip
    statuses, k, n = zip(*shapes, strict=True)
    fits = table(fitter(x="alpha").fit(counts(k, [np.broadcast_to(each, 5) for each in n])))
    assert tuple(fits["status"]) == statuses
    assert list(fits["pse"].notna()) == [status in ("ok", "falling", "step", "shallow") for status in statuses]
    assert list(fits["pse"].iloc[[0, 4, 5, 6]]) == pytest.approx([0.5, 0.5, 0.45, 0.55], abs=0.001)
    assert list(np.sign(fits["slope"].iloc[[0, 4, 5, 6]])) == [1, -1, 1, -1] and fits["slope_is_bound"].iloc[5]
    assert list(fits["stays"].iloc[2:4]) == ["above", "below"]
    for i in (1, 9):
        assert table(fitter(x="alpha").fit(counts(k[i], n[i])))["status"].item() == statuses[i]


@both
@given(st.lists(st.integers(0, 10), min_size=5, max_size=5), st.floats(-1000, 1000), st.floats(0.01, 1000))
def test_shuffling_changes_nothing_and_x_scales_the_fit(fitter, k, shift, scale):
    data = counts(k)
    fit = table(fitter(x="alpha").fit(data))
    assert fit.equals(table(fitter(x="alpha").fit(data.isel(trial=np.random.default_rng(0).permutation(50)))))
    moved = table(fitter(x="alpha").fit(counts(k, x=LEVELS * scale + shift)))
    assert moved["status"].item() == fit["status"].item()
    ends = ["pse", "pse_low", "pse_high"]
    np.testing.assert_allclose((moved[ends] - shift) / scale, fit[ends], rtol=1e-3)
    np.testing.assert_allclose(moved["slope"] * scale, fit["slope"], rtol=1e-3)


@both
def test_intervals_cover_the_truth(fitter):
    fits = fitter(x="alpha").fit(Simulated(people=1000, pse=0.48, beta=15, lapse=0.01).observe())
    assert 0.92 <= ((fits["pse_low"] <= 0.48) & (fits["pse_high"] >= 0.48)).mean() <= 0.99


@both
def test_a_fit_to_p_ignores_repeats_and_has_no_deviance_test(fitter):
    x = np.tile(LEVELS, 10)
    network = pd.DataFrame(
        {
            "observer": "net",
            "stimulus": map(str, range(50)),
            "alpha": x,
            "p": special.expit(20 * (x - 0.44)),
            "response": 0,
        }
    )
    once, often = (table(fitter(x="alpha").fit(jastrow.responses(pd.concat([network] * times)))) for times in (1, 7))
    assert once.equals(often) and once["deviance_p"].isna().all() and once["n"].item() == 50
    assert once["bias"].item() == pytest.approx(-0.06, abs=0.001) and once["beta"].item() == pytest.approx(20, rel=0.01)
    assert (
        table(fitter(x="alpha", fit_to="choices").fit(jastrow.responses(network)))["status"].item() == "never-crosses"
    )


def test_excluded_trials_do_not_count_and_reversed_keys_are_flagged():
    trials = jastrow.trials(Simulated(people=4).observe())
    trials.loc[trials["item"] == 0, "excluded"] = "too fast"
    trials["response"] = trials["response"].where(trials["observer"] != "simulated-002", 1 - trials["response"])
    fits = Logistic(x="alpha").fit(jastrow.responses(trials))
    assert list(fits["n"]) == [45] * 4 and list(fits["against_group"]) == [False, True, False, False]
    with pytest.raises(JastrowError, match="Did you mean 'alpha'"):
        Logistic(x="alfa").fit(jastrow.responses(trials))


def test_intervals_cover_the_truth_for_a_network_whose_items_differ():
    shifts = np.random.default_rng(0).normal(0, 0.05, (400, 10, 1))
    who, item, level = np.indices((400, 10, 5)).reshape(3, -1)
    trials = {
        "observer": who,
        "seed": item,
        "alpha": LEVELS[level],
        "p": special.expit(20 * (LEVELS - 0.5 - shifts)).ravel(),
    }
    fits = Logistic(x="alpha").fit(jastrow.responses(trials | {"response": 1}))
    assert 0.92 <= ((fits["pse_low"] <= 0.5) & (fits["pse_high"] >= 0.5)).mean() <= 0.995


def test_probabilities_that_leap_are_a_step():
    trials = {"observer": "net", "alpha": np.tile(LEVELS, 10), "p": [0.001, 0.002, 0.998, 0.999, 0.999] * 10}
    fit = table(Logistic(x="alpha").fit(jastrow.responses(trials | {"seed": np.arange(50) // 5, "response": 1}))).iloc[
        0
    ]
    assert fit["status"] == "step" and fit["pse_low"] < 0.42 and fit["pse_high"] > 0.48


def test_right_and_wrong_answers_need_a_guess_rate():
    data = counts([5, 6, 8, 9, 10])
    data["correct"] = data["response"]
    with pytest.raises(JastrowError, match="one half is chance"):
        Logistic(x="alpha").fit(data)
    assert Bayes(x="alpha", design="forced-choice", alternatives=2).fit(data)["pse"].item() == pytest.approx(
        0.5, abs=0.03
    )
