"""Kills, full disks, rival runs, and other processes as workers."""

import resource
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from functools import partial

import numpy as np
import psutil
import pytest
import xarray as xr

import jastrow
from helpers import JASTROW, ROOT, cli
from jastrow_observers import Finetuned

STUDY = """
[stimuli.s]
use = "greys"
seeds = 12
[observers.o]
use = "bright"
threshold = [90, 120, 150]
[fits.f]
use = "bayes"
x = "alpha"
"""
OUTPUTS = ("stimuli/s.nc", "observers/o.nc", "fits/f.nc")


@pytest.fixture
def folder(tmp_path, toy_env):
    """With an unbroken run in `whole`, and an empty work log."""
    (tmp_path / "study.toml").write_text(STUDY)
    cli("run", "study.toml", "--out", "whole", cwd=tmp_path, env=toy_env)
    (tmp_path / "work.log").write_text("")
    return tmp_path


def start(folder, env, *more, pause=0.05):
    arguments = [*JASTROW, "run", "study.toml", "--out", "out", *more]
    # A shell's background job would otherwise pass on its deafness to Ctrl-C.
    hear = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    return subprocess.Popen(
        arguments, preexec_fn=hear, cwd=folder, env=env | {"TOY_PAUSE": str(pause)}, stderr=subprocess.PIPE, text=True
    )


def logged(folder):
    return [line.rpartition(" ") for line in (folder / "work.log").read_text().splitlines()]


def wait(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def assert_same(folder, outputs=OUTPUTS):
    for name in outputs:
        xr.testing.assert_allclose(
            jastrow.load(folder / "out" / name), jastrow.load(folder / "whole" / name), atol=1e-4
        )


def test_twenty_kills_repeat_at_most_a_batch_each(folder, toy_env):
    random = np.random.default_rng(0)
    # 48 batches in all. The last kills fall while results are joined, fitted and reported.
    for moment in [*np.sort(random.choice(np.arange(1, 48), 16, replace=False)), *[None] * 4]:
        before, run = len(logged(folder)), start(folder, toy_env, pause=0.02)
        if moment is None:
            next(line for line in run.stderr if "fits.f" in line)
        else:
            goal = max(moment, before + 1)
            wait(lambda run=run, goal=goal: len(logged(folder)) >= goal or run.poll() is not None)
        time.sleep(random.uniform(0, 0.03 if moment else 0.4))
        run.kill()
        run.communicate()
    cli("run", "study.toml", "--out", "out", cwd=folder, env=toy_env)
    assert_same(folder)
    done = Counter(work for work, _, _ in logged(folder))
    assert len(done) == 48 and done.total() <= 48 + 17
    assert not list((folder / "out").rglob("*.partial"))


def test_a_rival_run_and_ctrl_c_each_get_a_message(folder, toy_env):
    run = start(folder, toy_env, pause=1)
    wait(lambda: logged(folder))
    assert "Another run is using" in cli("run", "study.toml", "--out", "out", cwd=folder, env=toy_env, ok=False).stderr
    run.send_signal(signal.SIGINT)
    error = run.communicate()[1]
    assert run.returncode == 130 and "Interrupted" in error and "Traceback" not in error
    cli("run", "study.toml", "--out", "out", cwd=folder, env=toy_env)
    assert_same(folder)


@pytest.mark.parametrize("room", [2000, 30_000])
def test_a_full_disk_damages_nothing(folder, toy_env, room):
    before = {name: (folder / "whole" / name).read_bytes() for name in (*OUTPUTS, "report.html")}

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    more = ["run", "study.toml", "--out", "whole", "--set", "s.seeds=13"]
    env = toy_env | {"TOY_LOG": ""}
    assert "disk is full" in cli(*more, cwd=folder, env=env, ok=False, preexec_fn=limit).stderr
    assert all((folder / "whole" / name).read_bytes() == data for name, data in before.items())
    cli(*more, cwd=folder, env=env)


def test_workers_give_the_same_results_and_exit_with_their_parent(folder, toy_env):
    run = start(folder, toy_env, "--workers", "2", pause=0.3)
    wait(lambda: len({pid for _, _, pid in logged(folder)}) == 2)
    children = psutil.Process(run.pid).children()
    run.kill()

    def gone(child):
        with suppress(psutil.NoSuchProcess):
            return child.status() == psutil.STATUS_ZOMBIE
        return True

    wait(lambda: all(map(gone, children)))
    run.communicate()
    cli("run", "study.toml", "--out", "out", "--workers", "2", cwd=folder, env=toy_env)
    assert_same(folder)


def test_dask_gives_the_same_results_though_a_worker_is_killed(tmp_path, toy_env, tiny_sd, monkeypatch):
    from distributed import LocalCluster

    (tmp_path / "study.toml").write_text(
        STUDY.replace('use = "bright"', 'use = "bright"\nstimuli = "s"')
        + f"""observers = "o"
        [stimuli.drawn]
        use = "lerp-diffusion"
        model = "{tiny_sd}"
        prompts = ["a duck", "a rabbit"]
        guidance = 5
        seeds = 3
        steps = 2
        [observers.net]
        use = "finetuned"
        model = "{ROOT}/tests/tiny.py:convnet"
        size = 16
        stimuli = "s"
        training = "s"
        target = "alpha"
        positive = [0.75, 1]
        epochs = 1
        [fits.labels]
        use = "strength"
        observers = "people"
        threshold = 0.5
        [observers.people]
        use = "simulated"
        stimuli = "s"
        [probes.null]
        use = "permutation"
        labels = "labels"
        shuffles = 3
        """
    )
    cli("run", "study.toml", "--out", "whole", cwd=tmp_path, env=toy_env)
    (tmp_path / "work.log").write_text("")
    for name, value in (toy_env | {"TOY_PAUSE": "0.1"}).items():
        monkeypatch.setenv(name, value)
    monkeypatch.syspath_prepend(tmp_path / "site")
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        run = start(tmp_path, toy_env, "--scheduler", cluster.scheduler_address)
        wait(lambda: len(logged(tmp_path)) > 4 or run.poll() is not None)
        psutil.Process(int(logged(tmp_path)[-1][2])).kill()
        error = run.communicate()[1]
    assert run.returncode == 0, error
    assert str(run.pid) not in {pid for _, _, pid in logged(tmp_path)}
    assert_same(tmp_path, [*OUTPUTS, "observers/net.nc", "probes/null.nc"])
    ours, theirs = (
        jastrow.load(tmp_path / name / "stimuli/drawn.nc")["image"].astype(int) for name in ("out", "whole")
    )
    assert abs(ours - theirs).max() <= 2


def test_killed_training_ends_with_the_same_weights(tmp_path, toy_env):
    cli("stimuli", "greys", "--seeds", "20", "-o", "s.nc", cwd=tmp_path, env=toy_env)
    options = {"model": f"{ROOT}/tests/tiny.py:convnet", "target": "alpha", "criterion": 0.5, "epochs": 40, "size": 16}
    lines = [f"{key} = {value!r}" for key, value in options.items()]
    (tmp_path / "study.toml").write_text(
        "\n".join(["[observers.o]", "use='finetuned'", "stimuli='s.nc'", "training='s.nc'", *lines])
    )
    run = start(tmp_path, toy_env)
    wait(lambda: list((tmp_path / "out").rglob("*.safetensors")) or run.poll() is not None)
    run.kill()
    run.communicate()
    assert not (tmp_path / "out" / "training" / "o.nc").exists()
    resumed = jastrow.run(tmp_path / "study.toml", tmp_path / "out")["training.o"]
    stimuli = jastrow.load(tmp_path / "s.nc")
    assert resumed.equals(Finetuned(**options, training=stimuli).train(stimuli, "alpha"))
    assert resumed["score"].item() > 0.8
