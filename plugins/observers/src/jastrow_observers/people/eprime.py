"""E-Prime's own text log: a block of `name: value` lines for each trial, followed by those that enclose it."""

import re
from collections.abc import Iterator
from pathlib import Path

from jastrow import JastrowError, kit

START = "*** Header Start ***"
BLOCK = re.compile(r"^\s*Level: (\d+)\s*\n\s*\*\*\* LogFrame Start \*\*\*$", re.MULTILINE)
ENTRY = re.compile(r"^[ \t]*([^:\n*]+):[ \t]*(.*)$", re.MULTILINE)
EXPORT = "Open its .edat file in E-DataAid, and export that as tab-separated text (File, Export, Excel)."


def is_log(start: str) -> bool:
    return start.lstrip("\ufeff \r\n").startswith(START)


def records(text: str, response: str, path: Path) -> list[dict[str, str]]:
    """The blocks that have `response`, each with the entries of the header and of the blocks around it."""
    blocks = list(_inherited(text))
    found = [whole for own, whole in blocks if kit.find_header([list(own)], [response])[1]]
    if not found:
        names = (name for own, _ in blocks for name in own)
        raise kit.unknown(f"column in the E-Prime log {path.name} called", response, names, f"Or: {EXPORT}")
    if len({record["Level"] for record in found}) > 1:
        raise JastrowError(f"{path.name} has {response!r} at several levels of its procedure. {EXPORT}")
    return found[::-1]


def _inherited(text: str) -> Iterator[tuple[dict[str, str], dict[str, str]]]:
    """From the last block to the first: its own entries, and those with all that it inherits."""
    header, *pieces = BLOCK.split(text)
    around = {0: dict(ENTRY.findall(header))}
    for level, content in reversed(list(zip(map(int, pieces[::2]), pieces[1::2], strict=True))):
        own = dict(ENTRY.findall(content))
        around = {outer: entries for outer, entries in around.items() if outer < level}
        around[level] = around[max(around)] | own | {"Level": str(level)}
        yield own, around[level]
