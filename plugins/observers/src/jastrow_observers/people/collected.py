"""Reads what jastrow's own browser tasks stored: the server's database, or results exported from JATOS."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow import JastrowError
from jastrow_observers.experiment import database
from jastrow_observers.people.formats import json_values

if TYPE_CHECKING:
    from jastrow_observers.people.human import Human

Sessions = dict[str, dict[int, dict[str, Any]]]


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(40)


def is_ours(path: Path) -> bool:
    return _start(path).startswith(b"SQLite format") or b'{"jastrow":' in _start(path)


def require_trials(paths: list[Path]) -> None:
    if all(_start(path).startswith(b"SQLite") and not database.count(path, "trial") for path in paths):
        raise jastrow.NoFiles(f"{paths[0].name} holds no trials yet.")


def _gather(paths: list[Path], stimuli: xr.Dataset | None) -> tuple[Sessions, dict[str, dict[str, Any]]]:
    """Each session's records by step, so that one sent twice counts once; and what each image name stands for."""
    sessions: Sessions = {}
    images: dict[str, dict[str, Any]] = {}
    for path in paths:
        if _start(path).startswith(b"SQLite"):
            with database.connect(path) as connection:
                images |= {
                    name: json.loads(row) for name, row in connection.execute("SELECT image, factors FROM stimuli")
                }
                rows = connection.execute("SELECT session, record FROM records ORDER BY rowid").fetchall()
            records = [json.loads(record) | {"session": session} for session, record in rows]
        elif stimuli is None:
            raise JastrowError(
                f"{path.name} names its images only by code. Give the stimuli that the experiment was built from."
            )
        else:
            records, images = list(json_values(path, "utf-8-sig")), images or database.catalogue(stimuli)
        for record in records:
            if not isinstance(record, dict) or record.get("jastrow") != database.FORMAT:
                raise JastrowError(
                    f"{path.name} has a record from another program or a newer jastrow. Export only this study's "
                    "results."
                )
            sessions.setdefault(record["session"], {}).setdefault(record["step"], record)
    return sessions, images


def read(human: "Human", paths: list[Path], stimuli: xr.Dataset | None) -> pd.DataFrame:
    require_trials(paths)
    if unused := {"where", "swap", "positive", "negative", "pattern", "participant", "stimulus"} & {
        k for k, v in human if v
    }:
        raise JastrowError(f"jastrow's own trials need no `{min(unused)}`. Remove that option.")
    sessions, images = _gather(paths, stimuli)
    # Of several attempts under one id, the first that was finished counts, or else the longest.
    attempts = sorted(([s[step] for step in sorted(s)] for s in sessions.values()), key=_standing)
    rows, counted = [], set()
    for records in attempts:
        name = records[0]["participant"]
        catches = [record for record in records if record["kind"] == "catch"]
        failed = sum(record["response"] != record["expected"] for record in catches)
        reason = "another attempt under this id" if name in counted else ""
        reason = reason or ("failed catch trials" if catches and failed > catches[0]["allowed"] else "")
        counted.add(name)
        answers = {key: value for record in records for key, value in (record.get("answers") or {}).items()}
        person = {"observer": name, "group": human.label}
        for factor, question in (human.factor | ({"group": human.group} if human.group else {})).items():
            if answers and question not in answers:
                raise jastrow.unknown("question", question, answers)
            person[factor] = answers.get(question, "")
        for record in (record for record in records if record["kind"] in ("trial", "practice")):
            if record["image"] not in images:
                raise JastrowError(
                    f"{name} saw an image that is not among these stimuli. Give those the experiment was built from."
                )
            trial = (
                person
                | images[record["image"]]
                | {"excluded": reason or ("practice" if record["kind"] == "practice" else "")}
            )
            trial |= {key: np.nan if record.get(key) is None else record[key] / 1000 for key in ("rt", "shown")}
            if isinstance(record["response"], list):
                rows += [trial | {"bar": bar, "response": angle} for bar, angle in enumerate(record["response"])]
            else:
                rows.append(trial | {"response": record["response"]})
    if not rows:
        raise JastrowError("These results hold no trials yet.")
    frame = pd.DataFrame(rows).astype({"response": float})
    return frame.assign(**{name: jastrow.typed(frame[name], human.decimal) for name in human.factor})


def _standing(records: list[dict[str, Any]]) -> tuple[bool, int]:
    finished = any(record["kind"] == "end" for record in records)
    return not finished, 0 if finished else -len(records)
