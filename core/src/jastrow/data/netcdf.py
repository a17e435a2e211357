"""Opening netCDF files: one thread at a time, and by a name that the library can take."""

import ctypes
import json
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import netCDF4

from jastrow.base.errors import JastrowError

LOCK = threading.RLock()
"""HDF5 crashes when two threads use it at once, even on different files."""


def spelling(path: Path) -> str:
    """On Windows, netCDF4 cannot enter a folder with letters beyond ASCII, but can by the folder's short name."""
    name = str(path.absolute())
    if sys.platform == "win32" and not name.isascii():
        short = ctypes.create_unicode_buffer(2**15)
        ctypes.windll.kernel32.GetShortPathNameW(name, short, len(short))
        if not (short.value and short.value.isascii()):
            raise JastrowError(
                f"On this drive, the netCDF library cannot open {path}. Use a path with no accents or other scripts."
            )
        return short.value
    return name


@contextmanager
def opened(path: Path, mode: Any = "r") -> Iterator[netCDF4.Dataset]:
    with LOCK, netCDF4.Dataset(spelling(path), mode) as file:
        yield file


def peek(path: Path) -> dict[str, Any]:
    """A file's provenance, without its arrays; empty if there is none or it is damaged."""
    try:
        with opened(path) as file:
            return dict(json.loads(file.provenance))
    except (OSError, AttributeError, RuntimeError, ValueError):
        return {}
