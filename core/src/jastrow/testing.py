"""The conformance suite for components, as pytest cases.

    @jastrow.testing.parametrize(MyObserver(), stimuli=my_stimuli)
    def test_conforms(check):
        check()

Without `stimuli` or `responses` it uses `example_stimuli()` and `example_responses()`. A probe needs `observer`.
"""

import json
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from io import BytesIO
from typing import Any

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from jastrow.api import make
from jastrow.base.scratch import workdir
from jastrow.data import frames, schema
from jastrow.data.combining import combine
from jastrow.data.store import load, save
from jastrow.engine.drawing import design_of, render
from jastrow.engine.keys import digest
from jastrow.interfaces.blocks import Block, FigureBlock
from jastrow.interfaces.component import Component, Fitter, Observer, Probe, Stimulus
from jastrow.kit.figures import styled
from jastrow.kit.flags import shape_of

HEAVY = ("torch", "tensorflow", "jax", "xarray", "pandas", "scipy", "matplotlib", "statsmodels", "transformers")


def example_stimuli() -> xr.Dataset:
    """Twenty noisy 64 x 64 images that brighten with `alpha`, for four seeds. `label` marks the bright ones."""
    alpha, seed = np.tile(np.linspace(0, 1, 5), 4), np.arange(4).repeat(5)
    pixels = np.random.default_rng(0).uniform(0, 100, (20, 64, 64, 3)) + 150 * alpha[:, None, None, None]
    ids = [f"a{a:g}-s{s}" for a, s in zip(alpha, seed, strict=True)]
    factors = {"alpha": alpha, "seed": seed, "label": (alpha > 0.5).astype(int)}
    coords = {name: ("stimulus", values) for name, values in factors.items()} | {"stimulus": ids}
    return xr.Dataset({"image": (schema.IMAGE_DIMS, pixels.astype(np.uint8))}, coords)


def example_responses() -> xr.Dataset:
    """Four people's choices of `example_stimuli()`, five times each."""
    design = frames.factors(example_stimuli()).reset_index()
    frame = pd.concat([design.assign(observer=name) for name in "abcd" for _ in range(5)])
    chosen = np.random.default_rng(0).random(len(frame)) < 1 / (1 + np.exp(-6 * (frame["alpha"] - 0.5)))
    return frames.responses(frame.assign(response=chosen))


@dataclass
class Case:
    component: Component
    stimuli: xr.Dataset
    responses: xr.Dataset
    observer: Observer | None

    def run(self) -> xr.Dataset:
        if isinstance(self.component, Stimulus):
            return make(self.component)
        if isinstance(self.component, Observer):
            return self.component.observe(self.stimuli)
        if isinstance(self.component, Fitter):
            return self.component.fit(self.responses)
        assert isinstance(self.component, Probe), "A component derives from Stimulus, Observer, Fitter or Probe."
        assert self.observer is not None, "Give the `observer` to probe."
        return self.component.probe(self.observer, self.stimuli)


def _assert_alike(first: xr.Dataset, second: xr.Dataset, problem: str) -> None:
    """Equal but for order and rounding."""
    for ours, theirs in zip(frames.frames(first), frames.frames(second), strict=True):
        keys = [name for name in ours if not pd.api.types.is_float_dtype(ours[name])]
        keys += ["response"] if "response" in ours else []
        ours, theirs = (frame.sort_values(keys, kind="stable").reset_index(drop=True) for frame in (ours, theirs))
        try:
            pd.testing.assert_frame_equal(ours, theirs, check_dtype=False, check_like=True, rtol=1e-3, atol=1e-4)
        except AssertionError as error:
            raise AssertionError(f"{problem}\n{error}") from None


def check_result_is_valid(case: Case) -> None:
    """The result is a dataset of the right kind, which survives saving."""
    kind = {"stimulus": "stimuli", "observer": "responses"}.get(case.component.kind, "table")
    result = schema.check(case.run(), kind)
    if kind == "responses":
        combine(result, case.stimuli)
    if isinstance(case.component, Probe):
        assert "observer" in result.dims, "A probe's table needs the dimension `observer`."
    with workdir() as folder:
        save(result, folder / "result.nc")
        with load(folder / "result.nc") as saved:
            assert digest(saved) == digest(result), "The result changes when it is saved and loaded."


def check_same_answer_again(case: Case) -> None:
    """The same options, and so the same seed, give the same result."""
    assert digest(case.run()) == digest(case.run()), "Two runs differ. Take all randomness from a `seed` option."


def check_order_and_batch(case: Case) -> None:
    """A stimulus's result depends on neither its place nor its neighbours, and a fit not on the trials' order."""
    if isinstance(case.component, Stimulus):
        rows = design_of(case.component)[:6]
        alone = [render(case.component, rows[i : i + 1])[0] for i in reversed(range(len(rows)))][::-1]
        difference = abs(render(case.component, rows).astype(int) - alone).max()
        assert difference <= 2, f"Pixels change by {difference} with the batch or the order. Seed each row by itself."
        return
    random, whole = np.random.default_rng(0), case.run()
    order = random.permutation(case.stimuli.sizes["stimulus"])
    trials = random.permutation(case.responses.sizes["trial"])
    shuffled = replace(case, stimuli=case.stimuli.isel(stimulus=order), responses=case.responses.isel(trial=trials))
    _assert_alike(whole, shuffled.run(), "The result depends on the order of the input.")
    if isinstance(case.component, Observer) and case.component.needs_stimuli:
        part = replace(case, stimuli=case.stimuli.isel(stimulus=order[: len(order) // 2 + 1])).run()
        expected = whole.isel(trial=np.isin(whole["stimulus"], part["stimulus"]))
        _assert_alike(expected, part, "The answer to a stimulus depends on which others are shown.")


def check_inputs_are_unchanged(case: Case) -> None:
    """Neither the datasets given to it nor its own options are altered."""
    case = replace(case, stimuli=case.stimuli.copy(deep=True), responses=case.responses.copy(deep=True))
    given = [case.stimuli, case.responses, *(getattr(case.component, key) for key in case.component.input_kinds())]

    def state() -> list[Any]:
        return [case.component.options(), *((digest(each), dict(each.attrs)) for each in given if each is not None)]

    before = state()
    case.run()
    assert state() == before, "An input was changed in place. Work on a copy."


def check_options_round_trip(case: Case) -> None:
    """The options survive JSON, as provenance needs, and pickling, as workers do. Each has a description and a flag."""
    component, cls = case.component, type(case.component)
    inputs = {key: getattr(component, key) for key in cls.input_kinds()}
    rebuilt = cls(**json.loads(json.dumps(component.options())) | inputs)
    changed = [key for key in component.options() if getattr(rebuilt, key) != getattr(component, key)]
    assert not changed, f"These options change on the way through JSON: {changed}."
    assert pickle.loads(pickle.dumps(component)).options() == component.options()
    for key, field in cls.model_fields.items():
        assert field.description and shape_of(field), f"Describe the option {key!r} in a docstring below it."


def check_discovery_is_light(case: Case) -> None:
    """Importing its module, as `jastrow --help` does, imports nothing heavy."""
    module = type(case.component).__module__
    program = (
        f"import sys; sys.path[:] = {sys.path!r}; import {module}; print(*(m for m in {HEAVY} if m in sys.modules))"
    )
    heavy = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.strip()
    assert not heavy, f"Importing {module} imports {heavy}. Import those inside the methods."


def check_report(case: Case) -> None:
    """Its report is made of blocks that can be drawn, and its methods are text."""
    result = case.run()
    with styled([], []):
        for block in case.component.report(result):
            assert isinstance(block, Block), "A report yields TextBlock, TableBlock and FigureBlock only."
            if isinstance(block, FigureBlock):
                block.figure.savefig(BytesIO(), format="svg")
    assert isinstance(case.component.methods(result), str)


CHECKS = [
    check_result_is_valid,
    check_same_answer_again,
    check_order_and_batch,
    check_inputs_are_unchanged,
    check_options_round_trip,
    check_discovery_is_light,
    check_report,
]


def checks(
    component: Component,
    *,
    stimuli: xr.Dataset | None = None,
    responses: xr.Dataset | None = None,
    observer: Observer | None = None,
) -> dict[str, Callable[[], None]]:
    """Each check by name, ready to call."""
    stimuli = example_stimuli() if stimuli is None else stimuli
    case = Case(component, stimuli, example_responses() if responses is None else responses, observer)
    return {check.__name__.removeprefix("check_"): partial(check, case) for check in CHECKS}


def parametrize(*components: Component, **inputs: Any) -> pytest.MarkDecorator:
    """Make a test that takes `check` run once for each check of each component."""
    found = [(each, name, check) for each in components for name, check in checks(each, **inputs).items()]
    return pytest.mark.parametrize(
        "check", [pytest.param(check, id=f"{each.name}-{name}") for each, name, check in found]
    )
