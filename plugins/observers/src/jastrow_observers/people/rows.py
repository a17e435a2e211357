"""Which rows of other labs' files are trials, and whose they are."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jastrow import JastrowError, kit
from jastrow_observers.people import formats
from jastrow_observers.people.options import Reading

SUMMARIES = {"total", "totals", "grand total", "subtotal", "sum", "mean", "average", "median"}


def each(cells: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """`function` of every cell, computed once for each distinct one."""
    codes, seen = pd.factorize(cells)
    return pd.Series(np.array([*map(function, seen), None], object)[codes], cells.index, name=cells.name, dtype=object)


def cells_of(options: Reading, path: Path) -> pd.DataFrame:
    swaps = [column for column in options.swap if column != "participant"]
    wanted = list(dict.fromkeys([*options.columns().values(), *options.where, *swaps]))
    real = [column for column in wanted if column not in ("@file", "@path")]
    return formats.read(path, real, sheets=options.sheet, encoding=options.encoding, decimal=options.decimal)


def _place(row: pd.Series) -> str:
    return f"{Path(row['@path']).name}, row {row['@line']}"


@dataclass
class Rows:
    """The rows that are trials."""

    options: Reading
    cells: pd.DataFrame
    """By the files' column names."""
    values: pd.DataFrame
    """By role or factor, cut by `pattern`."""
    answered: pd.Series
    unanswered: set[str]
    """The texts that mean no answer."""
    others: int
    """The number of rows that are not trials."""

    def place(self, faulty: pd.Series) -> str:
        return _place(self.cells[faulty].iloc[0])

    def numbers(self, name: str) -> np.ndarray:
        blanks, cells = {*self.unanswered, "none"}, self.values[name].rename(self.options.columns()[name])
        blank = each(cells, lambda cell: kit.canonical(cell) in blanks).astype(bool)
        return kit.numbers(cells.mask(blank, ""), self.options.decimal)


def speller(options: Reading) -> Callable[[Any], str]:
    return (lambda cell: cell) if options.case_sensitive else kit.canonical


def trial_rows(options: Reading, paths: list[Path]) -> Rows:
    root = Path(os.path.commonpath([path.parent for path in paths]))
    # @path starts where the files' paths part, so that it names no one's home folder.
    names = {path: path.relative_to(root.parent).as_posix() for path in paths}
    frames = (cells_of(options, path).assign(**{"@file": path.stem, "@path": name}) for path, name in names.items())
    cells = pd.concat(frames).rename_axis("@line").reset_index()
    columns = {"participant": "@file"} | options.columns()
    values = pd.DataFrame({name: _cut(cells[column], options.pattern.get(name)) for name, column in columns.items()})
    answers = set(map(kit.canonical, options.positive + options.negative + options.categories))
    unanswered = {*kit.BLANK, *map(kit.canonical, options.missing)} - answers
    said = values["k" if options.k else "response"]
    answered = ~each(said, lambda cell: kit.canonical(cell) in unanswered).astype(bool)
    rows = pd.Series(kit.select(cells, options.where, speller(options)))
    if options.previous:
        _carry(values, list(options.previous), rows, cells["@path"])
    # A row with neither an answer nor a stimulus is instructions, a rest or a footer.
    if levels := [name for name in (*options.factor, "stimulus") if columns.get(name, "@")[0] != "@"]:
        rows &= answered | ~np.all([_is_blank(values[name]) for name in levels], axis=0)
    rows &= ~(summaries := _summaries(options, cells, rows))
    if silent := sorted(set(names.values()) - set(cells["@path"][rows])):
        raise JastrowError(
            f"{Path(silent[0]).name} has no trials{' that pass `where`' if options.where else ''}. Leave the file out, "
            "or mend the options."
        )
    if options.participant is None and "participant" not in options.pattern:
        _check_one_file_each(options, paths)
    values["participant"] = _participants(options, values["participant"].mask(summaries), cells["@path"])
    found = Rows(options, cells[rows], values[rows], answered[rows], unanswered, int((~rows).sum()))
    _require_filled(options, found)
    return replace(found, values=found.values.fillna(""))


def _is_blank(cells: pd.Series) -> pd.Series:
    return cells.isna() | each(cells, lambda cell: cell.casefold() in kit.BLANK).astype(bool)


def _summaries(options: Reading, cells: pd.DataFrame, rows: pd.Series) -> pd.Series:
    """A spreadsheet's rows of totals: a lone row of a participant so named, or a last row that sums the counts."""
    columns, files, found = options.columns(), cells["@path"], pd.Series(False, cells.index)

    def is_summary(column: str) -> pd.Series:
        return each(cells[column], lambda cell: cell.casefold().rstrip(":") in SUMMARIES).astype(bool)

    if (who := columns.get("participant", "@"))[0] != "@":
        named = cells.loc[is_summary(who), ["@path", who]]
        found |= cells.index.isin(named.drop_duplicates(keep=False).index)
    if not options.k:
        return found
    counts = cells[[columns["k"], columns["n"]]].apply(pd.to_numeric, errors="coerce")
    is_last = ~files.duplicated(keep="last") & (counts.groupby(files).cumcount() > 1)
    sums = rows & is_last & (2 * counts == counts.groupby(files).transform("sum")).all(axis=1)
    for column in (columns[name] for name in (*options.factor, "stimulus") if name in columns):
        found |= sums & (is_summary(column) | _is_blank(cells[column]))
    if len(doubtful := cells[sums & ~found]):
        raise JastrowError(
            f"{_place(doubtful.iloc[0])}: its counts are the sums of those above. If it is a total, remove it; if "
            "not, move it up."
        )
    return found


def _require_filled(options: Reading, rows: Rows) -> None:
    columns = {"participant": "@file"} | options.columns()
    for name, pattern in options.pattern.items():
        if (faulty := rows.values[name].isna() & (rows.answered | (name == "participant"))).any():
            cell = rows.cells[columns[name]][faulty].iloc[0]
            raise JastrowError(
                f"{rows.place(faulty)}: the pattern {pattern.pattern} does not fit {cell!r}. "
                "Mend the pattern, or leave such rows out with `where`."
            )
    for name in {"participant", "group", "stimulus"} & set(rows.values):
        if (faulty := (rows.values[name].fillna("") == "") & (rows.answered | (name != "stimulus"))).any():
            raise JastrowError(
                f"{rows.place(faulty)}: the column {columns[name]!r} is empty. "
                "Fill it in, or leave such rows out with `where`."
            )


def _cut(cells: pd.Series, pattern: re.Pattern[str] | None) -> pd.Series:
    """The first group of the pattern in each cell; None where it does not fit."""
    if pattern is None:
        return cells
    return each(cells, lambda cell: (match := pattern.search(cell)) and match[min(1, pattern.groups)])


def _carry(values: pd.DataFrame, names: list[str], rows: pd.Series, files: pd.Series) -> None:
    """Give each trial the last value on the rows since the trial before it."""
    since = rows.shift(fill_value=False).cumsum()
    for name in names:
        values[name] = values[name].mask(rows | _is_blank(values[name])).groupby([files, since]).ffill().fillna("")


def _check_one_file_each(options: Reading, paths: list[Path]) -> None:
    """Files stand for people by default, unless their own column says otherwise."""
    for column in ("participant", "subject"):
        with suppress(JastrowError):
            reading: dict[str, Any] = {
                "sheets": options.sheet,
                "encoding": options.encoding,
                "decimal": options.decimal,
            }
            names = [set(formats.read(path, [column], **reading)[column]) - {""} for path in paths]
            if max(map(len, names)) > 1 or sum(map(len, names)) > len(set().union(*names)):
                break
    else:
        return
    raise JastrowError(
        f"By their column {column!r}, these files are not one for each person. Set participant = {column!r} or, to "
        "take each file as an observer all the same, participant = '@file'."
    )


def _participants(options: Reading, names: pd.Series, files: pd.Series) -> pd.Series:
    known = pd.DataFrame({"name": names, "file": files}).dropna().drop_duplicates().query("name != ''")
    if options.participant is None and "participant" not in options.pattern and known["name"].duplicated().any():
        raise JastrowError(
            f"Several files are called {known['name'][known['name'].duplicated()].iloc[0]!r}. If their folders name "
            "the participants, set participant = '@path' with a `pattern`; if they are one person, participant = "
            "'@file'."
        )
    if not options.case_sensitive:
        spellings = known["name"].drop_duplicates()
        if (twins := spellings[spellings.str.casefold().duplicated(keep=False)]).size:
            first, second = sorted(twins, key=str.casefold)[:2]
            raise JastrowError(
                f"Are participants {first!r} and {second!r} one person? Spell them alike, or set `case_sensitive`."
            )
    # Some programs write the participant once, on the first row.
    sole = known.drop_duplicates("file", keep=False).set_index("file")["name"]
    return names.mask(names == "", files.map(sole).astype(object).fillna(""))
