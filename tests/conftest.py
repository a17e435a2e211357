import gc
import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from PIL import Image

from helpers import ROOT, cli, environment, install
from running import STUDY

settings.register_profile("quick", max_examples=20, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
TOYS = (ROOT / "tests" / "toys.py").read_text()


def pytest_configure(config):
    if hasattr(pd.errors, "PandasChangeWarning"):
        config.addinivalue_line("filterwarnings", "error::pandas.errors.PandasChangeWarning")


def pytest_collection_finish():
    # Otherwise every full collection of garbage walks through all that torch and transformers have imported.
    gc.freeze()


@pytest.fixture(scope="session")
def tiny_sd(tmp_path_factory):
    import tiny

    return tiny.pipeline(tmp_path_factory.mktemp("models") / "sd")


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    import tiny

    return tiny.clip(tmp_path_factory.mktemp("models") / "clip")


@pytest.fixture(scope="session")
def tiny_vlm(tmp_path_factory):
    import tiny

    return tiny.llava(tmp_path_factory.mktemp("models") / "llava")


@pytest.fixture
def toy_env(tmp_path):
    """An environment in which the components of toys.py are an installed plugin."""
    install(tmp_path / "site", "toyplugin", TOYS)
    return environment(tmp_path / "site", TOY_LOG=str(tmp_path / "work.log"))


@pytest.fixture
def images(tmp_path):
    """morph1.png to morph5.png, which brighten."""
    (tmp_path / "images").mkdir()
    for step in range(1, 6):
        pixels = np.random.default_rng(step).uniform(0, 50, (64, 64, 3)) + 40 * step
        Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / "images" / f"morph{step}.png")
    return tmp_path / "images"


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    site, place = tmp_path_factory.mktemp("site"), tmp_path_factory.mktemp("unbroken")
    install(site, "toyplugin", TOYS)
    (place / "study.toml").write_text(STUDY)
    cli("run", "study.toml", "--out", "whole", cwd=place, env=environment(site))
    return place


@pytest.fixture
def folder(tmp_path, unbroken):
    """With an unbroken run in `whole`, and an empty work log."""
    shutil.copytree(unbroken, tmp_path, dirs_exist_ok=True)
    (tmp_path / "work.log").write_text("")
    return tmp_path


@pytest.fixture
def work(tmp_path, monkeypatch):
    """Returns the work logged since it was last called."""
    monkeypatch.setenv("TOY_LOG", str(log := tmp_path / "work.log"))

    def since():
        lines = log.read_text().splitlines() if log.exists() else []
        log.unlink(missing_ok=True)
        return [" ".join(line.split()[:2]) for line in lines]

    return since
