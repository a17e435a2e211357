"""Nothing is lost, skipped or taken from a damaged file in silence."""

import numpy as np
import pandas as pd
import pytest

import jastrow
from helpers import cli
from jastrow import JastrowError
from jastrow_observers import Simulated
from toys import Greys

CURVES = {"use": "logistic", "x": "alpha"}


@pytest.mark.parametrize("command", [["export"], ["fit", "logistic", "--x", "level"]])
@pytest.mark.slow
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


@pytest.mark.slow
def test_nor_does_one_replace_what_its_input_was_made_from_in_turn(tmp_path):
    (tmp_path / "raw.2.csv").write_text(text := "level,response\n1,0\n2,1\n")
    cli("observe", "human", "--files", "raw.2.csv", "--factor", "level", "-o", "p.nc", cwd=tmp_path)
    cli("fit", "logistic", "p.nc", "--x", "level", "-o", "f.nc", cwd=tmp_path)
    assert "would be overwritten" in cli("export", "f.nc", "-o", "raw.2.csv", cwd=tmp_path, ok=False).stderr
    two_tables = jastrow.load(tmp_path / "p.nc").assign(gaze=(("trial", "time"), np.eye(2)))
    with pytest.raises(JastrowError, match="would be overwritten"):
        jastrow.save(two_tables, tmp_path / "raw.csv")
    assert (tmp_path / "raw.2.csv").read_text() == text


@pytest.mark.parametrize("name", ["manifest.json", "tables/fits-c-fits.csv"])
def test_a_run_leaves_a_users_file_that_has_the_name_of_one_of_its_own(tmp_path, name):
    (tmp_path / "tables").mkdir()
    (file := tmp_path / name).write_text(text := "alpha,response\n0,0\n1,1\n")
    people = {"use": "human", "files": str(file), "factor": "alpha"} if "csv" in name else Simulated()
    with pytest.raises(JastrowError, match="hoose another output"):
        jastrow.run({"observers": {"p": people}, "fits": {"c": CURVES}}, tmp_path)
    assert file.read_text() == text


def test_a_run_does_not_write_over_a_dataset_that_it_takes(tmp_path):
    before = jastrow.run({"observers": {"p": Simulated(people=2)}}, tmp_path).paths["observers.p"]
    study = {"observers": {"p": Simulated(people=3)}, "fits": {"c": CURVES | {"observers": str(before)}}}
    with pytest.raises(JastrowError, match="is an input too"):
        jastrow.run(study, tmp_path)


@pytest.mark.parametrize(
    "change",
    [
        {"c.x": "alhpa"},
        {"c.by": "sede"},
        {"c.where": "sede=1"},
        {"c.use": "groups", "c.item": "sede"},
        {"net.target": "sede"},
        {"net.hold_out": "sede"},
        {"people.x": "alhpa"},
    ],
)
@pytest.mark.torch
def test_a_misspelt_factor_stops_a_study_before_any_work(tmp_path, change):
    network = {"use": "readout", "model": "pixels", "training": "s", "target": "seed"}
    study = {"stimuli": {"s": Greys()}, "observers": {"net": network, "people": Simulated()}, "fits": {"c": CURVES}}
    with pytest.raises(JastrowError, match=r"no factor '(sede|alhpa)'. Did you mean '(seed|alpha)'"):
        jastrow.run(study, tmp_path, changes=change)
    assert not list(tmp_path.iterdir())


def test_a_dry_run_finds_a_misspelt_column_of_people_and_a_misspelt_strike(tmp_path):
    (tmp_path / "t.csv").write_text("level,response\n1,0\n2,1\n")
    steps = 'observers.p = { use = "human", files = "t.csv", factor = "level" }\nfits.c.use = "logistic"\n'
    for rest in ('fits.c.x = "levle"', 'fits.c.x = "level"\nstrike.levle = 1'):
        (tmp_path / "study.toml").write_text(steps + rest)
        assert "Did you mean 'level'" in cli("run", "study.toml", "--dry-run", cwd=tmp_path, ok=False).stderr


def test_a_factor_that_only_a_strangers_subclass_gives_is_not_refused(tmp_path):
    class Doubles(Simulated):
        def observe(self, stimuli=None):
            made = super().observe(stimuli)
            return made.assign_coords(double=2 * made["alpha"])

    study = {"observers": {"p": Doubles(people=1, repeats=50)}, "fits": {"c": CURVES | {"x": "double"}}}
    assert jastrow.run(study, tmp_path)["c"]["pse"].item() == pytest.approx(1, abs=0.03)
