import subprocess
import sys

import pandas as pd
import pytest

import jastrow
from helpers import ROOT, cli, environment, install

STUDY = """
[stimuli.morphs]
use = "folder"
path = "images"
pattern = 'morph(?P<step>\\d)'
[observers.people]
use = "human"
files = "trials.csv"
stimulus = "image"
[fits.curves]
use = "logistic"
x = "step"
"""


@pytest.fixture
def study(images):
    rows = [f"morph{step}.png,{int(i < step)}" for step in range(1, 6) for i in range(6)]
    (images.parent / "trials.csv").write_text("\n".join(["image,response", *rows]))
    (images.parent / "study.toml").write_text(STUDY)
    return images.parent


@pytest.mark.parametrize("command", ["--help", "plugins", "observe imagenet --help", "stimuli --help"])
def test_listing_imports_nothing_heavy(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "jastrow", *command.split()]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "jastrow_observers" in done.stderr and not imported & {"torch", "xarray", "pandas", "numpy", "matplotlib"}


@pytest.mark.slow
def test_step_by_step(study):
    cli("stimuli", "folder", "--path", "images", "--pattern", r"morph(?P<step>\d)", "-o", "s.nc", cwd=study)
    cli("observe", "human", "--files", "t*.csv", "--stimulus", "image", "--stimuli", "s.nc", "-o", "r.nc", cwd=study)
    model = ["--model", f"{ROOT}/tests/tiny.py:imagenet", "--negative", "151-268", "--positive", "281-285"]
    cli("observe", "imagenet", "--stimuli", "s.nc", *model, "-o", "n.nc", cwd=study)
    assert "trials" in cli("fit", "logistic", "r.nc", "n.nc", "--x", "step", "-o", "f.csv", cwd=study).stdout
    assert pd.read_csv(study / "f.csv").set_index("observer").loc["trials", "pse"] == pytest.approx(3)
    cli("probe", "gradcam", "--stimuli", "s.nc", "--observer", "n.nc", "-o", "g.nc", cwd=study)
    assert jastrow.load(study / "g.nc")["map"].shape == (1, 5, 56, 56)
    assert not list(study.glob(".jastrow*"))
    overwrite = "observe readout --model pixels --stimuli n.nc --training s.nc --target step -o s.nc"
    assert "would be overwritten" in cli(*overwrite.split(), cwd=study, ok=False).stderr


@pytest.mark.slow
def test_bad_input_gets_one_message_and_harms_nothing(study):
    cli("run", "study.toml", cwd=study)
    results = {path: path.read_bytes() for path in (study / "results").rglob("*") if path.suffix in (".nc", ".html")}
    for old, new, message in [
        ('"logistic"', '"logistc"', "Did you mean 'logistic'"),
        ("pattern =", "patern =", "Did you mean 'pattern'"),
        ('"image"', '"imgae"', "Did you mean 'image'"),
        ("trials.csv", "nothing.csv", "No file matches"),
        ("[fits.", "[fit.", "Did you mean 'fits'"),
        ('x = "step"', "x = step", "not valid TOML"),
        ('x = "step"', "", "'x' is required"),
    ]:
        (study / "study.toml").write_text(STUDY.replace(old, new))
        error = cli("run", "study.toml", cwd=study, ok=False).stderr
        assert message in error and len(error.splitlines()) == 1
    (study / "bad.nc").write_text("not netCDF")
    assert "damaged" in cli("fit", "logistic", "bad.nc", "--x", "step", cwd=study, ok=False).stderr
    assert all(path.read_bytes() == data for path, data in results.items())


@pytest.mark.slow
def test_weights_that_cannot_be_downloaded(study):
    cli("stimuli", "folder", "--path", "images", "-o", "s.nc", cwd=study)
    offline = environment(HF_HUB_OFFLINE="1", HF_HOME=str(study / "empty"))
    arguments = "observe imagenet --stimuli s.nc --model resnet18.a1_in1k --negative 1 --positive 2 -o r.nc"
    error = cli(*arguments.split(), cwd=study, env=offline, ok=False).stderr
    assert "Could not download the weights of resnet18.a1_in1k" in error and not (study / "r.nc").exists()


@pytest.mark.torch
@pytest.mark.slow
def test_the_starter_study_runs(images):
    cli("init", cwd=images.parent)
    results = jastrow.run(images.parent / "study.toml", changes={"networks.model": f"{ROOT}/tests/tiny.py:imagenet"})
    assert set(results) == {"stimuli.morphs", "observers.networks", "fits.curves", "fits.groups", "probes.attention"}


def test_init_never_overwrites(tmp_path):
    cli("init", "duck-rabbit", cwd=tmp_path)
    assert "lerp-diffusion" in (tmp_path / "duck-rabbit.toml").read_text()
    assert "exists already" in cli("init", "duck-rabbit", cwd=tmp_path, ok=False).stderr


@pytest.mark.slow
def test_a_broken_plugin_stops_nothing_else(study):
    install(study / "site", "broken", "import a_missing_library")
    install(study / "site", "misspelt", "import jastrow\n@jastrow.hookimpl\ndef jastrow_componets(): ...")
    env = environment(study / "site")
    listing = cli("plugins", env=env).stdout
    assert "broken 1.0  FAILED to load: ModuleNotFoundError" in listing and "misspelt 1.0  FAILED" in listing
    cli("run", "study.toml", cwd=study, env=env)


def test_equal_names_have_no_winner(tmp_path):
    for name in ("one", "two"):
        install(tmp_path, name, (ROOT / "tests" / "toys.py").read_text())
    env = environment(tmp_path)
    assert "one:greys or two:greys" in cli("stimuli", "greys", "-o", "s.nc", cwd=tmp_path, env=env, ok=False).stderr
    assert "10 stimuli" in cli("stimuli", "two:greys", "-o", "s.nc", cwd=tmp_path, env=env).stdout


def test_a_study_file_as_people_type_it(study):
    expected = jastrow.run(study / "study.toml")["curves"]
    typed = STUDY.replace("[fits.", "[Fits.").replace('use = "human"', 'Use = "Human"').replace("\n", "  \r\n")
    (study / "study.toml").write_bytes(typed.replace('"trials.csv"', "'.\\trials.csv'").encode("utf-8-sig"))
    assert jastrow.run(study / "study.toml", study / "typed")["curves"].equals(expected)
