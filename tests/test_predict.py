"""The probes that set layers beside people and baselines."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats
from scipy.spatial.distance import pdist

import jastrow
import tiny
from helpers import ROOT
from jastrow import JastrowError, testing
from jastrow_observers import Classifier, Readout, Simulated
from jastrow_probes import Predict, Rdm, held_out, pairs
from jastrow_probes.patterns import patterns
from layered import probed, study

STIMULI = testing.example_stimuli()


def text_of(probe, result):
    return " ".join(block.text for block in probe.report(result) if isinstance(block, jastrow.TextBlock))


@pytest.mark.parametrize("width", [5, 80])
def test_each_fold_is_scikit_learns_ridge_without_it(width):
    from sklearn.linear_model import RidgeCV

    random = np.random.default_rng(width)
    x, folds = random.normal(size=(30, width)), random.permutation(np.arange(30) % 7)
    y, products = x[:, 0] + random.normal(size=30) + 5, held_out.centred_products(x)
    for fold, fit in enumerate(held_out.fold_fits(products, y, held_out.held_with(folds, np.arange(30)))):
        peer = RidgeCV(held_out.PENALTIES * np.trace(products)).fit(x[folds != fold], y[folds != fold]).predict(x)
        np.testing.assert_allclose(fit, peer - peer.mean(), atol=1e-6)


@pytest.mark.parametrize("cls", [Predict, Rdm])
def test_the_layer_that_people_were_built_from_is_found(cls):
    stimuli, network, people = study(0, items=40, signal=3)
    probe = cls(people=people, batch=200, draws=8)
    result = probed(probe, stimuli, network)
    own = result.squeeze()
    assert own["score"].argmax("depth") == 1 and own["score"][1] < own["baseline_score"].sel(baseline="upper ceiling")
    assert (own["p"].sel(depth=1, against=["the untrained network", "raw pixels"]) < 0.05).all()
    assert (own["p_chance"][[0, 2]] > 0.05).all()
    assert "at second. It is clearly lower at first, third." in text_of(probe, result)


def test_shuffled_answers_stay_at_chance():
    results = []
    for seed in range(30):
        stimuli, network, people = study(seed, items=6, people=4, signal=0)
        results.append(probed(Predict(people=people, batch=200, draws=2), stimuli, network))
    runs = xr.concat(results, "observer")
    assert abs(runs["score"].mean()) < 0.06 and (runs["p_chance"] < 0.05).any("depth").mean() <= 0.1
    assert ((runs["score_low"] < 0) & (runs["score_high"] > 0)).mean() >= 0.9


def test_a_network_that_only_tells_items_apart_does_not_predict_new_ones():
    def score(**options):
        studies = [study(seed, items=10, signal=0, item_sd=3) for seed in range(5)]
        return np.mean([probed(Predict(people=p, batch=200, **options), s, n)["score"].mean() for s, n, p in studies])

    assert abs(score()) < 0.2 and score(hold_out="stimulus") > 0.5


def test_the_settings_of_opposite_bars_do_not_cancel():
    design = jastrow.factors(STIMULI)
    bars = [design.assign(bar=bar, response=design["alpha"] * (1 - 2 * bar)) for bar in (0, 1)]
    trials = pd.concat(bars).reset_index().assign(observer="a", human=True, task="adjustment")
    pixels = Readout(model="pixels", training=STIMULI, target="label")
    result = Predict(people=jastrow.responses(trials)).probe(pixels, STIMULI).squeeze()
    np.testing.assert_allclose(result["answered"], result["stimulus"].to_series().map(design["alpha"]))
    assert result["score"] > 0.95 and result["untrained_score"].isnull()


def test_answers_to_other_images_of_the_same_ids_are_not_used():
    people = Simulated(people=3).observe(STIMULI.assign(image=STIMULI["image"] // 2))
    with pytest.raises(JastrowError, match="People answered 0 of these stimuli"):
        Predict(people=people).probe(Classifier(model=tiny.convnet(), size=64), STIMULI)


def test_strike_reaches_the_people_of_a_probe(tmp_path):
    jastrow.save(STIMULI, tmp_path / "images.nc")
    jastrow.save(Simulated(people=3).observe(STIMULI), tmp_path / "people.nc")
    steps = f"""
        [observers.net]
        use = "classifier"
        model = "{ROOT}/tests/tiny.py:convnet"
        size = 64
        stimuli = "images.nc"
        [probes.layers]
        use = "predict"
        stimuli = "images.nc"
        people = "people.nc"
    """
    for strike, people in (("", 3), ('[strike]\nobserver = ["simulated-001"]', 2)):
        (tmp_path / "study.toml").write_text(steps + strike)
        jastrow.run(tmp_path / "study.toml", out=tmp_path / "out")
        assert jastrow.load(tmp_path / "out/probes/layers.nc")["people"] == people


def test_an_untrained_twin_is_the_model_with_random_weights():
    (network,) = Readout(model="pixels", training=STIMULI, target="label").networks().values()
    assert network.untrained(0) is None
    observer, images = Classifier(model=tiny.convnet(), size=64), STIMULI["image"].values
    (network,), (random,) = (
        each.networks().values() for each in (observer, observer.replace(weights="random", seed=2))
    )
    own, twin, expected = (
        each.activations(images, ["late"])["late"] for each in (network, network.untrained(2), random)
    )
    assert np.array_equal(twin, expected) and not np.allclose(twin, own)


def test_the_jackknife_of_rdms_leaves_out_every_pair_of_an_item():
    random, items = np.random.default_rng(0), np.arange(12) % 5
    ours, theirs = (pairs.ranked(pairs.gaps(random.random(12))) for _ in range(2))
    kept = [np.triu(np.outer(items != item, items != item), 1) for item in range(5)]
    without = [stats.pearsonr(ours[mask], theirs[mask])[0] for mask in kept]
    assert pairs.score([(ours, theirs)], items).error()[0] ** 2 == pytest.approx(4 * np.var(without))


def test_an_rdm_is_compared_with_a_factor_and_with_the_pixels():
    stimuli, network, _ = study(0, items=5)
    result = probed(Rdm(factor=["level", "item"]), stimuli, network).squeeze().isel(depth=0)
    own, pixels = pdist(network.values["first"]), pdist(stimuli["image"].values.reshape(25, -1))
    levels = pdist(stimuli["level"].values[:, None])
    assert result["score"].sel(reference="level") == pytest.approx(stats.spearmanr(own, levels)[0])
    assert result["like_pixels"] == pytest.approx(stats.spearmanr(own, pixels)[0])
    assert result["like_pixels_low"] < result["like_pixels"] < result["like_pixels_high"]


@pytest.mark.parametrize("count", [8, 20, 144])
def test_noise_has_no_patterns(count):
    for seed in range(4):
        found, _ = patterns(np.random.default_rng(seed).random((count, 5, 5)), np.arange(count), 4)
        assert set(found) == {1}


def test_real_patterns_are_found_and_no_more():
    random, kinds = np.random.default_rng(0), np.repeat([0, 1, 2], [60, 45, 39])
    maps = (random.random((3, 5, 5))[kinds] + 0.2 * random.random((144, 5, 5))) * random.uniform(1, 9, (144, 1, 1))
    found, stability = patterns(maps, np.arange(144), 6)
    assert list(found) == list(kinds + 1) and stability > 0.95


def test_three_items_give_a_score_on_new_items_and_no_test():
    stimuli, network, people = study(0, items=3, levels=20, signal=0, item_sd=1)
    probe = Predict(people=people, batch=200)
    result = probed(probe, stimuli, network)
    assert result["held_out"] == "item" and result["p_chance"].isnull().all() and list(probe.notices(result))


def test_copies_of_a_held_out_image_are_held_out_too():
    folds, pictures = np.array([0, 0, 1, 1, 2]), np.array([7, 8, 8, 9, 5])
    assert list(map(list, held_out.held_with(folds, pictures))) == [[0, 1, 2], [1, 2, 3], [4]]
