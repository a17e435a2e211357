"""Fresh environments outside the checkout, and other people's plugins."""

import shutil
import subprocess
import sys

import pytest

import jastrow
from helpers import ROOT, cli, environment
from jastrow import testing

pytestmark = pytest.mark.slow


def run(*arguments, cwd=None, ok=True, env=None):
    done = subprocess.run(list(map(str, arguments)), cwd=cwd, capture_output=True, text=True, env=env)
    assert (done.returncode == 0) == ok, done.stdout + done.stderr
    return done.stdout + done.stderr


def add(folder, *projects):
    """Install projects into `folder`, and return an environment that sees them."""
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, *projects)
    return environment(folder)


def test_the_light_parts_install_from_wheels_without_torch(tmp_path):
    for part in ("core", "plugins/fitters", "plugins/observers"):
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", tmp_path, ROOT / part)
    python, command = tmp_path / "env" / "bin" / "python", tmp_path / "env" / "bin" / "jastrow"
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "env")
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--quiet", "--no-compile"]
    run(*pip, *tmp_path.glob("jastrow-*.whl"), *tmp_path.glob("jastrow_fitters*.whl"))
    jastrow.save(testing.example_responses(), tmp_path / "r.nc")
    assert "ok" in run(command, "fit", "bayes", "r.nc", "--x", "alpha", cwd=tmp_path)
    assert "pip install ./plugins/observers" in run(command, "observe", "human", ok=False)
    run(*pip, *tmp_path.glob("jastrow_observers*.whl"))
    (tmp_path / "t.csv").write_text("response\n1\n0\n")
    assert "2 trials" in run(command, "observe", "human", "--files", "t.csv", "-o", "t.nc", cwd=tmp_path)
    jastrow.save(testing.example_stimuli(), tmp_path / "s.nc")
    arguments = "observe imagenet --stimuli s.nc --model resnet18 --negative 1 --positive 2 -o n.nc"
    assert "pip install './plugins/observers[torch]'" in run(command, *arguments.split(), cwd=tmp_path, ok=False)
    assert "No module named 'torch'" in run(python, "-c", "import torch", ok=False)


def test_the_root_refuses_to_build_an_sdist(tmp_path):
    assert "make dist" in run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, ROOT, ok=False)


def test_new_plugins_of_every_kind_install_pass_and_run(tmp_path):
    kinds = ("stimulus", "observer", "fitter", "probe")
    for kind in kinds:
        cli("new-plugin", f"my-{kind}", "--kind", kind, cwd=tmp_path)
    projects = [tmp_path / f"jastrow-my-{kind}" for kind in kinds]
    env = add(tmp_path / "site", *projects)
    assert "28 passed" in run(sys.executable, "-m", "pytest", *projects, cwd=tmp_path, env=env)
    assert "my-observer" in cli("plugins", env=env).stdout
    assert "--threshold" in cli("observe", "my-observer", "--help", env=env).stdout
    (tmp_path / "study.toml").write_text(
        """stimuli.s.use = "my-stimulus"
        observers.o.use = "my-observer"
        observers.net = { use = "readout", model = "pixels", training = "s", target = "grey", criterion = 100 }
        fits.f.use = "my-fitter"
        probes.p.use = "my-probe"
        """
    )
    cli("run", "study.toml", cwd=tmp_path, env=env)
    page = (tmp_path / "results" / "study" / "report.html").read_text()
    assert "my-observer answered 1 on 60% of trials" in page and "Mean activations" in page


@pytest.fixture
def examples(monkeypatch):
    for name in ("gabor", "pyllusion"):
        monkeypatch.syspath_prepend(ROOT / "examples" / f"jastrow-{name}" / "src")


def test_the_example_plugins_conform_and_every_probe_works(examples):
    from jastrow_gabor import Gabor
    from jastrow_pyllusion import MullerLyer

    from jastrow_probes import Depth, GradCam, Permutation, Rdm

    stimuli = testing.example_stimuli()
    stimuli = stimuli.assign_coords(match=("stimulus", stimuli["stimulus"].values[::-1]))
    observer = Gabor(training=stimuli, target="label")
    for component in (observer, MullerLyer(length=0.5, fins=30)):
        for check in testing.checks(component).values():
            check()
    for probe in (GradCam(), Rdm(), Depth(), Permutation(labels=stimuli, shuffles=9)):
        assert probe.probe(observer, stimuli).sizes["observer"] == 1


def test_muller_lyer_factors_mean_what_they_say(examples):
    from jastrow_pyllusion import MullerLyer

    for row in (
        (stimuli := jastrow.make(MullerLyer(difference=[-0.5, 0.5], length=0.5, fins=45))).groupby("stimulus").groups
    ):
        one = stimuli.sel(stimulus=row)
        halves = one["image"].values.astype(int).reshape(2, 112, 224, 3)
        red, inked = (halves[..., 0] - halves[..., 1] > 100).any(1).sum(1), (halves[..., 1] < 128).any(1).sum(1)
        assert (red[0] > red[1]) == (one["difference"] > 0)
        assert (inked[0] - red[0] > inked[1] - red[1]) == (one["direction"] > 0)


def test_the_muller_lyer_study_runs(tmp_path):
    env = add(tmp_path / "site", ROOT / "examples" / "jastrow-pyllusion")
    shutil.copy(ROOT / "examples" / "jastrow-pyllusion" / "muller-lyer.toml", tmp_path)
    few = ["illusions.fins=30", "illusions.length=[0.4, 0.5]", "training.length=[0.4, 0.5]", "untrained.seed=0"]
    cli("run", "muller-lyer.toml", *(f"--set={change}" for change in few), cwd=tmp_path, env=env)
    assert jastrow.load(tmp_path / "results/muller-lyer/fits/answer.nc")["illusion"].notnull().any()
