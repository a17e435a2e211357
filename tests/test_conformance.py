"""Every built-in component passes `jastrow.testing`, and each of its checks catches a faulty one."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pydantic import AfterValidator, create_model

import jastrow
from helpers import ROOT
from jastrow import testing
from jastrow.plugins import registry
from jastrow_fitters import Strength
from jastrow_stimuli import Skye

STIMULI = testing.example_stimuli()
NETWORK = {"model": f"{ROOT}/tests/tiny.py:convnet", "size": 64}
LEARNER = NETWORK | {"training": STIMULI, "target": "label"}
BUILT_IN = {
    name: cls
    for kind in registry.FOLDERS
    for name, cls in registry.components(kind).items()
    if cls.__module__.count(".")
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory, tiny_sd, tiny_clip, tiny_vlm):
    folder = tmp_path_factory.mktemp("conformance")
    for i in (0, 1):
        Image.fromarray(STIMULI["image"].values[i]).save(folder / f"{i}.png")
    (folder / "t.csv").write_text("image,response\na0-s0,0\na1-s0,1\n")
    people = jastrow.trials(testing.example_responses()).assign(guidance=5.0)
    network = people.query("observer == 'a'").assign(observer="net", group="net", human=False)
    mixed = {"responses": jastrow.responses(pd.concat([people, network]))}
    tilted = Skye(hue=[0, 90], tilt=[-1, 0, 1]).design().assign(observer="net", response=1)
    tilted["p"] = 1 / (1 + np.exp(-2 * tilted["tilt"] - tilted["direction"] / tilted["width"]))
    partners = STIMULI.assign_coords(match=("stimulus", STIMULI["stimulus"].values[::-1]))
    answered = BUILT_IN["simulated"](people=3).observe(STIMULI)
    probed = {"observer": BUILT_IN["readout"](**LEARNER)}
    words = {"negative": "dark", "positive": "light"}
    sorter = BUILT_IN["classifier"](**NETWORK, categories={"dark": 0, "light": 1})
    shades = {name: ("stimulus", np.where(STIMULI["label"] == i, "dark", "light")) for i, name in enumerate("ab")}
    sorted_ = {"responses": sorter.observe(STIMULI.assign_coords(shades))}
    return {
        "zero-shot": (words | {"model": tiny_clip}, {}),
        "vlm": (words | {"model": tiny_vlm, "question": "{} or {}"}, {"stimuli": STIMULI.isel(stimulus=range(5))}),
        "cue-bias": ({"cues": ["a", "b"]}, sorted_),
        "confusion": ({"truth": "a"}, sorted_),
        "skye": ({"hue": 0, "width": 7}, {}),
        "lerp-diffusion": ({"model": tiny_sd, "prompts": ["a", "b"], "guidance": 3, "seeds": 1, "steps": 2}, {}),
        "folder": ({"path": folder, "pattern": r"(?P<step>\d)"}, {}),
        "blend": ({"images": [folder / "0.png", folder / "1.png"]}, {}),
        "human": ({"files": folder / "t.csv", "stimulus": "image"}, {}),
        "skye-participants": ({}, {"stimuli": jastrow.make(Skye(hue=0))}),
        "simulated": ({"people": 3, "item": "seed", "item_sd": 0.1, "pse_sd": 0.1}, {}),
        "imagenet": (
            NETWORK | {"model": f"{ROOT}/tests/tiny.py:imagenet", "negative": "1-5", "positive": 9, "repeats": 3},
            {},
        ),
        "classifier": (NETWORK, {}),
        "readout": (LEARNER | {"layer": "all"}, {}),
        "finetuned": (LEARNER | {"epochs": 2, "layer": "early"}, {}),
        "logistic": ({"x": "alpha", "by": "seed"}, mixed),
        "bayes": ({"x": "alpha"}, mixed),
        "groups": ({"x": "alpha"}, mixed),
        "power": ({"effect": 0.5, "beta": 20, "pse_sd": 0.02, "people": 8, "items": 1}, mixed),
        "means": ({"x": "alpha"}, mixed),
        "agreement": ({"truth": "label=1"}, mixed),
        "strength": ({"by": ["alpha", "seed"], "threshold": 0.5}, mixed),
        "accuracy": (
            {"labels": Strength(threshold=0.5).fit(mixed["responses"]), "baselines": "seed", "by": "alpha"},
            mixed,
        ),
        "nulling": ({}, {"responses": jastrow.responses(tilted)}),
        "per-seed": ({"published": "elephant-rabbit"}, mixed),
        "gradcam": ({}, probed),
        "rdm": ({"people": answered, "factor": "alpha"}, probed),
        "predict": ({"people": answered}, probed),
        "depth": ({"matches": partners}, probed),
        "permutation": ({"labels": STIMULI, "shuffles": 20}, probed),
    }


@pytest.mark.parametrize("check", [check.__name__.removeprefix("check_") for check in testing.CHECKS])
@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.slow
def test_built_in_components_conform(cases, name, check):
    options, inputs = cases[name]
    testing.checks(BUILT_IN[name](**options), **inputs)[check]()


class Faulty(jastrow.Observer):
    fault: str
    """The check to fail."""

    def observe(self, stimuli):
        p = stimuli["alpha"].values.copy()
        if self.fault == "result_is_valid":
            return stimuli
        if self.fault == "same_answer_again":
            p = np.random.default_rng().random(len(p))
        if self.fault == "order_and_batch":
            p = p / p.sum()
        if self.fault == "inputs_are_unchanged":
            stimuli["image"].values[:] //= 2
        return jastrow.responses({"observer": "o", "stimulus": stimuli["stimulus"], "p": p, "response": 1})

    def report(self, result):
        return ["plain text"] if self.fault == "report" else []


@pytest.mark.parametrize("check", testing.checks(Faulty(fault="")))
def test_each_check_catches_its_fault(check):
    from typing import Annotated

    faulty, sound = Faulty(fault=check), Faulty(fault="")
    if check == "options_round_trip":
        faulty = create_model("Drifts", __base__=Faulty, size=Annotated[int, AfterValidator(lambda v: 2 * v)])(
            fault="", size=1
        )
    if check == "discovery_is_light":
        # This module imports numpy and pandas.
        sound = Skye()
    testing.checks(sound)[check]()
    with pytest.raises((AssertionError, jastrow.JastrowError)):
        testing.checks(faulty)[check]()
