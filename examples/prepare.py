"""Puts a public repository's data into the form that an example reads: `images/` and `trials.csv`.

python examples/prepare.py NAME CLONE [--out FOLDER]
"""

import argparse
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

Prepared = tuple[pd.DataFrame, list[Path]]


def catdog(clone: Path) -> Prepared:
    """People said whether a picture was of another kind than a standard, which was the dog or the cat."""
    rows = pd.read_csv(clone / "Data_and_analysis/data_exp1_anonym.txt", sep=" ")
    rows = rows[(rows["condition"] == "concept") & (rows["type"] == "Task")]
    is_from_dog, distance = rows["rando"] < 2, rows["concept_dist"].astype(int)
    steps = np.where(is_from_dog, 1 + distance, 5 - distance)
    choices = np.where((rows["answer"] == 1) == is_from_dog, "cat", "dog")
    trials = rows[["ID", "RT"]].assign(choice=choices, image=[f"dog{step}.jpg" for step in steps])
    return trials, [clone / f"Experiments/images/dog{step}.jpg" for step in range(1, 6)]


def faces(clone: Path) -> Prepared:
    """From the table as MATLAB exports it."""
    rows = pd.read_csv(clone / "data/behavioral_data.csv")
    happy = rows["Stimulus"].map(dict(enumerate([0, 30, 40, 50, 60, 70, 100], 1)))
    identities = rows["FaceID"].map(dict(enumerate(["SF1", "SF3", "SM2", "SM3"], 1)))
    images = [f"{identity}-fe{100 - share}-ha{share}.png" for identity, share in zip(identities, happy, strict=True)]
    trials = rows[["Subj_idx", "Condition"]].assign(choice=rows["Response"].map({1: "fear", 2: "happy"}), image=images)
    return trials, sorted(clone.glob("data/images/S*.png"))


def cue_conflict(clone: Path) -> Prepared:
    files = sorted(clone.glob("raw-data/style-transfer-512-nomask-experiment/*_subject-*.csv"))
    rows = pd.concat(pd.read_csv(file) for file in files)
    images = rows["imagename"].str.rpartition("_")[2]
    trials = pd.DataFrame({"participant": rows["subj"], "response": rows["object_response"], "image": images})
    return trials, sorted(clone.glob("stimuli/style-transfer-preprocessed-512/*/*.png"))


SOURCES = {"morph-catdog": catdog, "morph-faces": faces, "cue-conflict": cue_conflict}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=SOURCES)
    parser.add_argument("clone", type=Path, help="a clone of the repository that examples/README.md names")
    parser.add_argument("--out", type=Path, help="by default where the example looks")
    arguments = parser.parse_args()
    out = arguments.out or Path(__file__).resolve().parents[2] / "shared" / "data" / arguments.name
    if out.exists():
        parser.error(f"{out} exists. Remove it, or give another --out.")
    trials, images = SOURCES[arguments.name](arguments.clone)
    (out / "images").mkdir(parents=True)
    for image in images:
        shutil.copy(image, out / "images")
    trials.to_csv(out / "trials.csv", index=False)
    print(f"{len(trials):,} trials and {len(images):,} images are in {out}.")
