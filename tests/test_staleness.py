"""A change runs again what depends on it, and nothing else."""

import subprocess
import sys
from collections.abc import Callable

import numpy as np
import pytest

import jastrow
from helpers import ROOT, cli
from jastrow.engine.tasks import Task
from jastrow_observers import Classifier, Human
from jastrow_stimuli import Folder
from running import COSTLY, study
from toys import Bright, Greys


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


@pytest.mark.torch
@pytest.mark.slow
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


def test_damaged_results_are_made_again(tmp_path):
    expected = jastrow.run(study(), tmp_path)["f"]
    for path in tmp_path.rglob("*.nc"):
        path.write_bytes(path.read_bytes()[:1000])
    assert jastrow.run(study(), tmp_path)["f"].equals(expected)


def test_what_cannot_be_hashed_is_never_reused(tmp_path):
    class Wraps(jastrow.Fitter):
        function: Callable

        def fit(self, responses):
            return responses[["response"]].reduce(self.function)

    notebook = type("FromANotebook", (Bright,), {"__module__": "builtins"})
    for function, expected in ((np.min, 0), (np.max, 1)):
        results = jastrow.run(study(fits={"f": Wraps(function=function)}, observers={"o": notebook()}), tmp_path)
        assert results["f"]["response"] == expected and "observers.o" in results.ran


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


@pytest.mark.torch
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


@pytest.mark.slow
def test_code_edited_under_a_running_python_is_not_filed_as_the_new_code(tmp_path, toy_env):
    (tmp_path / "study.toml").write_text(COSTLY)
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


@pytest.mark.parametrize(
    ("top", "call"),
    [
        ("import lab.ops", "lab.ops.scale(x)"),
        ("from lab import ops", "ops.scale(x)"),
        ("", "from lab.ops import scale; scale(x)"),
    ],
)
@pytest.mark.torch
def test_a_models_helpers_are_hashed_however_they_are_imported(tmp_path, monkeypatch, top, call):
    (tmp_path / "lab").mkdir()
    lines = [top, "import torch", "class Net(torch.nn.Module):", "    def forward(self, x):", f"        {call}"]
    (tmp_path / "nets.py").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def fingerprint(gain):
        (tmp_path / "lab" / "ops.py").write_text(f"def scale(x): return {gain} * x")
        try:
            return Classifier(model=f"{tmp_path}/nets.py:Net").fingerprint()
        finally:
            del sys.modules["lab"], sys.modules["lab.ops"]

    before = fingerprint(1)
    (tmp_path / "nets.py").write_text("\n".join([*lines, "# A remark."]))
    assert fingerprint(1) == before != fingerprint(-3)


@pytest.mark.slow
def test_a_scripts_component_depends_on_the_files_that_it_imports(tmp_path):
    (tmp_path / "script.py").write_text("""
import jastrow
class Guess(jastrow.Observer):
    needs_stimuli = False
    def observe(self, stimuli):
        import belief
        return jastrow.responses({"observer": ["o"], "response": 1, "p": belief.P})
results = jastrow.run({"observers": {"o": Guess()}})
print(results["o"]["p"].item(), len(results.ran))
""")
    (tmp_path / "jastrow").mkdir()
    for p, ran in ((0.2, 1), (0.2, 0), (0.9, 1)):
        (tmp_path / "jastrow" / "a_clones_file.py").write_text(f"# {ran}")
        (tmp_path / "belief.py").write_text(f"P = {p}")
        assert subprocess.check_output([sys.executable, "-B", "script.py"], cwd=tmp_path, text=True) == f"{p} {ran}\n"


def test_a_file_edited_while_its_task_waits_is_not_filed_under_its_old_bytes(tmp_path, monkeypatch):
    trials, call = tmp_path / "t.csv", Task.__call__
    trials.write_text(original := "step,response\n1,0\n2,1\n")
    steps = {"observers": {"o": Human(files=trials, factor="step")}}
    with monkeypatch.context() as patch:
        patch.setattr(Task, "__call__", lambda task: trials.write_text(original + "3,1\n") and call(task))
        assert jastrow.run(steps, tmp_path)["o"].sizes["trial"] == 3
    trials.write_text(original)
    assert jastrow.run(steps, tmp_path)["o"].sizes["trial"] == 2
