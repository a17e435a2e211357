"""Models that are asked in words, and their wordings as a sample."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from PIL import Image
from pydantic import ValidationError
from scipy import special, stats

import jastrow
from jastrow import JastrowError, testing
from jastrow_fitters import Agreement, Bayes, Groups, Logistic
from jastrow_observers import Finetuned, Readout, Simulated, Vlm, ZeroShot
from jastrow_observers.worded.ends import failures, passing
from jastrow_observers.worded.questions import filled, orders
from jastrow_probes import GradCam, Predict, Rdm
from peers import asked_in_a_loop

STIMULI = testing.example_stimuli()
TWO = STIMULI.isel(stimulus=[0, 4])
PICTURES = [Image.fromarray(image) for image in TWO["image"].values]
WORDS = {"negative": "dark", "positive": "bright"}
SWAPPED = {"negative": "bright", "positive": "dark"}


@pytest.mark.parametrize("name", ["tiny", pytest.param("google/siglip-base-patch16-224", marks=pytest.mark.slow)])
def test_zero_shot_equals_the_models_own_pass(name, tiny_clip):
    name = tiny_clip if name == "tiny" else name
    observer = ZeroShot(model=name, templates=["a {} wall", "it is very {}"], **WORDS)
    trials = jastrow.trials(observer.observe(TWO))
    model, processor = transformers.AutoModel.from_pretrained(name), transformers.AutoProcessor.from_pretrained(name)
    texts = [template.format(word) for template in observer.templates for word in WORDS.values()]
    with torch.no_grad():
        logits = model(**processor(text=texts, images=PICTURES, padding="max_length", return_tensors="pt"))
    expected = logits.logits_per_image.view(2, 2, 2).softmax(-1)[..., 1].T
    np.testing.assert_allclose(trials["p"], expected.ravel(), atol=1e-4)
    assert list(trials["wording"].unique()) == list(observer.templates) and np.ptp(trials["p"]) > 0.01


@pytest.mark.parametrize("name", ["tiny", pytest.param("HuggingFaceTB/SmolVLM-256M-Instruct", marks=pytest.mark.slow)])
def test_vlm_equals_a_loop_over_whole_answers(name, tiny_vlm):
    name, question, words = tiny_vlm if name == "tiny" else name, "is it {} or {}", ["gloomy", "bright"]
    ours = Vlm(model=name, question=question, negative=words[0], positive=words[1]).observe(TWO.isel(stimulus=[1]))
    processor = transformers.AutoProcessor.from_pretrained(name, do_image_splitting=False)
    model = transformers.AutoModelForImageTextToText.from_pretrained(name, dtype=torch.float32)
    if "Smol" in str(name):
        # The image's features are the slow part of each of the loop's sixteen passes.
        tower, seen = model.model.vision_model.forward, []
        model.model.vision_model.forward = lambda *a, **k: seen[0] if seen else seen.append(tower(*a, **k)) or seen[0]
    found = asked_in_a_loop(processor, model, PICTURES[1], question, words)
    p = found[:, 1] / found.sum(1)
    assert (ours["p"].item(), ours["order_effect"].item()) == pytest.approx((p.mean(), p[1] - p[0]), abs=1e-4)
    assert ours["mass"].item() == pytest.approx(found.sum(1).mean(), rel=1e-3)


def test_swapping_the_words_gives_one_minus_p(tiny_clip, tiny_vlm):
    for observer in (ZeroShot(model=tiny_clip, **WORDS), Vlm(model=tiny_vlm, question=["{} or {}", "so {}"], **WORDS)):
        p, swapped = (each.observe(TWO)["p"] for each in (observer, observer.replace(**SWAPPED)))
        np.testing.assert_allclose(p, 1 - swapped, rtol=0, atol=1e-15)


def test_two_categories_are_the_two_answers(tiny_clip, tiny_vlm):
    for cls, options in ((ZeroShot, {"model": tiny_clip}), (Vlm, {"model": tiny_vlm, "question": "{}"})):
        several = cls(**options, categories=["dark", "bright"]).observe(TWO)
        np.testing.assert_allclose(
            several["p_category"].sel(category="bright"), cls(**options, **WORDS).observe(TWO)["p"]
        )


def test_every_answer_takes_every_place():
    assert (
        len(orders("abc")) == 6 and [set(place) for place in zip(*orders("abcde"), strict=True)] == [set("abcde")] * 5
    )
    assert filled("Is it {}?", ["a", "b", "c"]) == "Is it a, b or c?" and filled("{} or {}", "{}") == "{ or }"


def test_probes_and_learners_work_on_the_image_tower(tiny_clip):
    observer = ZeroShot(model=tiny_clip, **WORDS)
    assert GradCam().probe(observer, STIMULI)["map"].shape == (1, 20, 4, 4)
    assert np.isfinite(Rdm().probe(observer, STIMULI)["like_untrained"]).all()
    assert Predict(people=Simulated(people=3).observe(STIMULI)).probe(observer, STIMULI)["score"].max() > 0.7
    taught = {"model": tiny_clip, "training": STIMULI, "target": "label"}
    for learner in (Readout(**taught), Finetuned(**taught, epochs=15, train_batch=5, learning_rate=0.01)):
        assert (learner.observe(STIMULI)["response"].values == STIMULI["label"].values).mean() >= 0.8


def test_what_cannot_be_asked_is_refused(tiny_clip, tiny_vlm):
    for options, message in [
        ({"negative": "a", "positive": " A"}, "different words"),
        ({"negative": ["a", "b"], "positive": "c"}, "as many words"),
        (WORDS | {"templates": "a photo"}, "needs one"),
        (WORDS | {"categories": ["a", "b"]}, "either"),
    ]:
        with pytest.raises((ValidationError, JastrowError), match=message):
            ZeroShot(model=tiny_clip, **options)
    for observer, message in [
        (ZeroShot(model=tiny_clip, templates="very " * 20 + "{}", **WORDS), "Shorten it"),
        (ZeroShot(model=tiny_clip, negative="1", positive="2"), "cannot tell"),
        (Vlm(model=tiny_clip, question="{}", **WORDS), "no chat template"),
        (Vlm(model="resnet18", question="{}", **WORDS), "no model of transformers"),
    ]:
        with pytest.raises(JastrowError, match=message):
            observer.observe(TWO)


def asked(pses, items=4, beta=20, seed=0):
    """A model whose boundary lies at each of `pses`, by wording."""
    random, levels = np.random.default_rng(seed), np.linspace(0, 1, 9)
    images = pd.DataFrame({"alpha": np.tile(levels, items), "item": np.arange(items).repeat(9)})
    images["stimulus"], shifts = images.index.astype(str), random.normal(0, 0.01, items)[images["item"]]
    frames = [
        images.assign(wording=f"w{i}", p=special.expit(beta * (images["alpha"] - pse - shifts)))
        for i, pse in enumerate(pses)
    ]
    return pd.concat(frames).assign(observer="model", human=False, response=lambda frame: frame["p"] > 0.5)


def pse_of(fitter, responses):
    result = fitter.fit(responses)
    assert "wordings counted as a sample" in fitter.methods(result) and not jastrow.notices(result)
    if isinstance(fitter, Groups):
        return result.to_dataframe().query("test == 'mean' and measure in ['pse', 'bias']").iloc[0][["low", "high"]]
    return result["pse_low"].item(), result["pse_high"].item()


@pytest.mark.parametrize("cls", [Logistic, Bayes, Groups])
def test_wording_widens_an_interval_as_a_t_test_would(cls):
    pses = [0.39, 0.54, 0.6, 0.5]
    low, high = pse_of(cls(x="alpha"), jastrow.responses(asked(pses)))
    assert high - low == pytest.approx(2 * stats.t.ppf(0.975, 3) * stats.sem(pses), rel=0.1)


def test_a_wording_that_never_crosses_leaves_the_pse_unbounded():
    assert pse_of(Logistic(x="alpha"), jastrow.responses(asked([0.4, 0.5, 0.5, 2]))) == (-np.inf, np.inf)
    falling = asked([0.3, 0.31, 0.32, 0.3]).assign(p=lambda f: f["p"].mask(f["wording"] == "w0", 1 - f["p"]))
    assert pse_of(Logistic(x="alpha"), jastrow.responses(falling)) == (-np.inf, np.inf)
    each = Logistic(x="alpha", by="wording").fit(jastrow.responses(asked([0.4, 0.6])))
    np.testing.assert_allclose(each["pse"].squeeze(), [0.4, 0.6], atol=0.01)


def test_wording_widens_the_interval_of_agreement():
    def width(pses):
        people = [asked([0.5], seed=i).assign(observer=f"p{i}", human=True, p=np.nan, wording="") for i in range(5)]
        result = Agreement().fit(jastrow.responses(pd.concat([*people, asked(pses)])))
        assert result["compared"][0] == "model" and "model" in result["observer"]
        return (result["high"][0] - result["low"][0]).item()

    assert width([0.2, 0.5, 0.55]) > 3 * width([0.3, 0.3, 0.3])


def test_a_wording_that_fails_the_ends_is_marked():
    trials = asked([0.5, 2])
    trials = pd.concat([trials, trials.query("wording == 'w0'").assign(wording="reversed", p=lambda f: 1 - f["p"])])
    trials = trials.assign(excluded="")
    either_way = passing(trials, {})
    assert passing(trials.query("wording == 'reversed'"), {}).all()
    assert list(either_way) == [True, False, False] and "(alpha 0 and 1) with 2 of 3" in next(failures(either_way))
    assert list(passing(trials, {"alpha": ("0", "1")})) == [True, False, False]


def test_an_optional_model_that_cannot_be_downloaded_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    jastrow.save(STIMULI, tmp_path / "s.nc")
    clip = {"use": "zero-shot", "model": "nobody/nothing", "stimuli": str(tmp_path / "s.nc"), **WORDS}
    study = {
        "observers": {"people": {"use": "simulated"}, "clip": clip},
        "fits": {"f": {"use": "logistic", "x": "alpha"}},
    }
    with pytest.raises(JastrowError, match="Could not download"):
        jastrow.run(study, tmp_path / "out")
    results = jastrow.run(study, tmp_path / "out", changes={"clip.optional": True})
    assert "It is optional. Could not download" in results.report.read_text() and results["f"].sizes["observer"] == 20
