"""Choices among several answers, from end to end."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr
from scipy import special

import jastrow
import tiny
from helpers import DATA, ROOT, needs_data
from jastrow import JastrowError, testing
from jastrow_fitters import Agreement, Confusion, CueBias, Logistic
from jastrow_observers import Classifier, Human
from jastrow_probes import GradCam

STIMULI = testing.example_stimuli()
SORTER = Classifier(model=tiny.convnet(5), size=64, mean=0, std=1, categories=["Dog=0,1", "cat=2", "owl=4"])
CONFLICT = DATA / "cue-conflict"
WORDS = np.array(["ant", "bee", "cat", "dog"])


def simulate(random, people=8, images=60, bias=0.7, image_sd=1.0, person_sd=0.5):
    """Each answer follows the shape or the texture, or is a guess."""
    shape = np.arange(images) % 4
    texture = (shape + random.integers(1, 4, images)) % 4
    logits = special.logit(bias) + random.normal(0, image_sd, images) + random.normal(0, person_sd, (people, 1))
    answers = np.where(random.random(logits.shape) < special.expit(logits), shape, texture)
    answers = np.where(random.random(logits.shape) < 0.9, answers, random.integers(0, 4, logits.shape))
    design = pd.DataFrame(
        {"stimulus": [f"i{i}" for i in range(images)], "shape": WORDS[shape], "texture": WORDS[texture]}
    )
    trials = pd.concat(design.assign(observer=f"p{i}", response=own) for i, own in enumerate(answers))
    return jastrow.responses(trials.assign(human=True, task="category")).assign_coords(category=WORDS)


def test_a_classifier_shares_its_probability_among_the_categories():
    responses = SORTER.replace(repeats=3000).observe(STIMULI.isel(stimulus=[3]))
    classes = (
        tiny.convnet(5)(torch.tensor(STIMULI["image"].values[3:4]).permute(0, 3, 1, 2) / 255).softmax(1)[0].detach()
    )
    means = np.array([classes[:2].mean(), classes[2], classes[4]])
    np.testing.assert_allclose(
        responses["p_category"].sel(category=["dog", "cat", "owl"])[0], means / means.sum(), 1e-5
    )
    drawn = jastrow.trials(responses)["answer"].value_counts(normalize=True)
    np.testing.assert_allclose(drawn[["dog", "cat", "owl"]], means / means.sum(), atol=0.03)


def test_people_and_networks_are_joined_by_word(tmp_path):
    (tmp_path / "t.csv").write_text("image,response\na0-s0,OWL\na0.5-s0,na\na1-s0, dog\na1-s1,Emu\n")
    reading = Human(files=tmp_path / "t.csv", stimulus="image", task="category")
    jastrow.save(jastrow.combine([reading.observe(STIMULI), SORTER.observe(STIMULI)]), tmp_path / "both.nc")
    both = jastrow.load(tmp_path / "both.nc")
    answered = both.isel(trial=both["response"].notnull().values)
    assert list(both["category"].values[answered["response"].values.astype(int)]) == list(answered["answer"].values)
    assert list(both["answer"].values[:4]) == ["owl", "", "dog", "emu"]
    with pytest.raises(JastrowError, match="'emu' is none of the `categories`"):
        reading.replace(categories=["owl", "dog"]).observe(STIMULI)
    with pytest.raises(JastrowError, match="name one of them in `category`"):
        Logistic(x="alpha").fit(both)


def test_a_curve_of_one_category_against_the_rest():
    levels = np.linspace(0, 1, 7)
    p = special.expit(8 * (levels - 0.3))
    trials = {"observer": "net", "human": False, "task": "category", "alpha": levels, "response": 0}
    chances = xr.DataArray(np.c_[(1 - p) / 4, p, 3 * (1 - p) / 4], {"category": list("abc")}, ("trial", "category"))
    fits = Logistic(x="alpha", category="B").fit(jastrow.responses(trials).assign(p_category=chances))
    assert (fits["pse"].item(), fits["beta"].item()) == pytest.approx((0.3, 8), rel=1e-4)


def test_agreement_and_confusion_match_scikit_learn():
    from sklearn import metrics

    data = simulate(np.random.default_rng(0), people=2)
    (ours, theirs), shape = data["response"].values.reshape(2, -1), np.arange(60) % 4
    found = Agreement(truth="shape").fit(data).isel(condition=0, observer=0, reference=1)
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(ours, theirs))
    assert found["kappa"] == pytest.approx(metrics.cohen_kappa_score(ours, theirs))
    assert found["correlation"] == pytest.approx(metrics.matthews_corrcoef(ours, theirs))
    assert found["error_consistency"] == pytest.approx(metrics.cohen_kappa_score(ours == shape, theirs == shape))
    expected = metrics.confusion_matrix(np.tile(shape, 2), data["response"], normalize="true")
    np.testing.assert_allclose(Confusion(truth="shape").fit(data)["share"].squeeze(), expected)


def test_a_networks_drawn_answers_change_no_fit():
    shades = {name: ("stimulus", np.where(STIMULI["label"] == i, "dog", "owl")) for i, name in enumerate("ab")}
    stimuli, fitter = STIMULI.assign_coords(shades), CueBias(cues=["a", "b"])
    pair = SORTER.replace(categories=["dog=0", "owl=4"])
    best, drawn = (fitter.fit(each.observe(stimuli)) for each in (pair.replace(choose="best"), pair.replace(repeats=9)))
    xr.testing.assert_allclose(best, drawn)


@pytest.mark.parametrize("design", [{}, {"people": 3, "person_sd": 1}, {"people": 1, "person_sd": 0, "bias": 0.95}])
@pytest.mark.slow
def test_the_intervals_of_cue_bias_cover(design):
    truth = CueBias().fit(simulate(np.random.default_rng(0), **design | {"people": 300, "images": 600}))["bias"].item()
    fits = [CueBias().fit(simulate(np.random.default_rng(seed), **design)) for seed in range(50)]
    assert np.mean([fit["low"] <= truth <= fit["high"] for fit in fits]) >= 0.88


def test_gradcam_explains_any_category():
    several = GradCam(target="Owl").probe(SORTER, STIMULI)
    two = GradCam(target="positive").probe(SORTER.replace(categories={}, negative=2, positive=4), STIMULI)
    np.testing.assert_allclose(several["map"], two["map"], atol=1e-7)
    own = GradCam().probe(SORTER, STIMULI)
    assert list(own["class"].values[0]) == list(SORTER.replace(choose="best").observe(STIMULI)["answer"].values)
    assert len(list(GradCam().report(own))) >= 2


@needs_data
@pytest.mark.parametrize(("file", "part"), [("trials.csv", "subset"), ("trials-all.csv", "all")])
def test_peoples_shape_bias_is_the_published_one(file, part):
    columns = {"participant": "participant", "stimulus": "image", "factor": ["shape", "texture"]}
    found = CueBias().fit(Human(files=CONFLICT / file, task="category", **columns).observe()).sel(group="people")
    expected = json.loads((CONFLICT / "expected.json").read_text())["people"][part]
    assert (found["first"], found["second"]) == (expected["shape"], expected["texture"])
    assert found["bias"] == pytest.approx(expected["shape_bias"], abs=1e-4)


@needs_data
@pytest.mark.slow
def test_the_shape_bias_example(tmp_path):
    study = ROOT / "examples" / "shape-bias.toml"
    bias = jastrow.run(study, tmp_path, changes={"siglip.templates": "a photo of a {}."})["bias"]
    found = bias[["first", "second", "p"]].to_dataframe()
    assert found[["first", "second"]].to_numpy().tolist() == [[614, 18], [31, 27], [14, 40], [15, 50]]
    assert (found["p"][1:] < 0.001).all()


def test_what_would_be_compared_wrongly_is_refused():
    with pytest.raises(JastrowError, match="Call the factor `category` something else"):
        SORTER.observe(STIMULI.assign_coords(category=STIMULI["label"]))
    fewer = SORTER.replace(categories=["dog=0", "cats=2"], label="fewer")
    with pytest.raises(JastrowError, match="could not answer"):
        Agreement().fit(jastrow.combine([SORTER.observe(STIMULI), fewer.observe(STIMULI)]))


def test_a_factor_called_answer_is_not_the_answer():
    data = simulate(np.random.default_rng(0), bias=0.01).rename(shape="answer")
    assert Confusion(truth="answer").fit(data)["accuracy"] < 0.1


def test_cue_bias_tells_the_extremes_apart():
    people = jastrow.trials(simulate(np.random.default_rng(0)))
    place = {word: i for i, word in enumerate(WORDS)}
    one = people.query("observer == 'p0'").assign(human=False)
    networks = [one.assign(observer=cue, group=cue, response=one[cue].map(place)) for cue in ("shape", "texture")]
    trials = pd.concat([people.assign(response=people["shape"].map(place)), *networks])
    p = CueBias().fit(jastrow.responses(trials).assign_coords(category=WORDS))["p"]
    assert p.sel(group="texture") < 1e-6 and p.sel(group="shape") == 1
