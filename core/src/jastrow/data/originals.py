"""A dataset keeps only part of the files that it was made from, so none of them may be written over."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from jastrow.base.errors import JastrowError
from jastrow.base.files import hash_file, hash_value


def place_marks(paths: Iterable[Path]) -> list[str]:
    """Hashes that tell these files again, and reveal nothing of their paths."""
    return [hash_value(path.resolve()) for path in paths]


def table_marks(paths: Iterable[Path]) -> list[str]:
    """Only a CSV file could be taken for an output. It is known by its place, since it may grow, and by its bytes."""
    tables = [path for path in paths if path.suffix.lower() == ".csv"]
    return [*place_marks(tables), *map(hash_file, tables)]


def refuse_to_replace(path: Path, facts: Mapping[str, Any]) -> None:
    """Raise if the dataset with this provenance was made from `path`, directly or not."""
    if not path.is_file():
        return
    known = json.dumps(facts)
    # A dataset of the first release lacks the marks, but still names its sources.
    is_named = "read" not in facts and f"[{json.dumps(path.name)}, " in known and path.suffix.lower() == ".csv"
    if is_named or any(mark in known for mark in [*place_marks([path]), *table_marks([path])]):
        raise JastrowError(f"{path} was read to make the input, and would be overwritten. Choose another output.")
