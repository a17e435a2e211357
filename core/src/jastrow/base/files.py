"""Finding, naming, hashing and safely writing files."""

import glob
import hashlib
import json
import os
import re
import secrets
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from jastrow import limits
from jastrow.base.errors import JastrowError

PARTIAL = ".partial"


class NoFiles(JastrowError):
    """Input files are not there. An `optional` step is skipped for this error."""


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` once it is whole and on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{secrets.token_hex(8)}{PARTIAL}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def find_files(patterns: Iterable[str], limit: int = limits.FILE_BYTES) -> list[Path]:
    """Expand paths and wildcards. Each must match, and no file may come twice or have over `limit` bytes."""
    found: list[Path] = []
    for pattern in patterns:
        names = [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern, recursive=True))
        # Excel leaves a "~$" lock file beside an open workbook.
        paths = [path for path in map(Path, names) if path.is_file() and not path.name.startswith("~$")]
        if not paths:
            raise NoFiles(f"No file matches {pattern!r}. Check the path; in a study it is relative to the study file.")
        found += paths
    for path, count in Counter(path.resolve() for path in found).items():
        if count > 1:
            raise JastrowError(f"{path} is given twice. List each file once.")
        if path.stat().st_size > limit:
            raise JastrowError(f"{path} is over the limit of {limit / 1e9:g} GB. Give smaller files.")
    return found


def hash_file(path: Path | str) -> str:
    """The SHA-256 of a file's bytes."""
    path = Path(path).resolve()
    stat = path.stat()
    # Only large files (weights) are remembered: a small one can change within one tick of the clock.
    read = _hash_bytes if stat.st_size > 10**7 else _hash_bytes.__wrapped__
    return read(path, (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))


@lru_cache(maxsize=256)
def _hash_bytes(path: Path, _version: tuple[int, ...]) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def hash_value(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:32]


def write_sealed(path: Path, content: dict[str, Any]) -> None:
    """Write JSON with its own hash in it."""
    with atomic(path) as temporary:
        temporary.write_text(json.dumps(content | {"seal": hash_value(content)}), "utf-8")


def read_sealed(path: Path) -> dict[str, Any]:
    """What `write_sealed` wrote; empty if the file is missing, damaged or altered."""
    try:
        content = dict(json.loads(path.read_text("utf-8")))
    except (FileNotFoundError, ValueError, TypeError):
        return {}
    seal = content.pop("seal", None)
    return content if seal == hash_value(content) else {}


def slugs(names: Iterable[str]) -> list[str]:
    """File names for `names`: safe on any system, and unique ignoring case."""
    taken = {"con", "prn", "aux", "nul", *(f"{port}{i}" for port in ("com", "lpt") for i in range(10))}
    result = []
    for name in names:
        slug = stem = re.sub(r"[^\w.+-]+", "-", name).strip("-.")[:100] or "unnamed"
        number = 1
        while slug.casefold() in taken:
            number += 1
            slug = f"{stem}-{number}"
        taken.add(slug.casefold())
        result.append(slug)
    return result
