"""Long work says early which device it uses and about how long it will take. The clock is a pretended one."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import jastrow
from helpers import ROOT
from jastrow import kit
from jastrow.base import estimates
from jastrow.engine import workers
from jastrow.engine.workers.common import do
from toys import Greys

ON_THE_CPU = "on the CPU, with no GPU in use."


@pytest.fixture
def lines(caplog):
    caplog.set_level("INFO", "jastrow")
    return lambda: [message for message in caplog.messages if " to go" in message]


@pytest.fixture
def pace(monkeypatch):
    """Makes each piece of work seem to take that many seconds."""
    return lambda seconds: monkeypatch.setattr(estimates, "clock", itertools.count(0, seconds).__next__)


class Slow(Greys):
    """Each batch seems to take ten steps of a minute, in whichever process draws it."""

    name = "slow"

    def render(self, rows):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(estimates, "clock", itertools.count(0, 60).__next__)
            list(kit.progress(range(10), "steps", device="cpu"))
        return super().render(rows)


@pytest.mark.parametrize(
    ("seconds", "count", "device", "expected"),
    [
        (5, 12, "cpu", [f"work: about 50 seconds to go, {ON_THE_CPU}"]),
        (0.5, 1205, "mps", ["work: about 10 minutes to go, on mps."]),
        (3600, 28, "cuda:1", ["work: about 26 hours to go, on cuda:1."]),
        (3600, 98, "cuda:1", ["work: about 4 days to go, on cuda:1."]),
        (1, 30, "cpu", []),
        (3600, 28, None, []),
        (3600, 0, "cpu", []),
    ],
)
def test_only_long_work_on_a_device_gets_a_line(lines, pace, seconds, count, device, expected):
    pace(seconds)
    assert list(kit.progress(range(count), "work", device=device)) == list(range(count))
    assert lines() == expected


def test_warming_up_is_not_taken_for_the_pace(lines, monkeypatch):
    now = 0
    monkeypatch.setattr(estimates, "clock", lambda: now)
    for item in kit.progress(range(20), "work", device="cuda"):
        now += 1 if item else 100
    assert lines() == []


def test_map_batches_counts_only_the_batches_that_are_left(lines, pace, tmp_path):
    from jastrow.base.scratch import task_folder

    stimuli, token = jastrow.make(Greys(seeds=4)), task_folder.set(tmp_path)
    pace(60)
    try:
        jastrow.map_batches(stimuli.isel(stimulus=slice(8)), lambda images: {"n": np.zeros(1)}, "look", size=1)
        jastrow.map_batches(stimuli, lambda images: {"n": np.zeros(1)}, "look", size=1, device="mps")
    finally:
        task_folder.reset(token)
    assert lines() == ["look: about 10 minutes to go, on mps."]


def test_one_line_covers_all_the_images_that_are_not_yet_drawn(lines, tmp_path):
    jastrow.make(Slow(seeds=3))
    for seeds in (4, 6):
        jastrow.run({"stimuli": {"s": Slow(seeds=seeds)}}, tmp_path)
    assert lines() == [
        f"slow, 15 images: about 28 minutes to go, {ON_THE_CPU}",
        f"stimuli.s, 20 images: about 38 minutes to go, {ON_THE_CPU}",
        f"stimuli.s, 10 images: about 18 minutes to go, {ON_THE_CPU}",
    ]


@pytest.mark.slow
def test_workers_give_one_line_and_share_the_time(lines, tmp_path):
    jastrow.run({"stimuli": {"s": Slow(seeds=6)}}, tmp_path, workers=2)
    assert lines() == [f"stimuli.s, 30 images: about 28 minutes to go with 2 workers, {ON_THE_CPU}"]
    assert not list(tmp_path.rglob("*.forecast"))


def test_a_workers_line_comes_while_it_still_works(pace, tmp_path, monkeypatch):
    from jastrow.engine.tasks import Task

    said = threading.Event()

    class Waiting(Task):
        def work(self):
            list(kit.progress(range(10), "steps", device="cpu"))
            assert said.wait(30)

    class Pool(ThreadPoolExecutor):
        def size(self):
            return 1

        def submit(self, task):
            return super().submit(do, task, {})

        def collect(self, future, task):
            return future.result()

    pace(60)
    monkeypatch.setattr(workers, "PATIENCE", 0.01)
    monkeypatch.setattr(estimates.log, "info", lambda *words: said.set())
    task = Waiting(component=None, recipe={}, code="", out=tmp_path / "result.nc")
    with Pool() as pool:
        assert list(workers._spread(pool, [task], "step")) == [(task, "")]


@pytest.mark.torch
def test_diffusion_speaks_for_all_images_after_two_steps(lines, pace, tiny_sd, monkeypatch):
    from diffusers import UNet2DConditionModel

    from jastrow_stimuli import LerpDiffusion

    forward, passes = UNet2DConditionModel.forward, itertools.count()

    def two_steps(*arguments, **named):
        if next(passes) == 2:
            raise KeyboardInterrupt
        return forward(*arguments, **named)

    pace(40)
    monkeypatch.setattr(UNet2DConditionModel, "forward", two_steps)
    with pytest.raises(KeyboardInterrupt):
        jastrow.make(LerpDiffusion(model=tiny_sd, prompts=("a", "b"), device="cpu"))
    # 37.5 batches of 61 steps.
    assert lines() == [f"lerp-diffusion, 300 images: about 25 hours to go, {ON_THE_CPU}"]


def finetune(out, epochs):
    learner = {"use": "finetuned", "model": f"{ROOT}/tests/tiny.py:convnet", "size": 16, "device": "cpu"}
    learner |= {"training": "s", "target": "seed", "epochs": epochs, "train_batch": 100}
    jastrow.run({"stimuli": {"s": Greys()}, "observers": {"net": learner}}, out)


@pytest.mark.torch
def test_fine_tuning_speaks_once_for_all_its_epochs(lines, pace, tmp_path):
    pace(60)
    finetune(tmp_path, epochs=7)
    (line,) = [line for line in lines() if "training" in line]
    assert line.endswith(f"training: about 5 minutes to go, {ON_THE_CPU}")


@pytest.mark.torch
@pytest.mark.parametrize("is_like_mps", [False, True])
def test_batch_norm_is_not_trained_in_channels_last_on_mps(tmp_path, monkeypatch, is_like_mps):
    from torch.nn import BatchNorm2d

    forward, plain = BatchNorm2d.forward, set()

    def watched(self, x):
        if self.training:
            plain.add(x.is_contiguous())
        return forward(self, x)

    if is_like_mps:
        monkeypatch.setattr("jastrow_observers.runtime.backbone.NO_CHANNELS_LAST", ("cpu",))
    monkeypatch.setattr(BatchNorm2d, "forward", watched)
    finetune(tmp_path, epochs=1)
    assert plain == {is_like_mps}
