"""A results folder: opening it, cleaning it, damage to it, and one that the first release made."""

import os
import shutil
import zipfile
from itertools import cycle

import numpy as np
import pytest
import xarray as xr

import jastrow
import toys
from helpers import ROOT, cli
from jastrow import JastrowError
from jastrow_observers import Simulated
from running import study
from toys import Bright, Costly, Greys

LEARNER = {"use": "finetuned", "model": "pixels", "epochs": 2, "training": "s", "target": "alpha", "criterion": 0.4}
TRAINED = {
    "stimuli": {"s": Costly(side=8)},
    "observers": {"net": LEARNER | {"label": "one"}, "people": Simulated(people=2)},
    "fits": {"f": {"use": "strength", "observers": "people", "threshold": 0.5}},
    "probes": {"p": {"use": "permutation", "labels": "f", "shuffles": 2, "only": "o*"}},
}


@pytest.fixture
def epochs(monkeypatch):
    """Grows by one for each epoch of training."""
    from jastrow_observers.learning.training import Training

    done, epoch = [], Training._epoch
    monkeypatch.setattr(Training, "_epoch", lambda *arguments: done.append(1) or epoch(*arguments))
    return done


def test_results_open_with_their_figures_and_without_a_renamed_step(tmp_path):
    people = {"observers": {"p": Simulated(people=3)}}
    jastrow.run(people | {"fits": {"old": {"use": "logistic", "x": "alpha"}}}, tmp_path / "a")
    ran = jastrow.run(people | {"fits": {"new one": {"use": "groups", "x": "alpha"}}}, tmp_path / "a")
    shutil.copytree(tmp_path / "a", tmp_path / "b", ignore=shutil.ignore_patterns(".cache"))
    opened = jastrow.open_results(tmp_path / "b")
    assert list(opened) == ["observers.p", "fits.new one"] and opened["new one"].identical(ran["new one"])
    figures = opened.figures("new one")
    assert {f"fits-new-one-{name}.svg" for name in figures} == {path.name for path in tmp_path.glob("b/figures/*.svg")}
    assert all(figure.axes for figure in figures.values())
    with pytest.raises(JastrowError, match="missing or damaged"):
        jastrow.open_results(tmp_path)


def test_a_partial_run_opens_without_what_is_left_from_an_earlier_one(tmp_path, monkeypatch):
    jastrow.run(study(), tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Bright, "observe", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        jastrow.run(study(stimuli={"s": Greys(seeds=3)}), tmp_path)
    assert list(jastrow.open_results(tmp_path)) == ["stimuli.s"]
    assert "Finish it" in cli("clean", tmp_path, ok=False).stderr


def test_a_part_that_failed_fails_again_rather_than_pass_for_cached(tmp_path):
    for _ in range(2):
        with pytest.raises(JastrowError, match="a fault in this model"):
            jastrow.run(study(observers={"o": Bright(threshold=[-1, 120])}), tmp_path)
    assert "a fault" in jastrow.open_results(tmp_path).failures["observers.o"][0]


@pytest.mark.slow
@pytest.mark.torch
def test_clean_keeps_what_is_used_and_costly_work_until_it_is_named(tmp_path, epochs, work):
    jastrow.run(TRAINED | {"fits": TRAINED["fits"] | {"old": {"use": "logistic", "x": "alpha"}}}, tmp_path)
    shutil.copy(tmp_path / "fits" / "old.nc", tmp_path / "fits" / "mine.nc")
    longer = {"net.epochs": 3}
    jastrow.run(TRAINED, tmp_path, changes=longer)
    assert "fits/old.nc" in cli("clean", tmp_path, "--dry-run").stdout and (tmp_path / "fits" / "old.nc").exists()
    assert "--costly net" in cli("clean", tmp_path).stdout
    assert {path.name for path in (tmp_path / "fits").iterdir()} == {"f.nc", "mine.nc"}
    epochs.clear(), work()
    assert jastrow.run(TRAINED, tmp_path, changes=longer).ran == []
    jastrow.run(TRAINED, tmp_path)
    assert not epochs and not work()
    assert "Did you mean 'net'" in cli("clean", tmp_path, "--costly", "nett", ok=False).stderr
    cli("clean", tmp_path, "--costly", "net", "--costly", "p")
    assert jastrow.run(TRAINED, tmp_path).ran == [] and not epochs
    jastrow.run(TRAINED, tmp_path, changes=longer)
    assert len(epochs) == 9


def test_clean_keeps_a_former_steps_file_that_is_read_or_is_now_the_users(tmp_path):
    jastrow.run({"observers": {name: Simulated(people=2) for name in ("pilot", "old")}}, tmp_path / "out")
    jastrow.save(Simulated(people=3).observe(), tmp_path / "out" / "observers" / "old.nc")
    roundabout = tmp_path / "out" / ".." / "out" / "observers" / "pilot.nc"
    jastrow.run({"fits": {"c": {"use": "logistic", "x": "alpha", "observers": str(roundabout)}}}, tmp_path / "out")
    cli("clean", tmp_path / "out")
    assert len(list(tmp_path.glob("out/observers/*.nc"))) == 2


def test_a_redo_leaves_the_images_of_a_step_with_another_design(tmp_path, work):
    class From(Costly):
        design_only = ("seeds",)

        def design(self):
            return super().design()[-5:]

    steps = {"a": From(seeds=1), "b": From(seeds=2)}
    jastrow.run({"stimuli": steps}, tmp_path)
    jastrow.run({"stimuli": steps}, tmp_path, redo="a")
    work()
    jastrow.run({"stimuli": {"renamed": steps["b"]}}, tmp_path)
    assert work() == []


@pytest.mark.torch
def test_renaming_an_observer_or_a_step_trains_nothing_again(tmp_path, epochs):
    first = {name: dataset.load() for name, dataset in jastrow.run(TRAINED, tmp_path).items()}
    epochs.clear()
    renamed = TRAINED | {"observers": {"cnn": LEARNER | {"label": "two"}, "people": Simulated(people=2)}}
    second = jastrow.run(renamed, tmp_path, changes={"p.only": "two"})
    assert not epochs and {second[name]["observer"].values[0] for name in ("cnn", "training.cnn", "p")} == {"two"}
    np.testing.assert_array_equal(second["cnn"]["p"], first["observers.net"]["p"])
    np.testing.assert_array_equal(second["p"]["null"], first["probes.p"]["null"])
    cli("weights", tmp_path / "training" / "cnn.nc", "-o", tmp_path / "w")
    assert (tmp_path / "w" / "two.safetensors").exists()
    with pytest.raises(JastrowError, match="No observer's name fits"):
        jastrow.run(renamed, tmp_path)


@pytest.mark.torch
def test_a_renamed_read_out_keeps_its_weights(tmp_path, monkeypatch):
    network = {
        "use": "readout",
        "model": "pixels",
        "training": "s",
        "target": "alpha",
        "criterion": 0.4,
        "seed": [0, 1],
    }
    first = jastrow.run(study(observers={"o": network}), tmp_path)["o"]
    monkeypatch.setattr("jastrow_observers.Readout.train", None)
    second = jastrow.run(study(observers={"o": network | {"label": "a:b"}}), tmp_path)["o"]
    assert set(second["observer"].values) == {"a:b:input", "a:b:input seed 1"} and (second["p"] == first["p"]).all()


def truncate(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def alter(path):
    """Change a number so that the file still opens, and keep its time."""
    stat = path.stat()
    if path.suffix == ".nc":
        with xr.open_dataset(path) as file:
            dataset = file.load().drop_encoding()
        name = next(
            name for name in ("image", "p", "score", "absolute", "response", "shuffled_answer") if name in dataset
        )
        dataset[name].values[:] = dataset[name].values == 0
        dataset.to_netcdf(path)
    else:
        path.write_bytes(path.read_bytes().replace(b"1", b"2"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))


def one_of_each_kind(files):
    """Every step's figures and tables are kept alike, so one of each format stands for the rest."""
    places = ("figures/", "tables/", ".cache/report/")

    def kind(file):
        return next(((place, file.suffix) for place in places if file.as_posix().startswith(place)), file)

    return list({kind(file): file for file in files if file.suffix != ".pdf"}.values())


@pytest.mark.parametrize("harms", [[alter], [truncate, os.unlink]], ids=["altered", "cut short or lost"])
@pytest.mark.slow
@pytest.mark.torch
def test_after_harm_to_any_one_file_a_run_is_right_or_names_it(tmp_path, harms, epochs, work):
    whole, copy = tmp_path / "whole", tmp_path / "copy"
    steps = TRAINED | {"probes": {"p": TRAINED["probes"]["p"] | {"shuffles": 1}}}
    expected = jastrow.run(steps, whole)
    files = one_of_each_kind(path.relative_to(whole) for path in sorted(whole.rglob("*")) if path.is_file())
    epochs.clear(), work()
    named = 0
    for file, harm in zip(files, cycle(harms)):
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(whole, copy)
        harm(copy / file)
        try:
            results = jastrow.run(steps, copy)
        except JastrowError as error:
            assert str(file) in str(error), file
            named += 1
            continue
        assert all(results[name].equals(expected[name]) for name in expected), file
        for published in [whole / "report.html", *whole.glob("figures/*.svg"), *whole.glob("tables/*")]:
            assert (copy / published.relative_to(whole)).read_bytes() == published.read_bytes(), file
        assert not epochs and not work(), file
    # Only what cannot be made again stops a run: the training, its shuffle, and the key to the pseudonyms.
    assert len(files) > 20 and 1 <= named <= 3


@pytest.mark.torch
@pytest.mark.slow
def test_one_lost_piece_of_costly_work_can_be_redone_alone(tmp_path, epochs):
    expected = jastrow.run(TRAINED, tmp_path)["p"].load()
    results = list((tmp_path / ".cache" / "results").glob("*.nc"))
    lost = next(path for path in results if "shuffled_answer" in jastrow.load(path))
    lost.unlink()
    with pytest.raises(JastrowError, match=f"--redo {lost.name}"):
        jastrow.run(TRAINED, tmp_path)
    epochs.clear()
    assert jastrow.run(TRAINED, tmp_path, redo=lost.name)["p"].equals(expected) and len(epochs) == 2


@pytest.mark.torch
@pytest.mark.slow
def test_a_damaged_batch_is_done_again_and_a_damaged_epoch_is_named(tmp_path, monkeypatch):
    from jastrow_observers.learning import checkpoints

    looks = iter([None, None, None, KeyboardInterrupt])
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(toys, "note", lambda _: (stop := next(looks)) and (_ for _ in ()).throw(stop))
        jastrow.run(study(), tmp_path / "a")
    (batch,) = tmp_path.glob("a/.cache/results/*.work/*.npz")
    truncate(batch)
    assert jastrow.run(study(), tmp_path / "a")["o"].equals(jastrow.run(study(), tmp_path / "b")["o"])
    save = checkpoints.save
    with monkeypatch.context() as patch, pytest.raises(JastrowError):
        patch.setattr(checkpoints, "save", lambda *arguments: save(*arguments) or 1 / 0)
        jastrow.run(TRAINED, tmp_path / "c")
    (epoch,) = tmp_path.glob("c/.cache/results/*.work/*.safetensors")
    epoch.write_bytes(epoch.read_bytes()[:-4] + b"oops")
    with pytest.raises(JastrowError, match=epoch.name):
        jastrow.run(TRAINED, tmp_path / "c")


@pytest.mark.slow
@pytest.mark.torch
def test_a_folder_of_the_first_release_opens_and_its_costly_work_is_kept(tmp_path, toy_env):
    """Commit eaa70ea wrote this archive. Never write it again."""
    zipfile.ZipFile(ROOT / "tests" / "format-1" / "results.zip").extractall(tmp_path)
    before = jastrow.open_results(tmp_path / "results" / "study")
    stored = {name: dataset.load() for name, dataset in before.items()}
    assert set(stored) == {"stimuli.s", "training.net", "observers.net", "observers.people", "fits.f", "probes.p"}
    assert list(before.figures("net")) == ["learning"] and list(before.figures("p")) == ["permutation"]
    assert "from cached images" in cli("run", "study.toml", "--dry-run", cwd=tmp_path, env=toy_env).stdout
    for more in (["--set", "net.label=other", "--set", "p.only=other"], []):
        log = cli("run", "study.toml", *more, cwd=tmp_path, env=toy_env).stderr
        assert "training.net: running from cached results" in log and "probes.p: running from cached results" in log
        cli("clean", "results/study", cwd=tmp_path, env=toy_env)
    after = jastrow.open_results(tmp_path / "results" / "study")
    assert not (tmp_path / "work.log").exists() and after["s"].equals(stored["stimuli.s"])
    np.testing.assert_allclose(after["net"]["p"], stored["observers.net"]["p"], atol=1e-6)
