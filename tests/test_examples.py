"""`prepare.py` gives the examples' trials from files in the layouts of the public repositories."""

import runpy

import pandas as pd

from helpers import DATA, ROOT, needs_data

pytestmark = needs_data
SOURCES = runpy.run_path(str(ROOT / "examples" / "prepare.py"))["SOURCES"]


def prepared(name, clone, file, rows, **writing):
    (clone / file).parent.mkdir(parents=True)
    rows.to_csv(clone / file, index=False, **writing)
    return SOURCES[name](clone)[0].reset_index(drop=True)


def expected(name):
    trials = pd.read_csv(DATA / name / "trials.csv")
    return trials.assign(image=trials["image"].str.removeprefix("images/"))


def test_the_cats_and_dogs(tmp_path):
    trials = expected("morph-catdog")
    raw = trials[["ID", "rando", "concept_dist", "answer", "RT"]].assign(condition="concept", type="Task")
    raw = pd.concat([raw, raw.assign(type="preTask", concept_dist=None), raw.assign(condition="joint")])
    found = prepared("morph-catdog", tmp_path, "Data_and_analysis/data_exp1_anonym.txt", raw, sep=" ", na_rep="NA")
    pd.testing.assert_frame_equal(found, trials[found.columns])


def test_the_faces(tmp_path):
    trials = expected("morph-faces")
    found = prepared("morph-faces", tmp_path, "data/behavioral_data.csv", trials.iloc[:, :5])
    pd.testing.assert_frame_equal(found, trials[found.columns])


def test_the_cue_conflicts(tmp_path):
    trials = expected("cue-conflict")
    raw = trials.rename(columns={"participant": "subj", "response": "object_response"})
    raw["imagename"] = "0001_s5n_s01_0_" + trials["shape"] + "_00_" + trials["image"]
    found = prepared("cue-conflict", tmp_path, "raw-data/style-transfer-512-nomask-experiment/x_subject-01.csv", raw)
    pd.testing.assert_frame_equal(found, trials[found.columns])
