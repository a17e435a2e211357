"""Reads what jastrow's own browser tasks stored: the server's database, or results exported from JATOS."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from jastrow import JastrowError, kit
from jastrow_observers.experiment import database
from jastrow_observers.people.formats import json_values
from jastrow_observers.people.options import Reading

FOR_OTHER_FILES = ("where", "swap", "positive", "negative", "pattern", "participant", "stimulus", "truth", "categories")
Sessions = dict[str, dict[int, dict[str, Any]]]


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(40)


def is_ours(path: Path) -> bool:
    return _start(path).startswith(b"SQLite format") or b'{"jastrow":' in _start(path)


def require_trials(paths: list[Path]) -> None:
    if all(_start(path).startswith(b"SQLite") and not database.count(path, "trial") for path in paths):
        raise kit.NoFiles(f"{paths[0].name} holds no trials yet.")


def factors_in(path: Path) -> list[str]:
    """Those that the trials have without their stimuli."""
    if not _start(path).startswith(b"SQLite"):
        return ["bar"]
    with database.connect(path) as connection:
        (row,) = connection.execute("SELECT factors FROM stimuli").fetchone()
    return ["bar", *json.loads(row)]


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


def read(options: Reading, paths: list[Path], stimuli: xr.Dataset | None) -> pd.DataFrame:
    require_trials(paths)
    if unused := [option for option in FOR_OTHER_FILES if getattr(options, option)]:
        raise JastrowError(f"jastrow's own trials need no `{unused[0]}`. Remove that option.")
    sessions, images = _gather(paths, stimuli)
    # Of several attempts under one id, the first that was finished counts, or else the longest.
    attempts = sorted(([s[step] for step in sorted(s)] for s in sessions.values()), key=_standing)
    rows, counted = [], set()
    for records in attempts:
        name = records[0]["participant"]
        reason = "another attempt under this id" if name in counted else _catch_verdict(records)
        counted.add(name)
        person = {"observer": name, "group": options.label} | _questionnaire(options, records)
        for record in records:
            if record["kind"] in ("trial", "practice"):
                rows += _trials(record, person, images, reason)
    if not rows:
        raise JastrowError("These results hold no trials yet.")
    frame = pd.DataFrame(rows).astype({"response": float})
    return frame.assign(**{name: kit.typed(frame[name], options.decimal) for name in options.factor})


def _catch_verdict(records: list[dict[str, Any]]) -> str:
    catches = [record for record in records if record["kind"] == "catch"]
    failed = sum(record["response"] != record["expected"] for record in catches)
    return "failed catch trials" if catches and failed > catches[0]["allowed"] else ""


def _questionnaire(options: Reading, records: list[dict[str, Any]]) -> dict[str, str]:
    """The factors, and the group, that a person's answers to the questions give."""
    answers = {key: value for record in records for key, value in (record.get("answers") or {}).items()}
    wanted = options.factor | ({"group": options.group} if options.group else {})
    if answers and (unasked := set(wanted.values()) - set(answers)):
        raise kit.unknown("question", min(unasked), answers)
    return {factor: answers.get(question, "") for factor, question in wanted.items()}


def _trials(
    record: dict[str, Any], person: dict[str, str], images: dict[str, Any], reason: str
) -> list[dict[str, Any]]:
    """One row for a choice, and one for each bar of an adjustment."""
    if record["image"] not in images:
        raise JastrowError(
            f"{person['observer']} saw an image that is not among these stimuli. "
            "Give those that the experiment was built from."
        )
    is_adjustment = isinstance(record["response"], list)
    trial = {"task": "adjustment" if is_adjustment else "choice"} | person | images[record["image"]]
    trial["excluded"] = reason or ("practice" if record["kind"] == "practice" else "")
    trial |= {key: np.nan if record.get(key) is None else record[key] / 1000 for key in ("rt", "shown")}
    if is_adjustment:
        return [trial | {"bar": bar, "response": angle} for bar, angle in enumerate(record["response"])]
    return [trial | {"response": record["response"]}]


def _standing(records: list[dict[str, Any]]) -> tuple[bool, int]:
    finished = any(record["kind"] == "end" for record in records)
    return not finished, 0 if finished else -len(records)
