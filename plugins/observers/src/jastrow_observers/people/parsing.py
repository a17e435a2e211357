"""From the cells of other labs' files to trials. Nothing doubtful is counted silently."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow import JastrowError, kit
from jastrow_observers.people.options import Reading
from jastrow_observers.people.rows import Rows, each, speller, trial_rows

MOST_CATEGORIES = 1000


def read(options: Reading, paths: list[Path], stimuli: xr.Dataset | None) -> pd.DataFrame:
    rows = trial_rows(options, paths)
    frame = _conditions(options, rows.values, stimuli)
    frame.attrs["other_rows"] = rows.others
    # Its 1 then stands for no one word, and must not be aligned with other sources' words.
    frame.attrs["own_coding"] = bool(options.swap or options.positive_column or "answer" in options.factor)
    if options.rt:
        frame["rt"] = rows.numbers("rt") / (1000 if options.rt_unit == "ms" else 1)
        if not 0.01 < (typical := frame["rt"].median()) < 100 and typical > 0:
            raise JastrowError(
                f"The median of {options.rt!r} would be {typical:g} seconds. Set `rt_unit` to 'ms' or 's' to match."
            )
    stated = {"task": "category" if options.is_several_way() else options.task, **_words(options, rows)}
    # A factor of the user's may have one of these names.
    stated = {name: values for name, values in stated.items() if name not in options.factor}
    if options.is_several_way():
        frame.attrs["categories"] = _categories(options, rows)
    return frame.assign(**stated, **_answers(options, rows))


def _words(options: Reading, rows: Rows) -> dict[str, Any]:
    """The answers as they were given, where the options name them."""
    if not (options.positive or options.positive_column or options.truth or options.is_several_way()):
        return {}
    return {"answer": each(rows.values["response"], speller(options)).where(rows.answered, "")}


def _conditions(options: Reading, values: pd.DataFrame, stimuli: xr.Dataset | None) -> pd.DataFrame:
    """Who answered each trial, and what it showed."""
    frame = pd.DataFrame({"observer": values["participant"]})
    frame["group"] = _one_spelling(options, values["group"]) if options.group else options.label
    if len(mixed := frame.drop_duplicates()["observer"].loc[lambda names: names.duplicated()]):
        raise JastrowError(
            f"Participant {mixed.iloc[0]!r} is in two groups. For a condition within people, use `factor`."
        )
    # A code such as 0 for no answer may well be a real level.
    words = [text for text in options.missing if text.isalpha()]
    for name, column in options.factor.items():
        levels = _one_spelling(options, values[name].mask(values[name].isin(words), "").rename(column))
        frame[name] = kit.typed(levels, options.decimal, ids=name not in options.pattern)
    if options.stimulus:
        frame["stimulus"] = _stimulus_ids(values["stimulus"], stimuli)
    return frame


def _answers(options: Reading, rows: Rows) -> dict[str, Any]:
    values, spell, swapped = rows.values, speller(options), np.array(False)
    if options.swap:
        swapped = kit.select(rows.cells.assign(participant=values["participant"]), options.swap, spell)
    if options.k:
        k, n = rows.numbers("k"), rows.numbers("n")
        return {"k": np.where(swapped, n - k, k), "n": n}
    if options.task == "adjustment":
        return {"response": rows.numbers("response") * np.where(swapped, -1, 1)}
    said = each(values["response"], spell)
    scored = {"correct": _rightness(options, rows, said)} if options.truth else {}
    if options.is_several_way():
        places = pd.Index(_categories(options, rows)).get_indexer(said)
        return {"response": np.where(rows.answered, places, np.nan), **scored}
    if options.truth:
        return {"response": scored["correct"], **scored}
    return {"response": np.where(rows.answered, _choices(options, rows, said).to_numpy(bool) ^ swapped, np.nan)}


def _categories(options: Reading, rows: Rows) -> list[str]:
    said = each(rows.values["response"], speller(options))
    given = sorted(said[rows.answered].unique())
    words = list(dict.fromkeys(map(speller(options), options.categories))) or given
    if strays := [word for word in given if word not in words]:
        raise JastrowError(
            f"{rows.place(said == strays[0])}: the answer {strays[0]!r} is none of the `categories`. "
            "List it there or in `missing`, or leave its rows out with `where`."
        )
    if not 2 <= len(words) <= MOST_CATEGORIES:
        raise JastrowError(
            f"{options.response!r} has {len(words):,} different answers, and 2 to {MOST_CATEGORIES:,} are allowed. "
            "Check `response`, or list the `categories`."
        )
    return words


def _rightness(options: Reading, rows: Rows, said: pd.Series) -> pd.Series:
    values, spell = rows.values, speller(options)
    if (empty := values["truth"] == "").any():
        raise JastrowError(f"{rows.place(empty)}: {options.truth!r} is empty. Leave such rows out with `where`.")
    right = (said == each(values["truth"], spell)) & rows.answered
    if not right.any():
        raise JastrowError(
            f"No answer in {options.response!r} ever equals {options.truth!r}. Check that they use the same codes."
        )
    return right


def _one_spelling(options: Reading, cells: pd.Series) -> pd.Series:
    if options.case_sensitive:
        return cells
    commonest = {
        cell.casefold(): cell
        for cell in reversed(cells.value_counts().sort_index().sort_values(ascending=False, kind="stable").index)
    }
    return each(cells, lambda cell: commonest[cell.casefold()])


def _stimulus_ids(cells: pd.Series, stimuli: xr.Dataset | None) -> np.ndarray:
    if stimuli is None:
        return np.asarray(cells)
    design = jastrow.factors(stimuli)
    files = list(design["file"]) if "file" in design else kit.slugs(design.index)
    return np.array([*design.index, ""], object)[kit.match_names(cells, list(design.index), "stimulus", files)]


def _choices(options: Reading, rows: Rows, said: pd.Series) -> pd.Series:
    """Which answers are positive, once it is sure that there are only two kinds."""
    answered, place, spell = rows.answered, rows.place, speller(options)
    keyed = each(rows.values.get("positive_column", said), spell)
    given = said[answered].value_counts()
    listing = ", ".join(f"{answer!r} ({count} times)" for answer, count in given[:8].items())
    if options.positive_column:
        positive, negative = set(keyed[answered]), set(map(spell, options.negative))
        if "" in positive:
            raise JastrowError(f"{place(answered & (keyed == ''))}: {options.positive_column!r} is empty. Fill it in.")
    elif options.positive:
        positive, negative = set(map(spell, options.positive)), set(map(spell, options.negative))
    else:
        positive, negative = {"1", "true", "True"}, set(map(spell, options.negative)) or {"0", "false", "False"}
    if positive & negative and not options.positive_column:
        raise JastrowError(f"{min(positive & negative)!r} is both `positive` and `negative`. Remove it from one.")
    if given.empty or ((options.positive or options.positive_column) and not positive & set(given.index)):
        raise JastrowError(
            f"The positive answer {' or '.join(sorted(positive))} never occurs in {options.response!r}, which has: "
            f"{listing or 'nothing'}."
        )
    others = [answer for answer in given.index if answer not in positive | negative]
    if not negative and not others and (said[~answered].str.casefold() == "na").any():
        raise JastrowError("Is 'na' the other answer, or no answer? List it in `negative`, or name the real one there.")
    # With no `negative` named, the commonest other answer is taken for it.
    if strays := others if negative or (options.positive_column and len(positive) > 1) else others[1:]:
        raise JastrowError(
            f"{place(said == strays[0])}: the answer {strays[0]!r} is neither positive nor negative. "
            f"{options.response!r} has: {listing}. "
            "List it in `positive`, `negative` or `missing`, or leave its rows out with `where`."
        )
    return said == keyed if options.positive_column else said.isin(positive)
