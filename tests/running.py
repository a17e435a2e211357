"""Toy studies, and running one with the real command in the background."""

import signal
import subprocess
import time
from functools import partial

import xarray as xr

import jastrow
from helpers import JASTROW
from jastrow_fitters import Logistic
from toys import Bright, Greys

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
COSTLY = """
[stimuli.s]
use = "costly"
[observers.o]
use = "bright"
[fits.f]
use = "logistic"
x = "alpha"
"""


def study(**changes):
    steps = {"stimuli": {"s": Greys()}, "observers": {"o": Bright()}, "fits": {"f": Logistic(x="alpha")}}
    return steps | changes


OUTPUTS = ("stimuli/s.nc", "observers/o.nc", "fits/f.nc")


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
