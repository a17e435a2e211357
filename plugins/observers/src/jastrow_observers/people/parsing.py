"""From the cells of other labs' files to trials. Nothing doubtful is counted silently."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow import JastrowError
from jastrow_observers.people import formats

if TYPE_CHECKING:
    from jastrow_observers.people.human import Human


def _each(cells: pd.Series, function: Callable[[Any], Any]) -> pd.Series:
    """`function` of every cell, computed once for each distinct one."""
    codes, seen = pd.factorize(cells)
    return pd.Series(np.array([*map(function, seen), None], object)[codes], cells.index, name=cells.name, dtype=object)


def cells_of(human: "Human", path: Path) -> pd.DataFrame:
    swaps = [column for column in human.swap if column != "participant"]
    wanted = list(dict.fromkeys([*human.columns().values(), *human.where, *swaps]))
    real = [column for column in wanted if column not in ("@file", "@path")]
    return formats.read(path, real, sheets=human.sheet, encoding=human.encoding, decimal=human.decimal)


@dataclass
class _Rows:
    """The rows that are trials."""

    human: "Human"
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
        row = self.cells[faulty].iloc[0]
        return f"{Path(row['@path']).name}, row {row['@line']}"

    def numbers(self, name: str) -> np.ndarray:
        blanks, cells = {*self.unanswered, "none"}, self.values[name].rename(self.human.columns()[name])
        blank = _each(cells, lambda cell: jastrow.canonical(cell) in blanks).astype(bool)
        return jastrow.numbers(cells.mask(blank, ""), self.human.decimal)


def _speller(human: "Human") -> Callable[[Any], str]:
    return (lambda cell: cell) if human.case_sensitive else jastrow.canonical


def read(human: "Human", paths: list[Path], stimuli: xr.Dataset | None) -> pd.DataFrame:
    rows = _trial_rows(human, paths)
    _require_filled(human, rows)
    rows.values = rows.values.fillna("")
    frame = _conditions(human, rows.values, stimuli)
    frame.attrs["other_rows"] = rows.others
    if human.rt:
        frame["rt"] = rows.numbers("rt") / (1000 if human.rt_unit == "ms" else 1)
        if not 0.01 < (typical := frame["rt"].median()) < 100 and typical > 0:
            raise JastrowError(
                f"The median of {human.rt!r} would be {typical:g} seconds. Set `rt_unit` to 'ms' or 's' to match."
            )
    return frame.assign(**_answers(human, rows))


def _trial_rows(human: "Human", paths: list[Path]) -> _Rows:
    root = Path(os.path.commonpath([path.parent for path in paths]))
    # @path starts where the files' paths part, so that it names no one's home folder.
    names = {path: path.relative_to(root.parent).as_posix() for path in paths}
    frames = (cells_of(human, path).assign(**{"@file": path.stem, "@path": name}) for path, name in names.items())
    cells = pd.concat(frames).rename_axis("@line").reset_index()
    columns = {"participant": "@file"} | human.columns()
    values = pd.DataFrame({name: _cut(cells[column], human.pattern.get(name)) for name, column in columns.items()})
    answers = set(map(jastrow.canonical, human.positive + human.negative))
    unanswered = {*jastrow.BLANK, *map(jastrow.canonical, human.missing)} - answers
    said = values["k" if human.k else "response"]
    answered = ~_each(said, lambda cell: jastrow.canonical(cell) in unanswered).astype(bool)
    rows = pd.Series(jastrow.select(cells, human.where, _speller(human)))
    if human.previous:
        _carry(values, list(human.previous), rows, cells["@path"])
    # A row with neither an answer nor a stimulus is instructions, a rest or a footer.
    if levels := [name for name in (*human.factor, "stimulus") if columns.get(name, "@")[0] != "@"]:
        rows &= answered | ~np.all([_is_blank(values[name]) for name in levels], axis=0)
    if silent := sorted(set(names.values()) - set(cells["@path"][rows])):
        raise JastrowError(
            f"{Path(silent[0]).name} has no trials{' that pass `where`' if human.where else ''}. Leave the file out, "
            "or mend the options."
        )
    if human.participant is None and "participant" not in human.pattern:
        _check_one_file_each(human, paths)
    values["participant"] = _participants(human, values["participant"], cells["@path"])
    return _Rows(human, cells[rows], values[rows], answered[rows], unanswered, int((~rows).sum()))


def _is_blank(cells: pd.Series) -> pd.Series:
    return _each(cells, lambda cell: cell.casefold() in jastrow.BLANK).fillna(True).astype(bool)


def _require_filled(human: "Human", rows: _Rows) -> None:
    columns = {"participant": "@file"} | human.columns()
    for name, pattern in human.pattern.items():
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


def _conditions(human: "Human", values: pd.DataFrame, stimuli: xr.Dataset | None) -> pd.DataFrame:
    """Who answered each trial, and what it showed."""
    frame = pd.DataFrame({"observer": values["participant"]})
    frame["group"] = _one_spelling(human, values["group"]) if human.group else human.label
    if len(mixed := frame.drop_duplicates()["observer"].loc[lambda names: names.duplicated()]):
        raise JastrowError(
            f"Participant {mixed.iloc[0]!r} is in two groups. For a condition within people, use `factor`."
        )
    # A code such as 0 for no answer may well be a real level.
    words = [text for text in human.missing if text.isalpha()]
    for name, column in human.factor.items():
        levels = _one_spelling(human, values[name].mask(values[name].isin(words), "").rename(column))
        frame[name] = jastrow.typed(levels, human.decimal, ids=name not in human.pattern)
    if human.stimulus:
        frame["stimulus"] = _stimulus_ids(values["stimulus"], stimuli)
    return frame


def _answers(human: "Human", rows: _Rows) -> dict[str, Any]:
    values, spell, swapped = rows.values, _speller(human), np.array(False)
    if human.swap:
        swapped = jastrow.select(rows.cells.assign(participant=values["participant"]), human.swap, spell)
    if human.k:
        k, n = rows.numbers("k"), rows.numbers("n")
        return {"k": np.where(swapped, n - k, k), "n": n}
    if human.task == "adjustment":
        return {"response": rows.numbers("response") * np.where(swapped, -1, 1)}
    said = _each(values["response"], spell)
    if not human.truth:
        return {"response": np.where(rows.answered, _choices(human, rows, said).to_numpy(bool) ^ swapped, np.nan)}
    if (empty := values["truth"] == "").any():
        raise JastrowError(f"{rows.place(empty)}: {human.truth!r} is empty. Leave such rows out with `where`.")
    right = (said == _each(values["truth"], spell)) & rows.answered
    if not right.any():
        raise JastrowError(
            f"No answer in {human.response!r} ever equals {human.truth!r}. Check that they use the same codes."
        )
    return {"response": right, "correct": right}


def _cut(cells: pd.Series, pattern: re.Pattern[str] | None) -> pd.Series:
    """The first group of the pattern in each cell; None where it does not fit."""
    if pattern is None:
        return cells
    return _each(cells, lambda cell: (match := pattern.search(cell)) and match[min(1, pattern.groups)])


def _carry(values: pd.DataFrame, names: list[str], rows: pd.Series, files: pd.Series) -> None:
    """Give each trial the last value on the rows since the trial before it."""
    since = rows.shift(fill_value=False).cumsum()
    for name in names:
        values[name] = values[name].mask(rows | _is_blank(values[name])).groupby([files, since]).ffill().fillna("")


def _check_one_file_each(human: "Human", paths: list[Path]) -> None:
    """Files stand for people by default, unless their own column says otherwise."""
    for column in ("participant", "subject"):
        with suppress(JastrowError):
            reading: dict[str, Any] = {"sheets": human.sheet, "encoding": human.encoding, "decimal": human.decimal}
            names = [set(formats.read(path, [column], **reading)[column]) - {""} for path in paths]
            if max(map(len, names)) > 1 or sum(map(len, names)) > len(set().union(*names)):
                break
    else:
        return
    raise JastrowError(
        f"By their column {column!r}, these files are not one for each person. Set participant = {column!r} or, to "
        "take each file as an observer all the same, participant = '@file'."
    )


def _participants(human: "Human", names: pd.Series, files: pd.Series) -> pd.Series:
    known = pd.DataFrame({"name": names, "file": files}).dropna().drop_duplicates().query("name != ''")
    if human.participant is None and "participant" not in human.pattern and known["name"].duplicated().any():
        raise JastrowError(
            f"Several files are called {known['name'][known['name'].duplicated()].iloc[0]!r}. If their folders name "
            "the participants, set participant = '@path' with a `pattern`; if they are one person, participant = "
            "'@file'."
        )
    if not human.case_sensitive:
        spellings = known["name"].drop_duplicates()
        if (twins := spellings[spellings.str.casefold().duplicated(keep=False)]).size:
            first, second = sorted(twins, key=str.casefold)[:2]
            raise JastrowError(
                f"Are participants {first!r} and {second!r} one person? Spell them alike, or set `case_sensitive`."
            )
    # Some programs write the participant once, on the first row.
    sole = known.drop_duplicates("file", keep=False).set_index("file")["name"]
    return names.mask(names == "", files.map(sole).astype(object).fillna(""))


def _one_spelling(human: "Human", cells: pd.Series) -> pd.Series:
    if human.case_sensitive:
        return cells
    commonest = {
        cell.casefold(): cell
        for cell in reversed(cells.value_counts().sort_index().sort_values(ascending=False, kind="stable").index)
    }
    return _each(cells, lambda cell: commonest[cell.casefold()])


def _stimulus_ids(cells: pd.Series, stimuli: xr.Dataset | None) -> np.ndarray:
    if stimuli is None:
        return np.asarray(cells)
    design = jastrow.factors(stimuli)
    files = list(design["file"]) if "file" in design else jastrow.slugs(design.index)
    return np.array([*design.index, ""], object)[jastrow.match_names(cells, list(design.index), "stimulus", files)]


def _choices(human: "Human", rows: _Rows, said: pd.Series) -> pd.Series:
    """Which answers are positive, once it is sure that there are only two kinds."""
    answered, place, spell = rows.answered, rows.place, _speller(human)
    keyed = _each(rows.values.get("positive_column", said), spell)
    given = said[answered].value_counts()
    listing = ", ".join(f"{answer!r} ({count} times)" for answer, count in given[:8].items())
    if human.positive_column:
        positive, negative = set(keyed[answered]), set(map(spell, human.negative))
        if "" in positive:
            raise JastrowError(f"{place(answered & (keyed == ''))}: {human.positive_column!r} is empty. Fill it in.")
    elif human.positive:
        positive, negative = set(map(spell, human.positive)), set(map(spell, human.negative))
    else:
        positive, negative = {"1", "true", "True"}, set(map(spell, human.negative)) or {"0", "false", "False"}
    if positive & negative and not human.positive_column:
        raise JastrowError(f"{min(positive & negative)!r} is both `positive` and `negative`. Remove it from one.")
    if given.empty or ((human.positive or human.positive_column) and not positive & set(given.index)):
        raise JastrowError(
            f"The positive answer {' or '.join(sorted(positive))} never occurs in {human.response!r}, which has: "
            f"{listing or 'nothing'}."
        )
    others = [answer for answer in given.index if answer not in positive | negative]
    if not negative and not others and (said[~answered].str.casefold() == "na").any():
        raise JastrowError("Is 'na' the other answer, or no answer? List it in `negative`, or name the real one there.")
    # With no `negative` named, the commonest other answer is taken for it.
    if strays := others if negative or (human.positive_column and len(positive) > 1) else others[1:]:
        raise JastrowError(
            f"{place(said == strays[0])}: the answer {strays[0]!r} is neither positive nor negative. "
            f"{human.response!r} has: {listing}. "
            "List it in `positive`, `negative` or `missing`, or leave its rows out with `where`."
        )
    return said == keyed if human.positive_column else said.isin(positive)
