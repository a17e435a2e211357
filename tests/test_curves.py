import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize, special, stats

import jastrow
from helpers import DATA, LEVELS, counts, needs_data, table
from jastrow import JastrowError
from jastrow_fitters import Bayes, Logistic
from jastrow_observers import Simulated
from peers import compare_modes, psignifit_fit, random_curve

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
        if is_tied := "eA" in name:
            # MATLAB's fits count the shared lapse rate's prior once, where psignifit 4.3 counts it twice.
            design = {"fixed": {"lapse": theirs["map"]["lambda"]}}
        fit = table(
            Bayes(x="alpha", sigmoid=SIGMOIDS[theirs["sigmoid"]], **design).fit(
                counts(data["k"], data["n"], data["level"])
            )
        )
        if theirs["sigmoid"] == "Weibull":
            fit[["pse", "pse_low", "pse_high"]] = np.log(fit[["pse", "pse_low", "pse_high"]])
        fit, width = fit.iloc[0], theirs["map"]["width"]
        assert near(fit, theirs["map"]["threshold"], width), name
        if "deviance" in theirs:
            assert fit["deviance"] == pytest.approx(theirs["deviance"], abs=0.05)
        if "ci95" in theirs and not is_tied:
            ends = [*theirs["ci95"]["threshold"], *theirs["ci95"]["width"]]
            assert list(fit[["pse_low", "pse_high", "width_low", "width_high"]]) == pytest.approx(
                ends, abs=0.05 * width
            ), name


@pytest.mark.parametrize("seed", [*range(13), 27, 183, 308])
def test_bayes_matches_psignifit_on_random_curves(seed):
    x, k, n = random_curve(seed)
    ours, theirs = table(Bayes(x="alpha").fit(counts(k, n, x))).iloc[0], psignifit_fit(x, k, n)
    assert compare_modes(ours, theirs) != "lower"
    ends = theirs.confidence_intervals["threshold"]["0.95"]
    assert [ours["pse_low"], ours["pse_high"]] == pytest.approx(ends, abs=0.05 * theirs.parameter_estimate["width"])


def test_the_lapse_prior_counts_for_both_asymptotes():
    fit = table(Bayes(x="alpha").fit(counts([0, 2, 10, 5, 9]))).iloc[0]
    assert near(fit, 0.489, 0.516)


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
        if "logit_mle" not in expected:
            continue
        rows = [(who, float(x), k, n) for who, levels in expected["counts"].items() for x, (k, n) in levels.items()]
        frame = pd.DataFrame(rows, columns=["observer", "level", "k", "n"])
        fits = table(Logistic(x="level").fit(jastrow.responses(frame)))
        for who, mle in expected["logit_mle"].items():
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


def network(p, x=LEVELS, name="net"):
    """One row of `p` for each item."""
    p = np.atleast_2d(p)
    item, level = np.indices(p.shape).reshape(2, -1)
    return jastrow.responses({"observer": name, "seed": item, "alpha": x[level], "p": p.ravel(), "response": 1})


@both
@pytest.mark.parametrize("beta", [20, 40, 80, 200])
def test_one_image_a_level_gives_the_networks_own_curve_and_no_interval(fitter, beta):
    fit = table(fitter(x="alpha").fit(network(special.expit(beta * (LEVELS - 0.44))))).iloc[0]
    assert fit["pse"] == pytest.approx(0.44, abs=3e-4) and fit["slope"] == pytest.approx(beta / 4, rel=0.01)
    assert fit["status"] == "ok" and not fit["slope_is_bound"] and np.isnan(fit["pse_low"])


@both
def test_no_estimate_jumps_as_a_probability_moves(fitter):
    fits = pd.concat(
        table(fitter(x="alpha").fit(network([0.001, p, 0.995, 0.999, 0.999]))) for p in np.linspace(0.015, 0.025, 11)
    )
    assert fits["pse"].diff().abs().max() < 0.001 and fits["slope"].pct_change().abs().max() < 0.02


@both
def test_saturated_probabilities_are_a_step_somewhere_between_two_levels(fitter):
    fit = table(fitter(x="alpha").fit(network([0, 0, 0.6, 1, 1]))).iloc[0]
    assert fit["status"] == "step" and fit["slope_is_bound"] and 0.4 < fit["pse"] < 0.5
    assert list(fit[["pse_low", "pse_high"]]) == pytest.approx([0.4, 0.5])


@pytest.mark.parametrize("k", [[0, 0, 60, 100, 100], [0, 3, 100, 100, 100], [100, 100, 100, 45, 0]])
def test_a_steps_pse_lies_inside_its_profile_interval(k):
    fit = table(Logistic(x="alpha").fit(counts(k, 100))).iloc[0]

    def drop(pse):
        betas = np.sign(fit["slope"]) * np.geomspace(5, 1e5, 4000)[:, None]
        best = stats.binom.logpmf(k, 100, special.expit(betas * (LEVELS - pse))).sum(1).max()
        return 2 * (stats.binom.logpmf(k, 100, np.divide(k, 100)).sum() - best)

    assert fit["status"] == "step" and fit["pse_low"] < fit["pse"] < fit["pse_high"] and drop(fit["pse"]) < 3.84
    assert drop(fit["pse_low"] - 1e-3) > 3.84 and drop(fit["pse_high"] + 1e-3) > 3.84


def test_logistic_marks_a_pse_that_lapses_have_moved():
    x = np.linspace(-300, 300, 20)
    n, random = np.where(x < 0, 900, 100), np.random.default_rng(0)
    rising = special.expit(0.055 * (x - 55))
    lapsing, clean = (
        table(Logistic(x="alpha").fit(counts(random.binomial(n, lapse + (1 - 2 * lapse) * rising, (100, 20)), n, x)))
        for lapse in (0.02, 0)
    )
    assert lapsing["pse"].min() > 70 and (lapsing["status"] == "lapses").all()
    assert (clean["status"] == "ok").mean() >= 0.95


def test_logistic_marks_a_network_that_levels_off_on_one_side():
    x = np.linspace(0.1, 0.9, 9)
    assert Logistic(x="alpha").fit(network(0.8 * special.expit(40 * (x - 0.45)), x))["status"].item() == "lapses"


FORCED = {"x": "alpha", "design": "forced-choice", "alternatives": 2, "sigmoid": "weibull"}


def weibull(x, threshold, shape, lower, lapse):
    return lower + (1 - lower - lapse) * (1 - 0.5 ** ((x / threshold) ** shape))


def test_accuracy_is_not_taken_to_fall_on_weak_evidence():
    fit = table(Bayes(**FORCED).fit(counts([7, 8, 13, 15, 19], [8, 12, 24, 30, 40], 2.0 ** np.arange(5)))).iloc[0]
    assert (fit["status"], fit["stays"]) == ("never-crosses", "below") and np.isnan(fit["pse"])


@pytest.mark.parametrize("fixed", [{"lapse": 0.28}, {}])
def test_a_curve_with_a_low_ceiling_crosses_its_own_midpoint(fixed):
    x = 2.0 ** np.arange(9)
    k = np.round(1000 * weibull(x, 10, 2, 0.5, 0.28))
    fit = table(Bayes(**FORCED, fixed=fixed).fit(counts(k, 1000, x))).iloc[0]
    assert fit["status"] == "ok" and fit["pse"] == pytest.approx(10, rel=0.05)


def test_staircases_are_not_called_shallow():
    random, trials = np.random.default_rng(0), []
    for person in range(30):
        step, streak = 3, 0
        for _ in range(80):
            right = random.random() < weibull(0.1 * 1.12**step, 0.1, 3.5, 0.5, 0.01)
            trials.append({"observer": person, "alpha": 0.1 * 1.12**step, "response": right})
            streak = (streak + 1) * right
            step, streak = (step + 1, 0) if not right else (step - 1, 0) if streak == 3 else (step, streak)
    fits = table(Bayes(**FORCED).fit(jastrow.responses(pd.DataFrame(trials))))
    assert (fits["status"] == "ok").mean() >= 0.8 and fits["pse"].median() == pytest.approx(0.1, rel=0.1)


def test_a_weibull_takes_blank_trials_as_its_guess_rate():
    x = np.array([0, 0.01, 0.02, 0.04, 0.08, 0.16])
    fitter = Bayes(x="alpha", design="yes-no", sigmoid="weibull")
    fits = fitter.fit(counts(np.round(500 * weibull(x, 0.025, 1.5, 0.15, 0)), 500, x))
    assert fits["pse"].item() == pytest.approx(0.025, rel=0.02)
    assert fits["guess"].item() == pytest.approx(0.15, abs=0.01) and list(fitter.report(fits))
    with pytest.raises(JastrowError, match="levels of 0 or more"):
        fitter.fit(counts([1, 5, 9], x=[-1, 1, 2]))


def test_images_that_no_factor_tells_apart_are_not_pooled_in_silence():
    trials = jastrow.trials(Simulated(people=1, items=2, repeats=5).observe())
    fitter = Logistic(x="alpha")
    assert jastrow.provenance(fitter.fit(jastrow.responses(trials)))["pooled_images"] == []
    fits = fitter.fit(jastrow.responses(trials.drop(columns="item")))
    assert any("such as alpha0.3-0 and alpha0.3-1" in text for text in jastrow.notices(fits))


def test_a_network_that_runs_against_people_is_flagged():
    swapped, right = (network(special.expit(b * (LEVELS - 0.5)), name=f"net{b}") for b in (-20, 20))
    fits = Logistic(x="alpha").fit(jastrow.combine([Simulated(people=3).observe(), swapped, right]))
    assert list(fits["observer"][fits["against_group"]].values) == ["net-20"]


def test_right_and_wrong_answers_need_a_guess_rate():
    data = counts([5, 6, 8, 9, 10])
    data["correct"] = data["response"]
    with pytest.raises(JastrowError, match="one half is chance"):
        Logistic(x="alpha").fit(data)
    assert Bayes(x="alpha", design="forced-choice", alternatives=2).fit(data)["pse"].item() == pytest.approx(
        0.5, abs=0.03
    )


def test_where_names_whom_it_loses_but_not_whom_it_rules_out_by_a_trait():
    trials = jastrow.trials(Simulated(people=3).observe())
    first, second, _ = trials["observer"].unique()
    trials["hand"] = np.where(trials["observer"] == first, "left", "right")
    trials["block"] = np.where(trials["observer"] == second, 1, 1 + trials.index % 2)
    fits = Logistic(x="alpha", where={"hand": "right", "block": 2}).fit(jastrow.responses(trials))
    assert f"`where` leaves no trial of {second}." in jastrow.notices(fits)
