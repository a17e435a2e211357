"""Wide tables, which have a column for each stimulus, as a row for each answer."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from jastrow import JastrowError, kit

SUMMARY = re.compile(r"(?:^|[\W_])(total|sum|mean|avg|average|median|sd)$", re.IGNORECASE)
OF_QUALTRICS = re.compile(r"Q_[A-Z][A-Za-z]{2,}")
"""Its own columns, such as Q_RecaptchaScore and Q_TotalDuration."""


def has_wildcard(name: str) -> bool:
    return "*" in name or "?" in name


def lengthened(table: pd.DataFrame, columns: Sequence[str], source: str) -> pd.DataFrame:
    """With one column for each wildcard, and `@column` for the name that the first of `columns` had in the file.

    The columns of two wildcards are paired by the text that the wildcards stand for: `rt_3` goes with `key_3`.
    """
    wildcards = [name for name in columns if name not in table]
    if not wildcards:
        return table
    if columns[0] not in wildcards:
        raise JastrowError(f"{wildcards[0]!r} stands for several columns, so {columns[0]!r} needs a wildcard too.")
    single = [name for name in columns if name in table]
    members = _members(table.columns.drop(single), wildcards, source)
    answers = members[columns[0]]
    long = table[single].iloc[np.repeat(np.arange(len(table)), len(answers))]
    stacked = {"@column": np.tile(np.array(list(answers.values()), object), len(table))}
    for wildcard, own in members.items():
        if lacking := [name for stem, name in answers.items() if stem not in own]:
            raise JastrowError(f"{source}: no column of {wildcard!r} goes with {lacking[0]!r}. Narrow the wildcards.")
        stacked[wildcard] = table[[own[stem] for stem in answers]].to_numpy(object).ravel()
    return long.assign(**{name: pd.Series(cells, long.index, dtype=object) for name, cells in stacked.items()})


def _members(names: pd.Index, wildcards: list[str], source: str) -> dict[str, dict[str, str]]:
    """Each wildcard's columns, by what it stands for. Of `m_*` and `m_*_rt`, the longer one takes `m_3_rt`."""
    members, free = {}, list(names)
    for wildcard in sorted(wildcards, key=len, reverse=True):
        before, *_, after = re.split(r"[*?]", wildcard)
        own = kit.find_columns(free, [wildcard], source)
        members[wildcard] = {name[len(before) : len(name) - len(after)]: name for name in own}
        free = [name for name in free if name not in own]
    return members


def refuse_other_measures(names: Sequence[str]) -> None:
    """A wildcard easily takes in a column of means, or each answer's time."""
    known = set(names)
    for name in names:
        starts = (name[: gap.start()] for gap in re.finditer(r"[\s_.](?=[^\W\d])", name))
        if SUMMARY.search(name) or OF_QUALTRICS.fullmatch(name) or any(start in known for start in starts):
            raise JastrowError(
                f"The wildcard also fits {name!r}, which seems to hold something other than answers. Narrow the "
                f"wildcard, or leave the column out with where = '@column=!{name}'. If it does hold answers, list "
                "the columns to read in `where`, as @column=NAME."
            )
