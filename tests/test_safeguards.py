"""Nothing is lost, skipped or taken from a damaged file in silence."""

import os

import numpy as np
import pandas as pd
import pytest

import jastrow
from helpers import cli
from jastrow import JastrowError
from jastrow_observers import Simulated

CURVES = {"use": "logistic", "x": "alpha"}


@pytest.mark.parametrize("command", [["export"], ["fit", "logistic", "--x", "level"]])
def test_no_command_replaces_the_file_that_its_input_was_read_from(tmp_path, command):
    raw, text = tmp_path / "raw.csv", "id,age,level,response\na,21,1,0\na,21,2,1\n"
    raw.write_text(text)
    cli("observe", "human", "--files", "r*.csv", "--participant", "id", "--factor", "level", "-o", "p.nc", cwd=tmp_path)
    (tmp_path / "sub").mkdir()
    assert "would be overwritten" in cli(*command, "../p.nc", "-o", "../raw.csv", cwd=tmp_path / "sub", ok=False).stderr
    raw.write_text(grown := text + "a,21,3,1\n")
    assert "would be overwritten" in cli(*command, "p.nc", "-o", "raw.csv", cwd=tmp_path, ok=False).stderr
    assert raw.read_text() == grown
    (tmp_path / "sub" / "raw.csv").write_text("an earlier export")
    cli(*command, "p.nc", "-o", "sub/raw.csv", cwd=tmp_path)


def test_strike_reaches_trials_given_as_a_file(tmp_path):
    jastrow.save(Simulated(people=2, item="seed").observe(), file := tmp_path / "people.nc")
    study = {"fits": {"c": CURVES | {"observers": [str(file)]}}}
    assert list(jastrow.run(study, tmp_path)["c"]["n"]) == [50, 50]
    assert list(jastrow.run(study | {"strike": {"seed": [3, 4]}}, tmp_path)["c"]["n"]) == [40, 40]
    with pytest.raises(JastrowError, match="seed = 33, which no stimulus or trial has"):
        jastrow.run(study | {"strike": {"seed": [33]}}, tmp_path)


def test_strike_stops_a_fit_to_trials_that_lack_its_factor(tmp_path):
    pd.DataFrame({"alpha": [0.3, 0.5, 0.7], "response": [0, 1, 1]}).to_csv(file := tmp_path / "ann.csv", index=False)
    observers = {"a": {"use": "human", "files": str(file), "factor": "alpha"}, "b": Simulated(item="seed")}
    with pytest.raises(JastrowError, match="seed, which the trials of 'ann' do not have"):
        jastrow.run({"observers": observers, "fits": {"c": CURVES}, "strike": {"seed": [3]}}, tmp_path / "out")


@pytest.mark.parametrize("pattern", ["results/*.nc", "report/*/fits.csv", "report/*/*.svg", "*/*/*.json", "*.json"])
def test_a_damaged_piece_of_the_cache_is_made_again(tmp_path, pattern):
    study = {"observers": {"p": Simulated(people=4)}, "fits": {"c": CURVES}}
    pse = jastrow.run(study, tmp_path)["c"]["pse"].values
    published = {path: path.read_bytes() for path in tmp_path.glob("*/fits-c-*")}
    # As after copying the folder, which makes a run look into its cache.
    os.utime(tmp_path / "fits" / "c.nc", (0, 0))
    damaged = 0
    for path in (tmp_path / ".cache").glob(pattern):
        whole = path.read_bytes()
        path.write_bytes(whole.replace(pse.tobytes(), bytes(pse.nbytes)) if path.suffix == ".nc" else whole[:20])
        damaged += path.read_bytes() != whole
    np.testing.assert_array_equal(jastrow.run(study, tmp_path)["c"]["pse"], pse)
    assert damaged and published and all(path.read_bytes() == data for path, data in published.items())
