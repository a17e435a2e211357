"""Reading tables from text, as people and spreadsheets save them."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from pathlib import Path
from unicodedata import normalize

import pandas as pd

from jastrow.base.errors import JastrowError, unknown

SEPARATORS = ",;\t| "
HEADER_WITHIN = 100


def _spelling(name: object) -> str:
    return re.sub(r"[\s_-]+", " ", str(name).strip().casefold())


def find_columns(header: Sequence[object], wanted: Iterable[str], source: str) -> dict[str, int]:
    """The position of each wanted column. An exact name wins; else letter case and spacing are ignored."""
    found = {}
    for name in wanted:
        places = [i for i, cell in enumerate(header) if str(cell).strip() == name]
        places = places or [i for i, cell in enumerate(header) if _spelling(cell) == _spelling(name)]
        if not places:
            raise JastrowError(f"{source}: {unknown('column', name, (c for c in header if str(c).strip()))}")
        if len(places) > 1:
            raise JastrowError(f"{source} has {len(places)} columns called {name!r}. Rename all but one.")
        found[name] = places[0]
    return found


def find_header(rows: Sequence[Sequence[object]], wanted: Sequence[str]) -> tuple[int, int]:
    """The first row that names the most wanted columns, below any title, and how many it names."""
    names = {_spelling(name) for name in wanted}
    scores = [len(names & {_spelling(cell) for cell in row}) for row in rows[:HEADER_WITHIN]] or [0]
    if max(scores) == 0:
        return max(range(len(rows[:5])), key=lambda i: sum(cell != "" for cell in rows[i]), default=0), 0
    return scores.index(max(scores)), max(scores)


def read_delimited(
    path: Path, columns: Sequence[str], *, others: bool = False, encoding: str = "utf-8-sig"
) -> pd.DataFrame:
    """The named columns as stripped text, indexed by line number; with `others`, the remaining ones too.

    The header is the row that names the columns, and the separator the one that reveals it.
    """
    try:
        text = normalize("NFC", path.read_text(encoding))
    except (UnicodeError, LookupError) as error:
        raise JastrowError(
            f"{path.name} is not {encoding.removesuffix('-sig')} text ({error}). Save it as CSV UTF-8, or set "
            "the option `encoding`: cp1252 for Excel's plain CSV, utf-16 for its Unicode text."
        ) from None
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    separator, header_row = _layout(text[:2_000_000], columns)
    lines = (match.group() for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    header = _uncommented(next(islice(reader, header_row, None), []), separator)
    if not header:
        raise JastrowError(f"{path.name} is empty. Remove it from the list, or restore it.")
    places = find_columns(header, columns, path.name)
    if others:
        rest = [cell.strip() for i, cell in enumerate(header) if cell.strip() and i not in places.values()]
        places |= find_columns(header, rest, path.name)
    width = max(i for i, cell in enumerate(header) if cell.strip()) + 1
    cells: dict[str, list[str]] = {name: [] for name in places}
    numbers, shared = [], dict[str, str]()
    end = reader.line_num
    for row in reader:
        line, end = end, reader.line_num
        if row == header or not "".join(row).strip() or (row[0].startswith("#") and len(row) < width):
            continue
        is_plain = len(row) == width and end == line + 1
        if not is_plain and (fault := _fault(row, len(header), width, separator, spans_lines=end > line + 1)):
            raise JastrowError(f"{path.name}, line {line + 1}: {fault}")
        numbers.append(line + 1)
        for name, i in places.items():
            cell = row[i].strip() if i < len(row) else ""
            cells[name].append(shared.setdefault(cell, cell))
    return pd.DataFrame(cells, index=numbers, dtype=object)


def _layout(start: str, columns: Sequence[str]) -> tuple[str, int]:
    """The separator that reveals the most of `columns`, or else the most cells, and the number of the header's row."""
    layouts = {}
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(start), delimiter=separator, skipinitialspace=True)
        rows = [_uncommented(row, separator) for row in islice(reader, HEADER_WITHIN)]
        row, named = find_header(rows, columns)
        cells = len(rows[row]) if rows and separator != " " else 1
        layouts[separator, row] = named, cells
    return max(layouts, key=layouts.__getitem__)


def _fault(row: list[str], columns: int, named: int, separator: str, spans_lines: bool) -> str:
    if "".join(row[columns:]).strip():
        return f"{len(row)} cells under {columns} column names. Put quotes around any cell that contains {separator!r}."
    if separator == " " and len(row) < named:
        return "a cell is missing, and spaces cannot show which. Write NA there."
    # A stray quote swallows the rest of the file, or the rows up to the next one.
    if spans_lines and any(_holds_rows(cell, separator, named) for cell in row):
        return "a quote opens that is never closed in its cell. Close it."
    return ""


def _uncommented(row: list[str], separator: str) -> list[str]:
    """numpy and MATLAB start a header with a comment sign, which is no column."""
    if separator == " " and row[:1] in (["#"], ["%"]):
        return row[1:]
    return [re.sub(r"^[#%] +(?=\S)", "", cell) for cell in row[:1]] + row[1:]


def _holds_rows(cell: str, separator: str, width: int) -> bool:
    breaks = cell.rstrip("\n").count("\n")
    return breaks > 0 and cell.count(separator) >= breaks * (width - 1)
