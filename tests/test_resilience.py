"""Kills, full disks and rival runs."""

import resource
import signal
import time
from collections import Counter
from functools import partial

import numpy as np
import pytest

import jastrow
from helpers import ROOT, cli
from jastrow_observers import Finetuned
from running import OUTPUTS, assert_same, logged, start, wait

pytestmark = pytest.mark.slow
# Under a limit on file sizes, Python would leave truncated .pyc files.
NO_BYTECODE = {"PYTHONDONTWRITEBYTECODE": "1"}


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
    env = toy_env | {"TOY_LOG": ""} | NO_BYTECODE
    assert "disk is full" in cli(*more, cwd=folder, env=env, ok=False, preexec_fn=limit).stderr
    assert all((folder / "whole" / name).read_bytes() == data for name, data in before.items())
    cli(*more, cwd=folder, env=env)


def test_training_ends_with_the_same_weights_after_a_full_disk_and_a_kill(tmp_path, toy_env):
    cli("stimuli", "greys", "--seeds", "20", "-o", "s.nc", cwd=tmp_path, env=toy_env)
    options = {"model": f"{ROOT}/tests/tiny.py:convnet", "target": "alpha", "criterion": 0.5, "epochs": 40, "size": 16}
    lines = [f"{key} = {value!r}" for key, value in options.items()]
    (tmp_path / "study.toml").write_text(
        "\n".join(["[observers.o]", "use='finetuned'", "stimuli='s.nc'", "training='s.nc'", *lines])
    )
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2000, 2000))
    full = cli("run", "study.toml", "--out", "out", cwd=tmp_path, env=toy_env | NO_BYTECODE, ok=False, preexec_fn=limit)
    assert "disk is full" in full.stderr
    run = start(tmp_path, toy_env)
    wait(lambda: list((tmp_path / "out").rglob("*.safetensors")) or run.poll() is not None)
    run.kill()
    run.communicate()
    assert not (tmp_path / "out" / "training" / "o.nc").exists()
    resumed = jastrow.run(tmp_path / "study.toml", tmp_path / "out")["training.o"]
    stimuli = jastrow.load(tmp_path / "s.nc")
    assert resumed.equals(Finetuned(**options, training=stimuli).train(stimuli, "alpha"))
    assert resumed["score"].item() > 0.8
