import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import special, stats

import jastrow
from helpers import DATA, needs_data
from jastrow.kit import Score
from jastrow_fitters import Agreement, Strength
from jastrow_observers import Human, Simulated
from jastrow_stimuli import Folder


@needs_data
def test_error_consistency_matches_the_published_values():
    folder = DATA / "model-vs-human-edge"
    columns = {"participant": "subj", "response": "object_response", "truth": "category", "stimulus": "imagename"}
    trials = jastrow.trials(Human(files=folder / "*.csv", pattern={"stimulus": "([^_]+)$"}, **columns).observe())
    result = (
        Agreement().fit(jastrow.responses(trials.assign(human=trials["observer"].str.startswith("subject")))).squeeze()
    )
    with_people = result["error_consistency_with_people"]
    assert with_people[result["human"]].mean().item() == pytest.approx(0.31844, abs=1e-5)
    assert with_people.sel(observer="resnet50").item() == pytest.approx(0.03626, abs=1e-5)
    for pair, kappa in json.loads((folder / "expected.json").read_text())["computed"]["pair_kappa"].items():
        assert result["error_consistency"].loc[tuple(pair.split("|"))].item() == pytest.approx(kappa, abs=1e-6)


def test_agreement_matches_scikit_learn():
    from sklearn import metrics

    data = Simulated(people=2, beta=8, items=30).observe()
    result = Agreement(by="alpha", truth={"item": list(range(15))}).fit(data.isel(trial=slice(None, None, -1)))
    answers = jastrow.trials(data).query("alpha == 0.4").pivot(index="item", columns="observer", values="response")
    (ours, reference), truth = answers.to_numpy().T, answers.index < 15
    found = result.sel(condition="alpha 0.4").isel(observer=0, reference=1)
    for name in ("accuracy", "recall", "f1"):
        assert found[name].item() == pytest.approx(getattr(metrics, f"{name}_score")(reference, ours))
    assert found["correlation"].item() == pytest.approx(stats.pearsonr(ours, reference)[0])
    assert found["error_consistency"].item() == pytest.approx(
        metrics.cohen_kappa_score(ours == truth, reference == truth)
    )


def simulate(random, people=20, levels=7, items=6, beta=10.0, item_sd=0.08, centre=0.5, seen=1.0, shared=False):
    """People's trials, and those of `truth`, which knows their probabilities, and `rule`, which knows the level."""
    x, item = np.tile(np.linspace(0.1, 0.9, levels), items), np.arange(items).repeat(levels)

    def shifts(sd):
        """Of each image, or with `shared` the same for all those of an item."""
        return random.normal(0, sd, len(x))[item if shared else ...]

    boundary = centre + shifts(item_sd)
    own = special.expit(beta * (x - boundary - random.normal(0, 0.04, (people, 1))))
    typical = special.expit(beta * (x - boundary - 0.04 * stats.norm.ppf(np.arange(0.5, 20) / 20)[:, None])).mean(0)
    images = pd.DataFrame({"stimulus": [f"i{i}" for i in range(len(x))], "level": x, "item": item})
    parts = [
        images.assign(observer=f"p{i}", human=True, response=random.random(len(x)) < p)[random.random(len(x)) < seen]
        for i, p in enumerate(own)
    ]
    networks = {"truth": typical, "rule": special.expit(25 * (x - centre))}
    networks |= {f"noisy {i}": special.expit(6 * (x - centre) + shifts(1)) for i in (1, 2)}
    parts += [images.assign(observer=name, human=False, p=p, response=p > 0.5) for name, p in networks.items()]
    return jastrow.responses(pd.concat(parts))


def summary(result):
    return (
        result[["measure", "compared", "estimate", "low", "high", "p_versus_design"]]
        .to_dataframe()
        .set_index(["measure", "compared"])
    )


def test_the_truth_lies_between_the_ceilings_and_only_it_goes_beyond_the_design():
    result = Agreement().fit(simulate(np.random.default_rng(0), people=15, items=60)).squeeze("condition")
    for measure in ("correlation", "accuracy", "kappa", "f1"):
        truth, rule = result[f"{measure}_with_people"].sel(observer=["truth", "rule"]).values
        assert result[f"{measure}_ceiling_low"] < truth < result[f"{measure}_ceiling_high"] and rule < truth
    beyond = summary(result).loc["beyond_design"]
    assert beyond.loc["truth", "p_versus_design"] < 1e-6 and beyond.loc["noisy 1", "p_versus_design"] > 0.05
    assert "rule" not in beyond.index and summary(result).loc["correlation"].index[0] == "truth"


def test_sampled_responses_and_repeats_change_nothing():
    random = np.random.default_rng(1)
    trials = jastrow.trials(data := simulate(random))
    networks = pd.concat([trials[~trials["human"]]] * 3)
    resampled = pd.concat([trials[trials["human"]], networks.assign(response=random.random(len(networks)) < 0.5)])
    xr.testing.assert_allclose(Agreement().fit(jastrow.responses(resampled)), Agreement().fit(data))


def test_the_jackknife_over_images_is_that_of_leaving_each_out():
    random = np.random.default_rng(2)
    people, p = (random.random((5, 12)) < 0.5) * 1.0, random.random(12)
    without = [np.mean([stats.pearsonr(np.delete(p, i), np.delete(a, i))[0] for a in people]) for i in range(12)]
    each = [stats.pearsonr(p, a)[0] for a in people]
    assert Score.of("correlation", p, people, np.arange(12)).error()[0] ** 2 == pytest.approx(
        11 * np.var(without) + stats.sem(each) ** 2
    )


@pytest.mark.slow
def test_intervals_cover_the_mean_of_many_studies():
    tables = pd.concat(
        summary(Agreement().fit(simulate(np.random.default_rng(i), people=8, items=3))) for i in range(40)
    )
    tables = tables.dropna(subset="low").query("compared == 'noisy 1'")
    truth = tables.groupby("measure")["estimate"].transform("mean")
    assert truth.between(tables["low"], tables["high"]).groupby("measure").mean().min() >= 0.9


def test_images_of_two_sets_that_share_an_id_stay_apart():
    rows = [
        (who, name, f"a{a}", a / 4, a / 4 > edge)
        for who in "ab"
        for name, edge in (("x", 0.3), ("y", 0.8))
        for a in range(5)
    ]
    data = jastrow.responses(pd.DataFrame(rows, columns=["observer", "set", "stimulus", "alpha", "response"]))
    pair = Agreement().fit(data).isel(condition=0, observer=0, reference=1)
    assert (pair["accuracy"], pair["kappa"], pair["stimuli"]) == (1, 1, 10)
    assert Strength(threshold=0.5).fit(data)["label"].sel(stimulus=["x/a2", "y/a2"]).values.tolist() == [1, 0]


@needs_data
def test_the_faces_have_their_known_ceiling_and_baseline():
    folder = DATA / "morph-faces"
    faces = jastrow.make(
        Folder(path=folder / "images", pattern=r"(?P<identity>\w+)-fe\d+-ha(?P<happy>\d+)", size=(8, 8))
    )
    columns = {"participant": "Subj_idx", "stimulus": "image", "response": "choice", "positive": "happy"}
    found = summary(Agreement().fit(Human(files=folder / "trials.csv", **columns).observe(faces))).loc["correlation"]
    names = ["lower ceiling", "people, pair by pair", "happy alone"]
    assert list(found["estimate"][names]) == pytest.approx([0.91, 0.83, 0.78], abs=0.006)


def test_a_network_whose_items_shift_by_chance_does_not_go_beyond_the_design():
    tables = [summary(Agreement().fit(simulate(np.random.default_rng(i), 6, items=4, shared=True))) for i in range(20)]
    noisy = pd.concat(tables).loc["beyond_design"].loc[["noisy 1", "noisy 2"]]
    assert ((noisy["low"] < 0) & (noisy["high"] > 0)).mean() >= 0.9


def test_a_person_who_left_after_two_images_moves_nothing():
    trials = jastrow.trials(data := simulate(np.random.default_rng(0), people=6, items=15))
    left = trials.query("observer == 'p0'").iloc[[0, 6]].assign(observer="left", response=[1, 0])
    before, after = (summary(Agreement().fit(each)) for each in (data, jastrow.responses(pd.concat([trials, left]))))
    ends = ["estimate", "low", "high"]
    np.testing.assert_allclose(*(each.loc[("correlation", "truth"), ends] for each in (after, before)), atol=0.02)


def test_one_persons_own_answers_do_not_make_the_design_look_good():
    found = summary(Agreement().fit(simulate(np.random.default_rng(0), people=1, levels=40, items=2, beta=0)))
    assert abs(found.loc[("correlation", "the design"), "estimate"]) < 0.3


def test_people_who_saw_one_set_are_not_fitted_in_another():
    from jastrow_fitters import Logistic

    images = pd.DataFrame({"stimulus": list("vwxyz"), "alpha": np.linspace(0, 1, 5), "response": [0, 1, 0, 1, 1]})
    sets = [images.assign(observer="net", human=False, set=name, image_hash=images["stimulus"] + name) for name in "ab"]
    both = jastrow.responses(pd.concat([*sets, sets[0].assign(observer="me", human=True, set="")]))
    assert list(Logistic(x="alpha", by="set").fit(both)["n"].sel(observer="me")) == [5, 0]
