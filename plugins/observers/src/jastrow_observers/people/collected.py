"""Reads what jastrow's own browser tasks stored: the server's database, or results exported from JATOS."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from jastrow import JastrowError, kit
from jastrow_observers.experiment import database, sessions
from jastrow_observers.experiment.records import Record
from jastrow_observers.experiment.sessions import Session
from jastrow_observers.people import attempts, procedure
from jastrow_observers.people.attempts import Attempt
from jastrow_observers.people.coding import Coding
from jastrow_observers.people.formats import json_values
from jastrow_observers.people.options import Reading

FOR_OTHER_FILES = (
    *("response", "participant", "stimulus", "pattern", "previous", "where", "sheet", "header"),
    *("swap", "positive_column", "truth", "categories", "k", "n", "proportion", "percent", "rt", "rt_unit"),
    *("press", "scale"),
)
SIZE_TOLERANCE = 0.02
Row = dict[str, Any]


def is_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return b'{"jastrow":' in file.read(40) or sessions.is_database(path)


def require_trials(paths: list[Path]) -> None:
    if all(sessions.is_database(path) and not database.count(path, "trial") for path in paths):
        raise kit.NoFiles(f"{paths[0].name} holds no trials yet.")


def factors_in(path: Path) -> list[str]:
    """Those that the trials have without their stimuli."""
    if not sessions.is_database(path):
        return ["bar", *kit.MEASURES]
    with database.connect(path) as connection:
        (row,) = connection.execute("SELECT factors FROM stimuli").fetchone()
    return ["bar", *kit.MEASURES, *json.loads(row)]


def settings_of(paths: list[Path]) -> list[Path]:
    """The further files that reading these may depend on."""
    places = [sessions.settings_beside(path) for path in paths if is_ours(path)]
    return [place for place in places if place]


def read(options: Reading, paths: list[Path], stimuli: xr.Dataset | None) -> pd.DataFrame:
    """One row for each answer. Its `attrs` hold the `procedure`, `measures`, `categories` and `doubts`."""
    require_trials(paths)
    _refuse_unused(options)
    found = sessions.merged(session for path in paths for session in _sessions(path, stimuli))
    found = [session for session in found if session.records("trial", "practice")]
    if not found:
        raise JastrowError("These results hold no trials yet.")
    _require_stated_task(options, found)
    coding = Coding.of(options, found)
    judged = attempts.judge(options, found)
    trials, measured = zip(*(pair for attempt in judged for pair in _rows(attempt, coding)), strict=True)
    frame = pd.DataFrame(trials).astype({"response": float})
    measures = pd.DataFrame(measured).astype(float).dropna(axis="columns", how="all")
    counted = measures.assign(observer=frame["observer"])[frame["excluded"] == ""]
    # A factor of the user's keeps its name.
    measures = measures.rename(columns={name: f"measured_{name}" for name in frame})
    frame = frame.join(measures)
    for name in options.factor:
        frame[name] = kit.typed(frame[name], options.decimal)
    frame.attrs["measures"] = list(measures)
    frame.attrs["procedure"] = procedure.sentences(found, counted)
    if notices := [*coding.notices(found), *attempts.notices(judged, options.prefix), *_size_notices(found)]:
        frame.attrs["doubts"] = notices
    if coding.categories:
        frame.attrs["categories"] = list(coding.categories)
    if "answer" in options.factor or any("answer" in row for session in found for row in session.images.values()):
        frame.attrs["own_coding"] = True
    return frame


def _refuse_unused(options: Reading) -> None:
    for name, field in type(options).model_fields.items():
        if name in FOR_OTHER_FILES and getattr(options, name) != field.default:
            raise JastrowError(f"jastrow's own trials need no `{name}`. Remove that option.")


def _require_stated_task(options: Reading, found: list[Session]) -> None:
    tasks = {_task(session, record) for session in found for record in session.records("trial", "practice")}
    if options.task not in (*tasks, Reading.model_fields["task"].default):
        raise JastrowError(f"These trials are of the task {min(tasks)}, not {options.task}. Remove `task`.")


def _sessions(path: Path, stimuli: xr.Dataset | None) -> list[Session]:
    if sessions.is_database(path):
        return sessions.of_database(path)
    if stimuli is None:
        raise JastrowError(
            f"{path.name} names its images only by code. Give the stimuli that the experiment was built from."
        )
    return sessions.of_export(path, list(json_values(path, "utf-8-sig")), database.catalogue(stimuli))


def _task(session: Session, record: Record) -> str:
    if session.design:
        return session.design.task
    return "adjustment" if isinstance(record.response, list) else "choice"


def _rows(attempt: Attempt, coding: Coding) -> Iterator[tuple[Row, Row]]:
    """One row for an answer, and one for each bar of an adjustment, each with its further measures."""
    session = attempt.session
    calibrations = session.records("calibration")
    px_per_mm = calibrations[0].px_per_mm if calibrations else None
    for record in session.records("trial", "practice"):
        factors = _factors(attempt, record)
        size = _size(session, record, px_per_mm)
        trial = {
            "task": _task(session, record),
            **coding.answer(session, record),
            **attempt.person,
            **factors,
            "excluded": attempt.excluded or _fault(session, record, size.get("shown_degrees")),
            "rt": _seconds(record.rt),
            "shown": _seconds(record.shown),
        }
        measures = size | {
            "confidence": record.confidence,
            "seen_again": record.seen_again,
            "early_response": coding.response(session, record.early_response),
            "early_rt": _seconds(record.early_rt),
            "bars_beside": record.bars_beside,
        }
        if isinstance(record.response, list):
            for bar, angle in enumerate(record.response):
                yield trial | {"bar": bar, "response": angle}, measures
        else:
            yield trial | {"response": coding.response(session, record.response)}, measures


def _factors(attempt: Attempt, record: Record) -> dict[str, Any]:
    factors = attempt.session.images.get(record.image or "")
    if factors is None:
        raise JastrowError(
            f"{attempt.person['observer']} saw an image that is not among these stimuli. "
            "Give those that the experiment was built from."
        )
    if taken := factors.keys() & attempt.person.keys() - {"observer", "group"}:
        raise JastrowError(f"The stimuli have a factor {min(taken)!r} already. In `factor`, choose another NAME.")
    return factors


def _seconds(milliseconds: float | None) -> float:
    return math.nan if milliseconds is None else milliseconds / 1000


def _size(session: Session, record: Record, first_px_per_mm: float | None) -> dict[str, float]:
    """The picture's width in degrees, and the distance in cm, where the screen was calibrated."""
    px_per_mm = record.px_per_mm or first_px_per_mm
    distance = record.distance or (session.design.distance if session.design else None)
    if not (px_per_mm and distance and record.width_px):
        return {}
    half_width = record.width_px / px_per_mm / 20
    degrees = 2 * math.degrees(math.atan(half_width / distance))
    return {"shown_degrees": round(degrees, 3), "viewing_distance": distance}


def _fault(session: Session, record: Record, degrees: float | None) -> str:
    """Why this one trial does not count, if so."""
    wanted = session.design.degrees if session.design else None
    is_off = bool(wanted and degrees and abs(degrees / wanted - 1) > SIZE_TOLERANCE)
    is_timed = not isinstance(record.response, list)
    faults = [
        ("practice", record.kind == "practice"),
        ("wrong size", record.wrong_size or is_off),
        ("page hidden", record.hidden),
        ("seen again after a reload", record.seen_again and is_timed),
    ]
    return next((reason for reason, applies in faults if applies), "")


def _size_notices(found: list[Session]) -> list[str]:
    unchecked = {session.path.name for session in found if not session.design and session.records("calibration")}
    return [
        f"{name} does not say what size was asked for, so trials at a wrong size still count. "
        "Read it in its experiment's folder, beside `public`."
        for name in sorted(unchecked)
    ]
