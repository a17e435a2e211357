"""Reading what the browser tasks stored, with no browser."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from pydantic import ValidationError

import jastrow
from helpers import ROOT
from jastrow import JastrowError
from jastrow_observers import Experiment, Human
from jastrow_observers.experiment import building, database, status
from jastrow_observers.people import collected
from toys import Greys

STIMULI = jastrow.make(Greys(seeds=1))
IMAGES = database.catalogue(STIMULI)
END = {"kind": "end"}


@pytest.fixture(autouse=True)
def without_npm(monkeypatch):
    monkeypatch.setattr(building, "_install_jspsych", lambda *_: None)


def trials(*responses, **more):
    return [
        {"kind": "trial", "image": image, "response": r} | more for image, r in zip(IMAGES, responses, strict=False)
    ]


def lines(name, records):
    return [{"jastrow": 1, "participant": name, "step": step} | record for step, record in enumerate(records)]


def collect(folder, sessions, old=False, **options):
    """A database as the server writes it. An old one does not hold its design."""
    Experiment(stimuli=STIMULI, **options).build(folder)
    with closing(sqlite3.connect(folder / database.FILE)) as connection, connection:
        rows = [
            (f"{folder.name} {name}", line["step"], line["kind"], json.dumps(line))
            for name, records in sessions.items()
            for line in lines(name, records)
        ]
        connection.executemany("INSERT INTO records (session, step, kind, record) VALUES (?, ?, ?, ?)", rows)
        if old:
            connection.execute("DROP TABLE design")
    return folder / database.FILE


def read(*paths, stimuli=None, **options):
    return collected.read(Human(files=paths, **options), list(paths), stimuli)


def by_person(frame, column):
    return frame.groupby("observer")[column].first().to_dict()


def test_only_finished_sessions_count(tmp_path):
    sessions = {"left": trials(1, 1), "stayed": [*trials(0, 0, 1, 1, 1), END], "closed": trials(0, 0, 1, 1, 1)}
    path = collect(tmp_path / "e", sessions, choices=("a", "b"))
    assert by_person(read(path), "excluded") == {"left": "unfinished session", "stayed": "", "closed": ""}
    assert set(read(path, keep_unfinished=True)["excluded"]) == {""}
    shown = " ".join(status.describe(tmp_path / "e").split())
    assert "left unfinished 2 of 5" in shown and shown.endswith("3 begun, 2 finished.")


@pytest.mark.parametrize("old", [False, True])
def test_experiments_are_aligned_by_their_words(tmp_path, old):
    one = collect(tmp_path / "one", {"ann": [*trials(1, None), END]}, choices=("Dog", "cat"))
    two = collect(tmp_path / "two", {"bob": [*trials(0, 1), END]}, old, choices=("cat", "dog"))
    both = read(one, two)
    assert list(both["answer"]) == ["cat", "", "cat", "dog"] and list(both["response"].fillna(9)) == [1, 9, 1, 0]
    assert "two/trials.sqlite were coded the other way round" in both.attrs["doubts"][0]
    assert list(read(two, positive="cat")["response"]) == [1, 0]
    other = collect(tmp_path / "other", {"cy": [*trials(0), END]}, choices=("dog", "fox"))
    with pytest.raises(JastrowError, match="different choices"):
        read(one, other)


def test_separate_steps_are_aligned_too(tmp_path):
    one = collect(tmp_path / "one", {"ann": [*trials(0, 1), END]}, choices=("dog", "cat"))
    two = collect(tmp_path / "two", {"bob": [*trials(0, 1), END]}, choices=("cat", "dog"))
    joined = jastrow.combine(Human(files=path).observe() for path in (one, two))
    assert list(joined["response"].values) == [0, 1, 1, 0]


def test_categories_are_aligned(tmp_path):
    one = collect(tmp_path / "one", {"ann": [*trials(0, 2), END]}, categories=["a", "b", "c"])
    two = collect(tmp_path / "two", {"bob": [*trials(0, 2), END]}, categories=["c", "a", "b"])
    both = Human(files=[one, two]).observe()
    assert list(both["category"].values[both["response"].values.astype(int)]) == list(both["answer"].values)
    assert list(both["answer"].values) == ["a", "c", "c", "b"] and set(both["task"].values) == {"category"}


def test_a_database_away_from_its_settings_says_so(tmp_path):
    collect(tmp_path / "e", {}, choices=("a", "b"))
    path = shutil.copy(ROOT / "tests" / "format-1" / "trials.sqlite", tmp_path / "e" / "older.sqlite")
    frame = read(path)
    assert list(frame["response"]) == [0, 1] and set(frame["excluded"]) == {""} and "answer" not in frame
    assert "words are not stored" in frame.attrs["doubts"][0]


def test_a_shrunken_picture_in_an_old_database_does_not_count(tmp_path):
    full, shrunken = trials(1, width_px=530.8), trials(1, 1, width_px=379)[1:]
    records = [{"kind": "calibration", "px_per_mm": 4}, *full, *shrunken, END]
    frame = read(collect(tmp_path / "e", {"ann": records}, old=True, choices=("a", "b"), degrees=13.28))
    assert list(frame["shown_degrees"]) == pytest.approx([13.28, 9.5], abs=0.01)
    assert list(frame["excluded"]) == ["", "wrong size"] and "shown_degrees" in frame.attrs["measures"]


def test_settings_with_none_of_the_later_options_are_read(tmp_path):
    path = collect(tmp_path / "e", {"ann": [*trials(1), END]}, old=True, choices=("a", "b"))
    place = tmp_path / "e" / "public" / "settings.json"
    later = {"design", "image_count", "categories", "scale", "ends", "prompt", "confidence", "nearest", "answers"}
    place.write_text(
        json.dumps({key: value for key, value in json.loads(place.read_text()).items() if key not in later})
    )
    assert list(read(path)["answer"]) == ["b"]


def test_answers_and_ids_get_the_checks_that_files_get(tmp_path):
    said = {"P01": "Female", "p01": "male", "P02": "female ", "P03": "female", "P04": ""}
    sessions = {name: [{"kind": "answers", "answers": {"sex": sex}}, *trials(1), END] for name, sex in said.items()}
    path = collect(tmp_path / "e", sessions, choices=("a", "b"), questions={"sex": "Sex?"})
    frame = read(path, group="sex")
    assert by_person(frame, "group") == {"P01": "female", "P02": "female", "P03": "female", "P04": "people"}
    assert list(frame["excluded"]) == ["", "another attempt under this id", "", "", "group not given"]
    assert "taken for one person" in frame.attrs["doubts"][0]
    assert read(path, case_sensitive=True)["observer"].nunique() == 5
    for options in ({"truth": "x"}, {"response": "x"}, {"rt": "x"}, {"task": "adjustment"}, {"factor": "alpha=sex"}):
        with pytest.raises(JastrowError, match=f"`{min(options)}`"):
            read(path, **options)


def test_an_export_that_lacks_a_run_or_is_damaged(tmp_path):
    collect(tmp_path / "e", {}, choices=("a", "b"))
    design = json.loads((tmp_path / "e" / "public" / "settings.json").read_text())["design"]
    path = tmp_path / "results.txt"

    def export(*records):
        path.write_text("\n".join(json.dumps(line | {"session": "s"}) for line in lines("ann", records)))
        return read(path, stimuli=STIMULI)

    assert set(export(*trials(1, 1), END | {"design": design})["excluded"]) == {"trials missing from the export"}
    with pytest.raises(JastrowError, match="does not offer"):
        export(*trials(2), END)
    with pytest.raises(JastrowError, match=r"Record 2 of results\.txt is damaged"):
        export(*trials(1), {"kind": "trial"})


def test_the_procedure_is_told_as_it_ran(tmp_path):
    options = {"task": "rating", "prompt": "How tilted?", "ends": ("level", "steep"), "duration": 100, "confidence": 4}
    frame = read(collect(tmp_path / "e", {"ann": [*trials(7, confidence=3), END]}, **options))
    text = " ".join(frame.attrs["procedure"])
    assert "a blank for 400 ms, the image for 100 ms" in text and 'from 1 ("level") to 7 ("steep")' in text
    assert frame[["task", "response", "confidence"]].to_numpy().tolist() == [["rating", 7, 3]]


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        ({"categories": [8, 3, 5]}, "835"),
        ({"categories": [3, 12, "many"]}, "abc"),
        ({"task": "rating", "prompt": "?", "scale": (1, 10)}, "1234567890"),
        ({"task": "rating", "prompt": "?", "scale": (-3, 3)}, ""),
    ],
)
def test_no_digit_gives_another_number(tmp_path, options, keys):
    collect(tmp_path / "e", {}, **options)
    assert json.loads((tmp_path / "e" / "public" / "settings.json").read_text())["keys"] == list(keys)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"choices": ("Cat", "cat")}, "two different"),
        ({"choices": ("a", "b"), "categories": ["c", "d", "e"]}, "`choices` does not go"),
        ({"choices": ("a", "b"), "keys": ["lefty", "j"]}, "no key is called"),
        ({"categories": ["a", "b", "c"], "keys": ["f", "j"]}, "3 different `keys`"),
        ({"task": "rating"}, "needs its question"),
        ({"task": "rating", "prompt": "?", "scale": (7, 1)}, "lowest first"),
        ({"task": "adjustment", "confidence": 4}, "`confidence` does not go"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises((JastrowError, ValidationError), match=message):
        Experiment(stimuli=STIMULI, **options)
