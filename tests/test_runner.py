import html
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pytest

import jastrow
from helpers import ROOT, cli
from jastrow import JastrowError
from jastrow_fitters import Logistic
from jastrow_observers import Classifier, Human, Simulated
from jastrow_stimuli import Folder
from toys import Bright, Costly, Greys

TOML = """
[stimuli.s]
use = "costly"
[observers.o]
use = "bright"
[fits.f]
use = "logistic"
x = "alpha"
"""


def study(**changes):
    steps = {"stimuli": {"s": Greys()}, "observers": {"o": Bright()}, "fits": {"f": Logistic(x="alpha")}}
    return steps | changes


@pytest.fixture
def work(tmp_path, monkeypatch):
    """Returns the work logged since it was last called."""
    monkeypatch.setenv("TOY_LOG", str(log := tmp_path / "work.log"))

    def since():
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [" ".join(line.split()[:2]) for line in lines]

    return since


def test_only_what_changed_runs_again(tmp_path, work, caplog):
    caplog.set_level("INFO", "jastrow")
    assert jastrow.run(study(), tmp_path).ran == ["stimuli.s", "observers.o", "fits.f"]
    work()
    assert jastrow.run(study(), tmp_path).ran == []
    assert jastrow.run(study(), tmp_path, changes={"f.confidence": 0.9}).ran == ["fits.f"]
    assert "changed: option confidence" in caplog.text and work() == []
    jastrow.run(study(), tmp_path, changes={"o.threshold": [120, 90]})
    assert set(work()) == {"look 90.0"}
    grown = jastrow.run(study(), tmp_path, changes={"s.seeds": 3})
    assert [line for line in work() if line.startswith("draw")] == ["draw a0-s2"]
    assert (grown["s"]["image"] == jastrow.make(Greys(seeds=3))["image"]).all()


def test_changed_bytes_run_exactly_what_depends_on_them(images):
    import torch

    import tiny

    folder = images.parent
    trials, weights = folder / "t.csv", folder / "w.pt"
    trials.write_text("step,response\n1,0\n2,1\n")
    torch.save(tiny.convnet().state_dict(), weights)
    network = Classifier(model=f"{ROOT}/tests/tiny.py:convnet", weights=weights)
    steps = {
        "stimuli": {"s": Folder(path=images, pattern=r"(?P<step>\d)")},
        "observers": {"people": {"use": Human(files=trials, factor="step"), "stimuli": []}, "net": network},
        "fits": {name: {"use": "logistic", "x": "step", "observers": name} for name in ("people", "net")},
    }
    jastrow.run(steps, folder / "out")
    trials.write_text("step,response\n1,1\n2,0\n")
    assert jastrow.run(steps, folder / "out").ran == ["observers.people", "fits.people"]
    torch.save({key: 2 * value for key, value in tiny.convnet().state_dict().items()}, weights)
    assert jastrow.run(steps, folder / "out").ran == ["observers.net", "fits.net"]
    (images / "morph1.png").write_bytes((images / "morph5.png").read_bytes())
    assert jastrow.run(steps, folder / "out").ran == ["stimuli.s", "observers.net", "fits.net"]
    (images / "morph1.png").touch()
    assert jastrow.run(steps, folder / "out").ran == []


def test_a_code_change_reruns_cheap_steps_and_flags_costly_ones(tmp_path, toy_env):
    (tmp_path / "study.toml").write_text(TOML)
    assert "would run 10 of 10 images" in cli("run", "study.toml", "--dry-run", cwd=tmp_path, env=toy_env).stdout
    assert not (tmp_path / "results").exists()
    cli("run", "study.toml", cwd=tmp_path, env=toy_env)
    with (tmp_path / "site" / "toyplugin.py").open("a") as source:
        source.write("# changed\n")
    log = cli("run", "study.toml", cwd=tmp_path, env=toy_env).stderr
    assert "stimuli.s: cached" in log and "observers.o: running 1 of 1 tasks (changed: code)" in log
    assert "drawn by earlier code" in (tmp_path / "results/study/report.html").read_text()
    assert (
        "10 of 10 images (asked to redo)" in cli("run", "study.toml", "--redo", "s", cwd=tmp_path, env=toy_env).stderr
    )
    assert "earlier code" not in (tmp_path / "results/study/report.html").read_text()


def test_images_that_people_answered_are_not_redrawn_unasked(tmp_path):
    steps = study(stimuli={"s": Costly()}, observers={"o": Simulated(people=2)})
    before = jastrow.run(steps, tmp_path).paths["stimuli.s"].read_bytes()
    with pytest.raises(JastrowError, match="confirm with `--redo s`"):
        jastrow.run(steps, tmp_path, changes={"s.side": 8})
    assert (tmp_path / "stimuli" / "s.nc").read_bytes() == before
    assert jastrow.run(steps, tmp_path, changes={"s.side": 8}, redo="s")["s"].sizes["x"] == 8


def test_damaged_results_are_made_again(tmp_path):
    expected = jastrow.run(study(), tmp_path)["f"]
    for path in tmp_path.rglob("*.nc"):
        path.write_bytes(path.read_bytes()[:1000])
    assert jastrow.run(study(), tmp_path)["f"].equals(expected)


def test_one_failing_model_leaves_the_others(tmp_path, toy_env):
    (tmp_path / "study.toml").write_text(TOML)
    error = cli("run", "study.toml", "--set", "o.threshold=[-1, 120]", cwd=tmp_path, env=toy_env, ok=False).stderr
    assert "-1.0: Unexpected RuntimeError: a fault in this model" in error
    assert list(jastrow.load(tmp_path / "results/study/fits/f.nc")["observer"]) == ["over 120"]
    assert "a fault in this model" in (tmp_path / "results/study/report.html").read_text()


def test_an_optional_step_waits_for_its_files(tmp_path):
    people = {"use": "human", "optional": True, "files": tmp_path / "*.csv", "stimulus": "id"}
    steps = study(observers={"o": Bright(), "people": people})
    assert "files are not there yet" in jastrow.run(steps, tmp_path).report.read_text()
    (tmp_path / "ann.csv").write_text("id,response\na0-s0,0\na4-s0,1\n")
    results = jastrow.run(steps, tmp_path)
    assert results.ran == ["observers.people", "fits.f"] and "ann" in results["f"]["observer"]


def test_a_struck_seed_is_marked_for_everyone(tmp_path, work):
    steps = study(observers={"o": Bright(), "people": Simulated(people=1)})
    jastrow.run(steps, tmp_path)
    work()
    results = jastrow.run(steps | {"strike": {"seed": [1]}}, tmp_path)
    assert list(results["f"]["n"]) == [5, 5] and work() == []
    assert set(results["o"]["excluded"].values) == {"", "struck: seed = 1"}
    with pytest.raises(JastrowError, match="sede = 1, which no stimulus"):
        jastrow.run(steps | {"strike": {"sede": [1]}}, tmp_path)


def test_inputs_are_named_only_where_there_is_a_choice(tmp_path):
    with pytest.raises(JastrowError, match=r'\[observers.o\] Say which step it takes with `stimuli = "NAME"`: a, b'):
        jastrow.run(study(stimuli={"a": Greys(), "b": Greys()}), tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_report_is_self_contained_and_labels_stay_text(tmp_path):
    label = "<script>alert(1)</script> $x_$"
    steps = study(observers={"../O": Simulated(people=2, label=label), "../o": Bright()}, title=label, lead="f")
    page = jastrow.run(steps, tmp_path / "out").report.read_text()
    assert "<script" not in page and html.escape(label) in page
    assert all(source.startswith("data:") for source in re.findall(r'src="([^"]*)"', page))
    assert (
        page.index('<section id="fits-f"') < page.index('<section id="stimuli-s"') < page.index('<section id="methods"')
    )
    links = [link for link in re.findall(r'href="([^"#]+)"', page)]
    assert {Path(link).suffix for link in links} == {".svg", ".pdf", ".csv"}
    assert all((tmp_path / "out" / link).is_file() for link in links)
    assert len(list((tmp_path / "out" / "observers").iterdir())) == 2 and len(list(tmp_path.iterdir())) == 1


def test_provenance_has_options_versions_and_input_hashes(tmp_path):
    made = jastrow.provenance(jastrow.run(study(), tmp_path)["f"])
    assert made["options"]["x"] == "alpha" and made["versions"]["jastrow-fitters"] and made["inputs"]["responses"]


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


def test_what_cannot_be_hashed_is_never_reused(tmp_path):
    class Wraps(jastrow.Fitter):
        function: Callable

        def fit(self, responses):
            return responses[["response"]].reduce(self.function)

    notebook = type("FromANotebook", (Bright,), {"__module__": "builtins"})
    for function, expected in ((np.min, 0), (np.max, 1)):
        results = jastrow.run(study(fits={"f": Wraps(function=function)}, observers={"o": notebook()}), tmp_path)
        assert results["f"]["response"] == expected and "observers.o" in results.ran


def test_two_sets_may_share_ids(tmp_path):
    sets = {"a": Greys(), "b": Greys(side=8)}
    steps = study(stimuli=sets, observers={"o": {"use": Bright(), "stimuli": ["a", "b"]}})
    assert jastrow.run(steps, tmp_path, changes={"f.by": "set"})["f"]["n"].values.tolist() == [[10, 10]]


def test_new_labels_and_reporting_options_train_nothing_again(tmp_path, caplog):
    learner = {"use": "finetuned", "model": f"{ROOT}/tests/tiny.py:convnet", "size": 16, "epochs": 1, "target": "seed"}
    steps = study(
        observers={"net": learner | {"training": "s"}},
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


NETS = """
import json
import torch
import mylab

def build():
    body = mylab.Net(**json.load(open("config.json")))
    body.load_state_dict(torch.load("w.pt"))
    return body
"""
MYLAB = """
import torch

GAIN = 1

def squash(x):
    return GAIN * torch.tanh(x)

class Net(torch.nn.Module):
    def __init__(self, shift):
        super().__init__()
        self._shift, self.fc = shift, torch.nn.Linear(3, 1)

    def forward(self, x):
        return self.fc(squash(x.mean((2, 3)) + self._shift))
"""


def test_all_that_a_users_model_function_reads_is_in_its_key(tmp_path, monkeypatch):
    import torch

    def write(name, text):
        (tmp_path / name).write_text(text)
        sys.modules.pop("mylab", None)

    def weigh(value):
        torch.save({"fc.weight": torch.full((1, 3), value), "fc.bias": torch.zeros(1)}, "w.pt")

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    for name, text in {"nets.py": NETS, "mylab.py": MYLAB, "config.json": '{"shift": 0}'}.items():
        write(name, text)
    weigh(1.0)
    network = Classifier(model="nets.py:build", size=16)
    steps = {"stimuli": {"s": Greys()}, "observers": {"o": network}}
    earlier = jastrow.run(steps, "out")["o"]["p"]
    for change in (
        lambda: weigh(0.5),
        lambda: write("config.json", '{"shift": 1}'),
        lambda: write("mylab.py", MYLAB.replace("GAIN = 1", "GAIN = 2")),
        lambda: write("mylab.py", MYLAB.replace("GAIN = 1", "GAIN = 2").replace("tanh", "sin")),
    ):
        change()
        now = jastrow.run(steps, "out")["o"]["p"]
        assert not np.allclose(now, earlier)
        np.testing.assert_allclose(earlier := now, network.observe(jastrow.make(Greys()))["p"], atol=1e-6)
    write("mylab.py", "# A remark.\n" + (tmp_path / "mylab.py").read_text())
    assert jastrow.run(steps, "out").ran == []


def test_code_edited_under_a_running_python_is_not_filed_as_the_new_code(tmp_path, toy_env):
    (tmp_path / "study.toml").write_text(TOML)
    script = """
import jastrow, pathlib, toyplugin
plugin = pathlib.Path(toyplugin.__file__)
plugin.write_text(plugin.read_text().replace("p > 0.5", "p > 2"))
assert jastrow.run("study.toml")["o"]["response"].any()
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=toy_env, capture_output=True, text=True)
    assert done.returncode == 0 and "toyplugin has changed since Python loaded it" in done.stderr
    cli("run", "study.toml", cwd=tmp_path, env=toy_env)
    assert not jastrow.load(tmp_path / "results/study/observers/o.nc")["response"].any()
