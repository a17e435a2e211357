"""Responses say what they are, keep all that they hold, and carry their notices."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import jastrow
from helpers import cli, counts
from jastrow import JastrowError, Notice
from jastrow_fitters import Groups, Logistic
from jastrow_observers import Human, Simulated
from toys import Greys


def rich(name, categories, **more):
    columns = {
        "observer": name,
        "human": False,
        "task": "category",
        "response": [0, 1],
        "sure": [0.5, 1],
        "set size": 4,
    }
    dataset = jastrow.responses(columns, measures=["sure"])
    dataset["sure"].attrs["units"] = more.pop("unit", "a.u.")
    p = xr.DataArray([[0.9, 0.1], [0.2, 0.8]], {"category": categories}, ("trial", "category"), attrs={"units": "1"})
    return dataset.assign(p_category=p, **more)


def test_every_variable_survives_combine_save_and_export(tmp_path):
    plain = jastrow.responses({"observer": "c", "human": True, "level": [1], "k": [1], "n": [3]})
    parts = [rich("a", ["dog", "cat"], prior=("bin", [1, 2])), plain, rich("b", ["cat", "ant"])]
    jastrow.save(jastrow.combine(parts), tmp_path / "r.nc")
    joined = jastrow.load(tmp_path / "r.nc")
    assert {"sure", "p_category", "prior"} <= set(joined.data_vars) and "set size" in joined.coords
    assert (joined["sure"].units, joined["p_category"].units) == ("a.u.", "1")
    np.testing.assert_array_equal(joined["p_category"].sel(category="cat"), [0.1, 0.8, *[np.nan] * 3, 0.9, 0.2])
    chosen = joined["response"][joined["task"] == "category"].astype(int)
    assert list(joined["category"].values[chosen]) == ["dog", "cat", "cat", "ant"]
    cli("export", "r.nc", "-o", "r.csv", cwd=tmp_path)
    tables = [pd.read_csv(path) for path in sorted(tmp_path.glob("r.*csv"), reverse=True)]
    long = tables[0].merge(next(table for table in tables if "p_category" in table), on="trial")
    assert long.query("observer == 'b' and category == 'ant'")["p_category"].tolist() == [0.1, 0.8]
    assert any("prior" in table for table in tables)
    with pytest.raises(JastrowError, match="'sure' is given in % and in a"):
        jastrow.combine([rich("a", ["x", "y"]), rich("b", ["x", "y"], unit="%")])


def test_a_source_that_does_not_say_who_it_is_stays_out_of_another_group(tmp_path):
    people = Simulated(people=8, label="people", repeats=3).observe()
    network = jastrow.responses({"observer": "net", "alpha": [0.3, 0.4, 0.5, 0.6, 0.7], "k": [0, 0, 1, 3, 8], "n": 10})
    jastrow.save(jastrow.combine(network), tmp_path / "n.nc")
    by_hand = xr.Dataset({"response": ("trial", [0, 1])}, {"observer": "net"})
    for unstated in (network, jastrow.load(tmp_path / "n.nc"), by_hand):
        with pytest.warns(Notice, match="kept out of other sources' groups, as 'net'"):
            joined = jastrow.trials(jastrow.combine([people, unstated]))
        assert joined.groupby("group")["observer"].nunique().to_dict() == {"net": 1, "people": 8}
        assert joined["human"].sum() == people.sizes["trial"]
    assert set(jastrow.combine([counts([[1] * 5] * 3), network])["group"].values) == {"people", "net"}
    asked = jastrow.responses(jastrow.trials(network).assign(human=True))
    assert set(jastrow.combine([people, asked])["group"].values) == {"people"}


def read(folder, name, answers, **options):
    pd.DataFrame({"level": [1, 2, 3], "response": answers.split()}).to_csv(folder / f"{name}.csv", index=False)
    return Human(files=folder / f"{name}.csv", factor="level", **options).observe()


def test_words_that_are_coded_the_other_way_round_are_aligned(tmp_path):
    ann, bob = (
        read(tmp_path, "ann", "dog Cat cat", positive="cat"),
        read(tmp_path, "bob", "dog dog cat", positive="dog"),
    )
    with pytest.warns(Notice, match="now count 'cat' as 1 and 'dog' as 0"):
        joined = jastrow.combine([ann, bob])
    assert list(joined["answer"].values) == "dog cat cat dog dog cat".split()
    assert list(joined["response"].values) == [0, 1, 1, 0, 0, 1] and set(joined["task"].values) == {"choice"}


@pytest.mark.parametrize(
    ("first", "second", "options"),
    [
        ("f j j", "j f f", {"positive": "f"}),
        ("KeyF KeyJ KeyJ", "KeyJ KeyF KeyF", {"positive": "KeyF"}),
        ("nein ja ja", "ja nein nein", {"positive": "nein"}),
        ("left right right", "right left left", {"positive": "left"}),
        ("dog cat cat", "cat dog dog", {"positive": "cat", "swap": "participant=bob"}),
        ("dog cat cat", "cat wolf wolf", {"positive": "wolf"}),
    ],
)
def test_keys_swaps_and_other_questions_keep_their_coding(tmp_path, first, second, options):
    joined = jastrow.combine(
        [read(tmp_path, "ann", first, positive=first.split()[1]), read(tmp_path, "bob", second, **options)]
    )
    assert list(joined["response"].values) == [0, 1, 1] * 2 and not jastrow.notices(joined)


def test_only_what_has_those_words_is_turned_round():
    def said(name, words, codes, **more):
        return jastrow.responses({"observer": name, "human": True, "answer": words.split(), "response": codes, **more})

    wordless = jastrow.responses({"observer": "c", "human": True, "response": [0, 0, 1]})
    inner = jastrow.combine([said("b", "duck rabbit", [1, 0]), wordless])
    assert list(jastrow.combine([said("a", "duck rabbit", [0, 1]), inner])["response"]) == [0, 1, 0, 1, 0, 0, 1]
    few = [said("a", "duck", [0]), said("b", "rabbit", [0]), said("c", "duck rabbit", [1, 0])]
    assert list(jastrow.combine(few)["response"]) == [1, 0, 1, 0]
    a_factor = [said(name, "parallel", [code]).set_coords("answer") for name, code in (("a", 0), ("b", 1))]
    assert list(jastrow.combine(a_factor)["response"]) == [0, 1]


def test_a_fit_runs_again_once_a_source_says_who_it_is(tmp_path):
    study = {"observers": {"p": Simulated(people=2, label="people")}}
    study["fits"] = {"c": {"use": "logistic", "x": "alpha", "observers": ["p", str(tmp_path / "b.nc")]}}
    for stated, group in (({}, "b"), ({"human": True}, "people")):
        columns = {"observer": "b", "alpha": [0.3, 0.7], "response": [0, 1]}
        jastrow.save(jastrow.responses(columns | stated), tmp_path / "b.nc")
        assert jastrow.run(study, tmp_path / "out")["c"]["group"].sel(observer="b") == group


def test_an_adjustment_of_only_0_and_1_is_no_choice(tmp_path):
    with pytest.raises(JastrowError, match="task of ann is adjustment"):
        Logistic(x="level").fit(read(tmp_path, "ann", "0 1 1", task="adjustment"))


def test_a_users_own_factor_may_be_called_task(tmp_path):
    rows = [(task, alpha, int(alpha > 0.5)) for task in ("age", "sex") for alpha in (0.3, 0.7)]
    pd.DataFrame(rows, columns=["task", "alpha", "response"]).to_csv(file := tmp_path / "ann.csv", index=False)
    joined = jastrow.combine([Human(files=file, factor=["task", "alpha"]).observe(), Simulated(people=1).observe()])
    fits = Logistic(x="alpha", by="task").fit(joined)
    assert list(fits["task"].values) == ["age", "sex"] and fits["n"].values.tolist() == [[2, 2], [50, 50]]
    stimuli = jastrow.make(Greys()).assign_coords(task=("stimulus", ["a", "b"] * 5))
    assert set(Simulated(people=1).observe(stimuli)["task"].values) == {"a", "b"}


def test_a_notice_is_warned_of_stored_printed_and_reported(tmp_path):
    trials = jastrow.trials(Simulated(people=5, repeats=3).observe())
    trials["response"] = trials["response"].mask(trials["observer"] == "simulated-002", 1 - trials["response"])
    jastrow.save(responses := jastrow.responses(trials), tmp_path / "r.nc")
    text = "The curves of simulated-002 run against their group"
    with pytest.warns(Notice, match=text):
        assert text in jastrow.notices(Groups(x="alpha").fit(responses))[0]
    done = cli("fit", "groups", "r.nc", "--x", "alpha", "-o", "g.nc", cwd=tmp_path)
    assert done.stderr.count(text) == 1 and text in jastrow.notices(jastrow.load(tmp_path / "g.nc"))[0]
    study = {"fits": {"c": {"use": "logistic", "x": "alpha", "observers": str(tmp_path / "r.nc")}}}
    for _ in ("run", "cached"):
        with pytest.warns(Notice, match=text) as warned:
            results = jastrow.run(study, tmp_path / "out")
        assert len(warned) == 1 and text.replace("simulated-", "person-") in results.report.read_text()
    assert text in jastrow.open_results(tmp_path / "out").notices["fits.c"][0]
