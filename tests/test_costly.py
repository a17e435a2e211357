"""Work that took days is neither lost nor replaced unasked, and never passes for newer than it is."""

import shutil
from pathlib import Path

import pytest

import jastrow
import toys
from helpers import ROOT, cli
from jastrow import JastrowError
from jastrow.base.files import hash_value
from jastrow.engine import released
from jastrow.engine.keys import recipe_of
from jastrow.interfaces.options import Ref
from jastrow_observers import Finetuned, Human, Simulated
from jastrow_probes import Permutation
from jastrow_stimuli import LerpDiffusion
from running import COSTLY, study
from toys import Costly

LEARNER = {"use": "finetuned", "model": f"{ROOT}/tests/tiny.py:convnet", "size": 16, "epochs": 1}
LEARNER |= {"training": "s", "target": "seed"}


@pytest.mark.slow
def test_a_code_change_reruns_cheap_steps_and_flags_costly_ones(tmp_path, toy_env):
    (tmp_path / "study.toml").write_text(COSTLY)
    assert "would run 10 of 10 images" in cli("run", "study.toml", "--dry-run", cwd=tmp_path, env=toy_env).stdout
    assert not (tmp_path / "results").exists()
    cli("run", "study.toml", cwd=tmp_path, env=toy_env)
    with (tmp_path / "site" / "toyplugin.py").open("a") as source:
        source.write("CHANGED = True\n")
    log = cli("run", "study.toml", cwd=tmp_path, env=toy_env).stderr
    assert "stimuli.s: cached" in log and "observers.o: running 1 of 1 tasks (changed: code)" in log
    assert "drawn by earlier code" in (tmp_path / "results/study/report.html").read_text()
    assert (
        "10 of 10 images (asked to redo)" in cli("run", "study.toml", "--redo", "s", cwd=tmp_path, env=toy_env).stderr
    )
    assert "earlier code" not in (tmp_path / "results/study/report.html").read_text()


@pytest.mark.slow
def test_images_that_people_answered_are_not_redrawn_unasked(tmp_path):
    steps = study(stimuli={"s": Costly()}, observers={"o": Simulated(people=2)})
    before = jastrow.run(steps, tmp_path).paths["stimuli.s"].read_bytes()
    with pytest.raises(JastrowError, match="confirm with `--redo s`"):
        jastrow.run(steps, tmp_path, changes={"s.side": 8})
    assert (tmp_path / "stimuli" / "s.nc").read_bytes() == before
    assert jastrow.run(steps, tmp_path, changes={"s.side": 8}, redo="s")["s"].sizes["x"] == 8


@pytest.mark.slow
def test_costly_images_survive_a_copy_a_lost_cache_and_a_new_name(tmp_path, work):
    jastrow.run(study(stimuli={"s": Costly()}), tmp_path / "a")
    shutil.copytree(tmp_path / "a" / "stimuli", tmp_path / "b" / "stimuli", copy_function=shutil.copyfile)
    work()
    jastrow.run(study(stimuli={"s": Costly()}), tmp_path / "b")
    jastrow.run(study(stimuli={"renamed": Costly()}), tmp_path / "a")
    assert not [line for line in work() if line.startswith("draw")]
    (tmp_path / "ann.csv").write_text("id,response\na0-s0,0\na4-s0,1\n")
    unread = {"people": Human(files=tmp_path / "ann.csv", stimulus="id")}
    with pytest.raises(JastrowError, match="would now be drawn again"):
        jastrow.run(study(stimuli={"s": Costly(side=8)}, observers=unread), tmp_path / "b")


def test_an_interrupted_redo_resumes(tmp_path, work, monkeypatch):
    steps, render = {"stimuli": {"s": Costly(seeds=3)}}, Costly.render
    jastrow.run(steps, tmp_path)
    with monkeypatch.context() as patch, pytest.raises(JastrowError):
        patch.setattr(Costly, "render", lambda self, rows: render(self, rows) if rows["seed"][0] < 2 else 1 / 0)
        jastrow.run(steps, tmp_path, redo="s")
    work()
    jastrow.run(steps, tmp_path, redo="s")
    assert work() == ["draw a0-s2"] and jastrow.run(steps, tmp_path).ran == []


@pytest.mark.slow
def test_new_labels_and_reporting_options_train_nothing_again(tmp_path, caplog):
    steps = study(
        observers={"net": LEARNER},
        fits={"f": {"use": "strength", "observers": "people", "threshold": 0.5}},
        probes={"p": {"use": "permutation", "labels": "f", "shuffles": 2}},
    )
    jastrow.run(steps, tmp_path, changes=(people := {"observers.people.use": "simulated"}))
    caplog.set_level("INFO", "jastrow")
    results = jastrow.run(
        steps, tmp_path, changes=people | {"people.pse": 0.1, "net.learned_at": 0.1, "net.score_by": "alpha"}
    )
    assert "training.net" not in caplog.text and "probes.p: running from cached results" in caplog.text
    assert results["p"]["accuracy"] == (results["p"]["answer"] == results["f"]["label"]).mean()


def interrupt(monkeypatch, steps, out, at, **settings):
    """Run until a toy begins work whose name starts with `at`."""

    def note(text):
        if text.startswith(at):
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(toys, "note", note)
        jastrow.run(steps, out, **settings)


@pytest.mark.slow
def test_a_finished_redo_outlives_an_interruption_later_in_the_run(tmp_path, work, monkeypatch):
    steps = study(stimuli={"s": Costly()})
    jastrow.run(steps, tmp_path)
    interrupt(monkeypatch, steps, tmp_path, "look", redo="s", changes={"o.threshold": 90})
    assert jastrow.run(steps, tmp_path, redo="s", changes={"o.threshold": 90}).ran == ["observers.o", "fits.f"]
    assert "stimuli.s" in jastrow.run(steps, tmp_path, redo="s").ran


@pytest.mark.parametrize("way", ["a pilot's images", "an interrupted redo", "a new name"])
@pytest.mark.slow
def test_answered_images_are_not_replaced_by_way_of(tmp_path, monkeypatch, way):
    (tmp_path / "ann.csv").write_text("id,response\na0-s0,0\na4-s0,1\n")
    people = {"observers": {"people": Human(files=tmp_path / "ann.csv", stimulus="id")}}
    if way == "a pilot's images":
        for side in (8, 16):
            jastrow.run({"stimuli": {"s": Costly(side=side)}}, tmp_path)
    jastrow.run(steps := {"stimuli": {"s": Costly()}} | people, tmp_path)
    if way == "an interrupted redo":
        interrupt(monkeypatch, steps, tmp_path, "draw", redo="s")
    with pytest.raises(JastrowError, match="would now be drawn again"):
        jastrow.run({"stimuli": {"t" if way == "a new name" else "s": Costly(side=8)}} | people, tmp_path)
    assert jastrow.run(steps, tmp_path)["s"].sizes["x"] == 16


@pytest.mark.slow
def test_training_that_other_code_began_is_flagged(tmp_path, monkeypatch):
    from jastrow_observers.learning import checkpoints

    steps, save = study(observers={"net": LEARNER | {"epochs": 2}}), checkpoints.save
    with monkeypatch.context() as patch, pytest.raises(JastrowError):
        patch.setattr("jastrow.engine.steps.training.hash_code", lambda cls: "earlier")
        patch.setattr(checkpoints, "save", lambda *arguments: save(*arguments) or 1 / 0)
        jastrow.run(steps, tmp_path)
    assert "trained by earlier code" in jastrow.run(steps, tmp_path).report.read_text()
    assert "earlier code" not in jastrow.run(steps, tmp_path, redo="net").report.read_text()


@pytest.mark.slow
def test_a_strike_trains_nothing_again(tmp_path, caplog):
    steps = study(
        observers={"net": LEARNER, "people": Simulated()},
        fits={"f": {"use": "strength", "observers": "people", "threshold": 0.5}},
        probes={"p": {"use": "permutation", "labels": "f", "shuffles": 2}, "r": {"use": "rdm"}},
    )
    jastrow.run(steps, tmp_path)
    caplog.set_level("INFO", "jastrow")
    assert "probes.r" not in jastrow.run(steps | {"strike": {"observer": "simulated-002"}}, tmp_path).ran
    results = jastrow.run(steps | {"strike": {"alpha": 0.5}}, tmp_path)
    assert "of 2 tasks" not in caplog.text and results["p"].sizes["stimulus"] == results["r"].sizes["stimulus"] == 8
    assert results["p"]["accuracy"] == (results["p"]["answer"] == results["f"]["label"]).mean()


def test_the_keys_of_costly_work_are_those_of_the_first_release(monkeypatch):
    """A new option would make an upgrade draw or train again. List it in `design_only` or the like."""
    monkeypatch.setattr(LerpDiffusion, "fingerprint", lambda self: [])
    given = Ref("s", None, "digest")
    learner = Finetuned(model="resnet18", weights="random", training=given, target="t")
    for component, ignored, expected in (
        (learner, Finetuned.answers_only, "c70cc0a8682a16dff163484c06e37182"),
        (Permutation(labels=given), Permutation.merge_only, "e7d1a4c1dc0755f0bbe11686f0a513c4"),
        (LerpDiffusion(prompts=("a", "b")), LerpDiffusion.design_only, "67ded6033807fa73599df389f42011f9"),
    ):
        assert hash_value(released.recipe(component, recipe_of(component, Path(), ignored)) | {"code": ""}) == expected
