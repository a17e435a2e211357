"""E-Prime's own text log: a block of `name: value` lines for each trial, followed by those that enclose it."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from jastrow import JastrowError, kit

START = "*** Header Start ***"
BLOCK = re.compile(r"^\s*Level: (\d+)\s*\n\s*\*\*\* LogFrame Start \*\*\*[ \t]*$", re.MULTILINE)
ENTRY = re.compile(r"^[ \t]*([^:\n*]+):[ \t]*(.*)$", re.MULTILINE)
EXPORT = "Open its .edat file in E-DataAid, and export that as tab-separated text (File, Export, Excel)."


class Block(NamedTuple):
    level: int
    own: dict[str, str]
    whole: dict[str, str]
    """With all that it inherits."""


def is_log(start: str) -> bool:
    return start.lstrip("\ufeff \r\n").startswith(START)


def records(text: str, response: str, path: Path) -> list[dict[str, str]]:
    """The blocks that have `response`, each with the entries of the header and of the blocks around it."""
    blocks = list(_inherited(text))
    found = [block for block in blocks if kit.find_header([list(block.own)], [response])[1]]
    if not found:
        names = (name for block in blocks for name in block.own)
        raise kit.unknown(f"column in the E-Prime log {path.name} called", response, names, f"Or: {EXPORT}")
    if len({block.level for block in found}) > 1:
        raise JastrowError(f"{path.name} has {response!r} at several levels of its procedure. {EXPORT}")
    return [block.whole for block in reversed(found)]


def _inherited(text: str) -> Iterator[Block]:
    """From the last block to the first."""
    header, *pieces = BLOCK.split(text)
    around = {0: dict(ENTRY.findall(header))}
    for level, content in reversed(list(zip(map(int, pieces[::2]), pieces[1::2], strict=True))):
        own = dict(ENTRY.findall(content))
        around = {outer: entries for outer, entries in around.items() if outer < level}
        around[level] = around[max(around)] | own
        yield Block(level, own, around[level])
