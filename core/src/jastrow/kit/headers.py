"""Finding a table's header, and the columns in it."""

import re
from collections.abc import Iterable, Sequence

from jastrow.base.errors import JastrowError, unknown
from jastrow.data.cells import is_number

TOP_ROWS = 100
"""Below these, a row with a number in it is no header."""


def spelling(name: object) -> str:
    return re.sub(r"[\s_-]+", " ", str(name).strip().casefold())


def _fitting(header: Sequence[object], wildcard: str) -> list[int]:
    """The columns that a name with * or ? stands for."""
    if "*" not in wildcard and "?" not in wildcard:
        return []
    special = {"*": ".*", "?": ".", " ": r"[\s_]", "_": r"[\s_-]"}
    pattern = re.compile("".join(special.get(sign, re.escape(sign)) for sign in wildcard), re.IGNORECASE | re.DOTALL)
    names = [str(cell).strip() for cell in header]
    return [i for i, name in enumerate(names) if name and pattern.fullmatch(name)]


def find_columns(header: Sequence[object], wanted: Iterable[str], source: str) -> dict[str, int]:
    """The position of each wanted column. An exact name wins; else letter case and spacing are ignored.

    A name with * or ? that no column has stands for all that it fits, each under its own name.
    """
    names, found = [str(cell).strip() for cell in header], {}
    for name in wanted:
        places = [i for i, cell in enumerate(names) if cell == name]
        places = places or [i for i, cell in enumerate(names) if spelling(cell) == spelling(name)]
        if len(places) > 1:
            raise JastrowError(f"{source} has {len(places)} columns called {name!r}. Rename all but one.")
        if places:
            found[name] = places[0]
        elif fitting := _fitting(names, name):
            found |= find_columns(names, [names[i] for i in fitting], source)
        else:
            raise JastrowError(f"{source}: {unknown('column', name, filter(None, names))}")
    return found


def filled(row: Sequence[object]) -> list[str]:
    return [text for cell in row if (text := str(cell).strip())]


def count_named(row: Sequence[object], wanted: Sequence[str]) -> int:
    cells = filled(row)
    spellings = set(map(spelling, cells))
    # A title has one cell, which a wildcard may well fit.
    return sum(spelling(name) in spellings or bool(len(cells) > 1 and _fitting(cells, name)) for name in wanted)


def find_header(rows: Sequence[Sequence[object]], wanted: Sequence[str]) -> tuple[int, int]:
    """The first row that names the most wanted columns, below any title, and how many it names."""
    best, most = 0, 0
    for i, row in enumerate(rows):
        if i >= TOP_ROWS and any(is_number(str(cell)) for cell in row):
            continue
        if (named := count_named(row, wanted)) > most:
            best, most = i, named
        if most == len(wanted):
            break
    if most == 0:
        return max(range(len(rows[:5])), key=lambda i: len(filled(rows[i])), default=0), 0
    return best, most
