import html
import re
from pathlib import Path

import pytest

import jastrow
from helpers import cli
from jastrow import JastrowError
from jastrow_observers import Classifier, Simulated
from running import COSTLY, study
from toys import Bright, Greys


@pytest.mark.slow
def test_one_failing_model_leaves_the_others(tmp_path, toy_env):
    (tmp_path / "study.toml").write_text(COSTLY)
    error = cli("run", "study.toml", "--set", "o.threshold=[-1, 120]", cwd=tmp_path, env=toy_env, ok=False).stderr
    assert "-1.0: Unexpected RuntimeError: a fault in this model" in error
    assert list(jastrow.load(tmp_path / "results/study/fits/f.nc")["observer"]) == ["over 120"]
    assert "a fault in this model" in (tmp_path / "results/study/report.html").read_text()


def test_an_optional_step_waits_for_its_files(tmp_path):
    people = {"use": "human", "optional": True, "files": tmp_path / "*.csv", "stimulus": "id"}
    steps = study(observers={"o": Bright(), "people": people})
    assert "files are not there yet" in jastrow.run(steps, tmp_path).report.read_text()
    (tmp_path / "ann.csv").write_text("id,response\na0-s0,0\na4-s0,1\n")
    results = jastrow.run(steps, tmp_path)
    assert results.ran == ["observers.people", "fits.f"] and "ann" in results["f"]["observer"]


def test_a_struck_seed_is_marked_for_everyone(tmp_path, work):
    steps = study(observers={"o": Bright(), "people": Simulated(people=1)})
    jastrow.run(steps, tmp_path)
    work()
    results = jastrow.run(steps | {"strike": {"seed": [1]}}, tmp_path)
    assert list(results["f"]["n"]) == [5, 5] and work() == []
    assert set(results["o"]["excluded"].values) == {"", "struck: seed = 1"}
    with pytest.raises(JastrowError, match="sede = 1, which no stimulus"):
        jastrow.run(steps | {"strike": {"sede": [1]}}, tmp_path)


def test_inputs_are_named_only_where_there_is_a_choice(tmp_path):
    with pytest.raises(JastrowError, match=r'\[observers.o\] Say which step it takes with `stimuli = "NAME"`: a, b'):
        jastrow.run(study(stimuli={"a": Greys(), "b": Greys()}), tmp_path)
    assert not list(tmp_path.iterdir())


def test_the_report_is_self_contained_and_labels_stay_text(tmp_path):
    label = "<script>alert(1)</script> $x_$"
    steps = study(observers={"../O": Simulated(people=2, label=label), "../o": Bright()}, title=label, lead="f")
    page = jastrow.run(steps, tmp_path / "out").report.read_text()
    assert "<script" not in page and html.escape(label) in page
    assert {source[:5] for source in re.findall(r'src="([^"]*)"', page)} == {"data:"}
    assert page.index('id="fits-f"') < page.index('id="stimuli-s"') < page.index('id="methods"')
    links = [link for link in re.findall(r'href="([^"#]+)"', page)]
    assert {Path(link).suffix for link in links} == {".svg", ".pdf", ".csv"}
    assert all((tmp_path / "out" / link).is_file() for link in links)
    assert len(list((tmp_path / "out" / "observers").iterdir())) == 2 and len(list(tmp_path.iterdir())) == 1


def test_provenance_has_options_versions_and_input_hashes(tmp_path):
    made = jastrow.provenance(jastrow.run(study(), tmp_path)["f"])
    assert made["options"]["x"] == "alpha" and made["versions"]["jastrow-fitters"] and made["inputs"]["responses"]


def test_two_sets_may_share_ids(tmp_path):
    sets = {"a": Greys(), "b": Greys(side=8)}
    steps = study(stimuli=sets, observers={"o": {"use": Bright(), "stimuli": ["a", "b"]}})
    assert jastrow.run(steps, tmp_path, changes={"f.by": "set"})["f"]["n"].values.tolist() == [[10, 10]]


@pytest.mark.torch
def test_a_model_that_exits_is_a_failure_like_any_other(tmp_path):
    (tmp_path / "nets.py").write_text("from tiny import convnet\ndef bad(): raise SystemExit(0)")
    network = Classifier(model=[f"{tmp_path}/nets.py:convnet", f"{tmp_path}/nets.py:bad"], size=16)
    with pytest.raises(JastrowError, match="Its code ended the program"):
        jastrow.run(study(observers={"o": network}), tmp_path)
    assert list(jastrow.load(tmp_path / "fits" / "f.nc")["observer"]) == ["convnet"]


@pytest.mark.torch
def test_a_probes_limit_is_checked_before_any_work(tmp_path):
    steps = study(
        stimuli={"s": Greys(seeds=601)}, observers={"o": Classifier(model="pixels")}, probes={"p": {"use": "rdm"}}
    )
    with pytest.raises(JastrowError, match="at most 3,000 stimuli, and s has 3,005"):
        jastrow.run(steps, tmp_path)
    assert not list(tmp_path.iterdir())
