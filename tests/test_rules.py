"""Filters, recoding, and the rules that exclude people."""

import numpy as np
import pandas as pd
import pytest

import jastrow
from helpers import ROOT
from jastrow import JastrowError, kit
from jastrow.testing import example_stimuli
from jastrow_observers import Human

BLOCKS = ["practice", "-2", "1", "2,5", "4", "10", ""]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["1-4"], ["1", "2,5", "4"]),
        (["-2..1", 10], ["-2", "1", "10"]),
        ([">=4"], ["4", "10"]),
        ([">1", "<10"], ["2,5", "4"]),
        (["<1", ">4"], ["-2", "10"]),
        (["!Practice", "!-2-4"], ["10", ""]),
        (["1-10", "!4"], ["1", "2,5", "10"]),
    ],
)
def test_ranges_and_exclusions(values, expected):
    frame = pd.DataFrame({"block": BLOCKS})
    assert list(frame["block"][kit.select(frame, {"block": values})]) == expected


def test_a_value_that_occurs_keeps_its_meaning():
    frame = pd.DataFrame({"age": ["1-4", "2", "!2", ">1"], "x": [0.1 + 0.2, 0.4, np.nan, 1]})
    for place, value in enumerate(frame["age"]):
        assert list(np.flatnonzero(kit.select(frame, {"age": [value]}))) == [place]
    assert list(kit.select(frame, {"age": ["!1-4"]})) == [False, True, True, True]
    assert list(kit.select(frame, {"x": ["0-0.3"]})) == [True, False, False, False]


@pytest.mark.parametrize("value", ["!practise", "4-1", "20-30", "!>10"])
def test_a_filter_that_fits_nothing_is_refused(value):
    with pytest.raises(JastrowError, match="no row with block"):
        kit.select(pd.DataFrame({"block": BLOCKS}), {"block": [value]})


@pytest.fixture
def reader(tmp_path):
    """Each person has two blocks of levels 1 to 3. Cy errs at half of the ends, and Di was too fast in block 2."""
    answers = {"ann": "001011", "bob": "011001", "cy": "101000", "di": "001001", "ed": "001001"}
    rows = [
        (name, int(name < "c"), 1 + i // 3, 1 + i % 3, answer, 0.1 if (name, i // 3) == ("di", 1) else 0.5)
        for name, own in answers.items()
        for i, answer in enumerate(own)
    ]
    pd.DataFrame(rows, columns="id arm block level response rt".split()).to_csv(tmp_path / "t.csv", index=False)
    return Human(files=tmp_path / "t.csv", participant="id", group="arm", factor=["block", "level"], rt="rt")


def test_recoding(reader):
    as_table = {"group": {"control": 0, "patient": 1}, "level": {"low": "1-2"}, "block": {"0.5": 1}}
    as_flags = ["group.control=0", "group.patient=1", "level.low=1", "level.low=2", "block.0.5=1"]
    for recode in (as_table, as_flags):
        trials = jastrow.trials(reader.replace(recode=recode).observe())
        assert trials.groupby("group")["observer"].nunique().to_dict() == {"control": 3, "patient": 2}
        assert list(trials["level"][:3]) == ["low", "low", "3"] and set(trials["block"]) == {0.5, 2}
    for recode, message in ((["level.a=1-2", "level.b=2-3"], "both 'a' and 'b'"), ("group.0=control", "NEW = OLD")):
        with pytest.raises(JastrowError, match=message):
            reader.replace(recode=recode).observe()


def test_comparisons_on_the_command_line(reader):
    trials = jastrow.trials(reader.replace(where=["id!=ann", "level>=2", "block<2"]).observe())
    assert len(trials) == 8 and "ann" not in set(trials["observer"])


def test_each_rule_is_counted_in_its_turn(reader):
    reader = reader.replace(exclude="ed", rt_min=0.2, min_trials=4, ends="level", max_end_errors=0.25)
    assert reader.methods(reader.observe()) == (
        "We read 30 trials of 5 people (2 in group 1, 3 in group 0), of which 0 had no answer. "
        "We excluded, in this order: "
        "1 person with 6 trials (by name); 3 trials (faster than 0.2 s); "
        "1 person with 3 trials (fewer than 4 usable trials); 1 person with 6 trials (over 25% errors at the ends). "
        "An error at the ends was a 1 at level = 1, or a 0 at level = 3. "
        "That left 12 trials of 2 people (2 in group 1, 0 in group 0)."
    )


@pytest.mark.parametrize("coding", [{}, {"positive": 0, "negative": 1}])
def test_errors_at_the_ends_follow_the_direction_of_the_curve(reader, coding):
    for most, expected in ((0.49, {"cy"}), (0.5, set())):
        trials = jastrow.trials(reader.replace(ends="level", max_end_errors=most, **coding).observe())
        assert set(trials["observer"][trials["excluded"] != ""]) == expected


def test_the_rules_take_counts_and_the_stimulis_factors(tmp_path):
    rows = ["a,a0-s0,0,10", "a,a1-s0,9,10", "b,a0-s0,4,10", "b,a1-s0,7,10", "c,a1-s0,3,3"]
    (tmp_path / "t.csv").write_text("\n".join(["id,image,k,n", *rows]))
    options = {"participant": "id", "stimulus": "image", "k": "k", "n": "n", "min_trials": 4}
    reader = Human(files=tmp_path / "t.csv", ends="alpha", max_end_errors=0.2, **options)
    reasons = jastrow.trials(reader.observe(example_stimuli())).groupby("observer")["excluded"].first()
    assert list(reasons) == ["", "over 20% errors at the ends", "fewer than 4 usable trials"]


def test_the_rules_reach_browser_trials():
    reader = Human(files=ROOT / "tests/format-1/trials.sqlite", recode="group.all=people", keep_unfinished=True)
    trials = jastrow.trials(reader.replace(min_trials=10_000).observe())
    assert set(trials["group"]) == {"all"} and (trials["excluded"] != "").all()


def test_what_a_browser_task_adds(monkeypatch):
    frame = pd.DataFrame({"observer": list("aaabb"), "group": "people", "response": 1.0, "confidence": 3})
    frame["excluded"] = ["practice", "", "", "unfinished session", "unfinished session"]
    frame.attrs = {"procedure": ["Each picture was shown once."], "measures": ["confidence"]}
    monkeypatch.setattr("jastrow_observers.people.collected.read", lambda *_: frame)
    reader = Human(files=ROOT / "tests/format-1/trials.sqlite")
    responses = reader.observe()
    text = reader.methods(responses)
    assert "confidence" in responses.data_vars and "Each picture was shown once." in text
    assert "1 person with 2 trials (unfinished session); 1 trial (practice). That left 2 trials of 1 person." in text
