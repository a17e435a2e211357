"""An experiment's SQLite file. It names its own stimuli, so it can be read with nothing else at hand."""

from __future__ import annotations

import hashlib
import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jastrow
from jastrow import JastrowError, kit
from jastrow_observers.experiment.design import Design

if TYPE_CHECKING:
    import xarray as xr

FORMAT = 1
FILE = "trials.sqlite"
SCHEMA = f"""
PRAGMA user_version = {FORMAT};
CREATE TABLE stimuli (image TEXT PRIMARY KEY, stimulus TEXT NOT NULL, image_hash TEXT NOT NULL, factors TEXT NOT NULL);
CREATE TABLE design (design TEXT NOT NULL);
CREATE TABLE sessions (number INTEGER PRIMARY KEY, session TEXT UNIQUE NOT NULL, participant TEXT NOT NULL);
CREATE TABLE records (
    session TEXT NOT NULL, step INTEGER NOT NULL, kind TEXT NOT NULL, stimulus TEXT, image_hash TEXT,
    record TEXT NOT NULL, received TEXT NOT NULL DEFAULT CURRENT_TIMESTAMP, PRIMARY KEY (session, step)
);
"""


def catalogue(stimuli: xr.Dataset) -> dict[str, dict[str, Any]]:
    """Each image's id, hash and factors, under a name that reveals none of them."""
    design = jastrow.factors(stimuli).assign(image_hash=kit.image_hashes(stimuli)).reset_index()
    rows = design.to_dict("records")
    return {hashlib.sha256(f"{row['image_hash']} {row['stimulus']}".encode()).hexdigest()[:20]: row for row in rows}


def create(path: Path, images: dict[str, dict[str, Any]], design: Design | None = None) -> None:
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(SCHEMA)
        rows = [(name, row["stimulus"], row["image_hash"], json.dumps(row)) for name, row in images.items()]
        connection.executemany("INSERT INTO stimuli VALUES (?, ?, ?, ?)", rows)
        if design:
            connection.execute("INSERT INTO design VALUES (?)", [design.model_dump_json()])


@contextmanager
def connect(path: Path) -> Iterator[sqlite3.Connection]:
    """One transaction, on the disk by the time it ends. The default journal keeps all data in the one file."""
    # A plain path would create a missing file, and SQLite refuses the URI that a mapped network drive resolves to.
    if not path.is_file():
        raise JastrowError(f"There is no file {path}. Check the path, or restore the file.")
    try:
        with closing(sqlite3.connect(path, timeout=30)) as connection, connection:
            if connection.execute("PRAGMA user_version").fetchone()[0] != FORMAT:
                raise JastrowError(
                    f"{path} is not from this version's `jastrow experiment`. Upgrade, or give another file."
                )
            yield connection
    except sqlite3.DatabaseError as error:
        raise JastrowError(f"Cannot use {path} ({error}). Check the path and the disk, or restore the file.") from None


def design_in(connection: sqlite3.Connection) -> Design | None:
    """None for the earliest databases, which have no such table."""
    if not connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'design'").fetchone():
        return None
    row = connection.execute("SELECT design FROM design").fetchone()
    return Design.model_validate_json(row[0]) if row else None


def count(path: Path, kind: str = "%") -> int:
    with connect(path) as connection:
        return int(connection.execute("SELECT count(*) FROM records WHERE kind LIKE ?", [kind]).fetchone()[0])
