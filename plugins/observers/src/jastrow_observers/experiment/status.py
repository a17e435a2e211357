"""Who has begun an experiment, and who has finished."""

from pathlib import Path

import pandas as pd

from jastrow import JastrowError
from jastrow_observers.experiment import database, sessions
from jastrow_observers.experiment.sessions import Session


def describe(folder: Path) -> str:
    path = folder if folder.is_file() else folder / database.FILE
    if not path.is_file():
        raise JastrowError(f"{folder} is not an experiment. Give a folder from `jastrow experiment build`.")
    found = sessions.of_database(path)
    if not found:
        return "Nobody has begun yet."
    finished = sum(session.is_finished() for session in found)
    table = pd.DataFrame(map(_row, found)).to_string(index=False)
    return f"{table}\n\nSessions: {len(found):,} begun, {finished:,} finished."


def _row(session: Session) -> dict[str, str]:
    total = f" of {session.design.trials}" if session.design else ""
    state = "finished" if session.is_finished() else "unfinished"
    return {
        # An id comes from a link, and must not steer the terminal.
        "participant": "".join(letter if letter.isprintable() else "?" for letter in session.participant),
        "state": f"{state}, failed catch trials" if session.failed_catches() else state,
        "trials": f"{len(session.records('trial'))}{total}",
        "begun (UTC)": min(session.received),
        "last heard (UTC)": max(session.received),
    }
