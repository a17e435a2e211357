"""Other processes as workers: spawned, and on a real Dask scheduler."""

import subprocess
import sys
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import groupby

import psutil
import pytest

import jastrow
from helpers import ROOT, cli
from running import OUTPUTS, STUDY, assert_same, logged, start, wait

pytestmark = pytest.mark.slow


@pytest.fixture
def dask(tmp_path, toy_env, monkeypatch):
    """Starts a scheduler whose workers are processes that have the toy plugin."""
    from distributed import LocalCluster

    def cluster(workers=2, threads=1, **env):
        for name, value in (toy_env | env).items():
            monkeypatch.setenv(name, value)
        monkeypatch.syspath_prepend(tmp_path / "site")
        places = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": tmp_path / "dask"}
        return LocalCluster(n_workers=workers, threads_per_worker=threads, **places)

    return cluster


@pytest.fixture(params=["processes", "dask"])
def spread(request, dask):
    """Gives the flags for two workers of either kind."""

    @contextmanager
    def flags(**env):
        if request.param == "processes":
            yield ["--workers", "2"]
        else:
            with dask(**env) as cluster:
                yield ["--scheduler", cluster.scheduler_address]

    return flags


def repeats(folder):
    done = Counter(work for work, _, _ in logged(folder))
    return done.total() - len(done)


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


def test_dask_gives_the_same_results_though_a_worker_is_killed(tmp_path, toy_env, tiny_sd, dask):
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
    with dask(TOY_PAUSE="0.1") as cluster:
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


def test_a_killed_worker_costs_only_its_batch(folder, toy_env, spread):
    """It dies in its second task, when it holds the result of its first."""
    more = ["--set", "o.threshold=[90, 120, 150, 180]"]
    cli("run", "study.toml", "--out", "whole", *more, cwd=folder, env=toy_env | {"TOY_LOG": ""})

    def in_second_task():
        tasks = {(pid, work.split()[1]) for work, _, pid in logged(folder) if work.startswith("look")}
        return next((pid for pid, count in Counter(pid for pid, _ in tasks).items() if count > 1), None)

    with spread(TOY_PAUSE="0.1") as flags:
        run = start(folder, toy_env, *flags, *more, pause=0.1)
        wait(in_second_task)
        psutil.Process(int(in_second_task())).kill()
        error = run.communicate()[1]
    assert run.returncode == 0, error
    assert_same(folder)
    assert repeats(folder) <= 1


def test_a_model_that_kills_its_worker_leaves_the_others(folder, toy_env, spread):
    with spread() as flags:
        more = ["--out", "out", "--set", "o.threshold=[-9, 90, 120, 150]", *flags]
        error = cli("run", "study.toml", *more, cwd=folder, env=toy_env, ok=False).stderr
    assert "[observers.o] -9.0: Its worker process died" in error
    assert "worker process died" in (folder / "out" / "report.html").read_text()
    assert_same(folder)


def test_a_task_outlasts_many_time_limits(folder, toy_env, spread):
    """Each worker lives for two of the twelve batches."""
    with spread(TOY_LIFE="2") as flags:
        more = ["--out", "out", "--set", "o.threshold=120", *flags]
        cli("run", "study.toml", *more, cwd=folder, env=toy_env | {"TOY_LIFE": "2"})
    ours, theirs = (
        jastrow.load(folder / name / "fits/f.nc")["pse"].sel(observer="over 120") for name in ("out", "whole")
    )
    assert ours == theirs and repeats(folder) == 0 and len({pid for _, _, pid in logged(folder)}) >= 6


def test_each_worker_gets_its_own_gpu(folder, toy_env, spread):
    env = {"CUDA_VISIBLE_DEVICES": "3,5", "TOY_TELL": "CUDA_VISIBLE_DEVICES"}
    with spread(TOY_PAUSE="0.1", **env) as flags:
        assert start(folder, toy_env | env, *flags, pause=0.1).wait() == 0
    pairs = {(work.split()[-1], pid) for work, _, pid in logged(folder)}
    assert sorted(gpu for gpu, _ in pairs) == ["3", "5"] and len({pid for _, pid in pairs}) == 2


def test_dask_workers_that_hold_old_code_are_refused(folder, toy_env, dask):
    with dask(workers=1) as cluster:
        more = ["run", "study.toml", "--out", "out", "--scheduler", cluster.scheduler_address]
        cli(*more, cwd=folder, env=toy_env)
        plugin = folder / "site" / "toyplugin.py"
        plugin.write_text(plugin.read_text().replace("200 * rows", "100 * rows"))
        assert "A worker has other code for toyplugin" in cli(*more, cwd=folder, env=toy_env, ok=False).stderr
    cli("run", "study.toml", "--out", "out", cwd=folder, env=toy_env)
    assert jastrow.load(folder / "out" / "stimuli" / "s.nc")["image"].max() < 150


def test_a_killed_runs_task_is_awaited_and_threads_take_turns(folder, toy_env, dask):
    with dask(threads=2, TOY_PAUSE="0.3") as cluster:
        run = start(folder, toy_env, "--scheduler", cluster.scheduler_address)
        wait(lambda: len(logged(folder)) > 12)
        run.kill()
        run.communicate()
        cli("run", "study.toml", "--out", "out", "--scheduler", cluster.scheduler_address, cwd=folder, env=toy_env)
    assert_same(folder)
    assert repeats(folder) <= 2
    for pid in {pid for _, _, pid in logged(folder)}:
        tasks = [work.split()[1] for work, _, by in logged(folder) if by == pid and work.startswith("look")]
        assert len(list(groupby(tasks))) == len(set(tasks))


def test_a_lost_scheduler_gets_a_message(folder, toy_env, dask):
    with dask(workers=1, TOY_PAUSE="0.2") as cluster:
        run = start(
            folder,
            toy_env | {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "1s"},
            "--scheduler",
            cluster.scheduler_address,
        )
        wait(lambda: len(logged(folder)) > 14)
    error = run.communicate()[1]
    assert run.returncode == 1 and "is gone. Start it and run again" in error and "Traceback" not in error
    cli("run", "study.toml", "--out", "out", cwd=folder, env=toy_env)
    assert_same(folder)


MODEL = """
import torch
from jastrow_observers import Classifier

class Net(torch.nn.Module):
    def forward(self, x):
        import gain
        return self.average(x) * gain.VALUE

    def average(self, x):
        return x.mean((1, 2, 3))

observer = Classifier(model=Net(), size=16)
"""
COMPONENT = """
class Guess(jastrow.Observer):
    def observe(self, stimuli):
        import gain
        return jastrow.responses({"observer": ["o"], "response": 1, "p": 0.5 - gain.VALUE / 4})

observer = Guess()
"""
MAIN = """
if __name__ == "__main__":
    steps = {"stimuli": {"s": toys.Greys()}, "observers": {"o": observer}}
    print(jastrow.run(steps, workers=2, scheduler=sys.argv[1])["o"]["p"].values[0])
"""


@pytest.mark.parametrize("classes", [MODEL, COMPONENT], ids=["model", "component"])
def test_a_scripts_classes_run_on_workers_unless_they_hold_an_old_helper(tmp_path, toy_env, dask, classes):
    def run(value, scheduler):
        (tmp_path / "site" / "gain.py").write_text(f"VALUE = {value}")
        command = [sys.executable, "site/script.py", scheduler]
        return subprocess.run(command, cwd=tmp_path, env=toy_env, capture_output=True, text=True)

    (tmp_path / "site" / "script.py").write_text("import sys, jastrow, toys" + classes + MAIN)
    with dask(workers=1) as cluster:
        first = float(run("1", cluster.scheduler_address).stdout)
        assert "any Dask workers" in run("-1", cluster.scheduler_address).stderr
    assert first < 0.4 and float(run("-1", "").stdout) == pytest.approx(1 - first)


def test_a_script_without_its_guard_is_told_so(folder, toy_env):
    (folder / "script.py").write_text("import jastrow\njastrow.run('study.toml', workers=2)")
    done = subprocess.run([sys.executable, "script.py"], cwd=folder, env=toy_env, capture_output=True, text=True)
    assert done.returncode == 1 and "call `jastrow.run` under `if __name__" in done.stderr
