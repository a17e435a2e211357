"""Reads sessions back from the server's database, or from results exported from JATOS."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from jastrow import JastrowError
from jastrow_observers.experiment import database
from jastrow_observers.experiment.design import Design
from jastrow_observers.experiment.records import Record

Images = dict[str, dict[str, Any]]
"""Each image's id, hash and factors, by its name."""


@dataclass
class Session:
    """One attempt by one person."""

    key: str
    participant: str
    path: Path
    images: Images
    design: Design | None
    by_step: dict[int, Record] = field(default_factory=dict)
    catch_errors: int = 0
    received: list[str] = field(default_factory=list)
    """When the server got each record, in UTC. JATOS exports do not say."""

    def records(self, *kinds: str) -> list[Record]:
        return [record for _, record in sorted(self.by_step.items()) if record.kind in kinds]

    def has_all_trials(self) -> bool:
        return self.design is not None and len(self.records("trial")) >= self.design.trials

    def is_finished(self) -> bool:
        """The page may be closed between the last trial's record and that of the end."""
        has_all_catches = self.design is not None and len(self.records("catch")) >= self.design.catch_trials
        return bool(self.records("end")) or (self.has_all_trials() and has_all_catches)

    def failed_catches(self) -> bool:
        return sum(record.response != record.expected for record in self.records("catch")) > self.catch_errors

    def answers(self) -> dict[str, str]:
        return {name: text for record in self.records("answers") for name, text in (record.answers or {}).items()}


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(13) == b"SQLite format"


def settings_beside(path: Path) -> Path | None:
    """The page's settings, for records that are still in their experiment's folder."""
    # A database of another name may have been copied here from an experiment with other words.
    if is_database(path) and path.name != database.FILE:
        return None
    places = (path.parent / "public" / "settings.json", path.parent / "settings.json")
    return next((place for place in places if place.is_file()), None)


def _design_beside(path: Path, images: Collection[str]) -> Design | None:
    """The design of records that hold none, if the settings beside them are those of their images."""
    if not (place := settings_beside(path)):
        return None
    try:
        settings = json.loads(place.read_text("utf-8"))
        return Design.of_settings(settings) if set(images) <= set(settings["images"]) else None
    except (ValueError, KeyError, TypeError):
        raise JastrowError(f"{place} is not the settings of an experiment. Restore it, or move it away.") from None


def of_database(path: Path) -> list[Session]:
    """In their order of arrival."""
    with database.connect(path) as connection:
        images = {name: json.loads(row) for name, row in connection.execute("SELECT image, factors FROM stimuli")}
        design = database.design_in(connection)
        rows = connection.execute("SELECT session, received, record FROM records ORDER BY rowid").fetchall()
    lines = [json.loads(record) | {"session": session, "received": received} for session, received, record in rows]
    return _sessions(path, lines, images, design or _design_beside(path, images))


def of_export(path: Path, lines: list[Any], images: Images) -> list[Session]:
    """From the JSON values in a JATOS export."""
    ours = [line for line in lines if isinstance(line, dict)]
    described = {line.get("session") for line in ours if "design" in line}
    undescribed = {line["image"] for line in ours if line.get("image") and line.get("session") not in described}
    return _sessions(path, lines, images, _design_beside(path, undescribed) if undescribed else None)


def _sessions(path: Path, lines: Iterable[Any], images: Images, design: Design | None) -> list[Session]:
    sessions: dict[str, Session] = {}
    for number, line in enumerate(lines, 1):
        if not isinstance(line, dict) or line.get("jastrow") != database.FORMAT:
            raise JastrowError(
                f"{path.name} has a record from another program or a newer jastrow. Export only this study's results."
            )
        try:
            key = line["session"]
            if key not in sessions:
                sessions[key] = Session(key, str(line["participant"]).strip(), path, images, design)
            _add(sessions[key], line)
        except (KeyError, ValidationError):
            raise JastrowError(f"Record {number:,} of {path.name} is damaged. Restore or export it again.") from None
    for session in sessions.values():
        if wrong := [record.step for record in session.by_step.values() if not record.suits(session.design)]:
            raise JastrowError(
                f"{path.name}: step {wrong[0]} of {session.participant!r} has an answer that the task does not offer. "
                "Restore the file, and keep no other experiment's settings.json beside it."
            )
    return list(sessions.values())


def _add(session: Session, line: dict[str, Any]) -> None:
    """A record that was sent twice counts once."""
    record = Record.model_validate(line)
    session.by_step.setdefault(record.step, record)
    if record.kind == "catch":
        session.catch_errors = line["allowed"]
    if "design" in line:
        session.design = Design.model_validate(line["design"])
    if "received" in line:
        session.received.append(line["received"])


def merged(sessions: Iterable[Session]) -> list[Session]:
    """Joins the parts of a session that is in several files."""
    whole: dict[str, Session] = {}
    for session in sessions:
        first = whole.setdefault(session.key, session)
        first.by_step = session.by_step | first.by_step
        first.design = first.design or session.design
        first.catch_errors = max(first.catch_errors, session.catch_errors)
    return list(whole.values())
