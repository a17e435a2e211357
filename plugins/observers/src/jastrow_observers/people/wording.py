"""What the methods say of people's trials."""

from collections.abc import Iterator, Mapping, Sequence

import pandas as pd

from jastrow_observers.people.options import Reading


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"1 {singular}" if count == 1 else f"{count:,} {plural or singular + 's'}"


def row_name(trials: pd.DataFrame) -> str:
    """A trial that adjusts several bars has a row for each."""
    return "setting" if "bar" in trials and "task" in trials and (trials["task"] == "adjustment").all() else "trial"


def is_scored(options: Reading, trials: pd.DataFrame) -> bool:
    """Whether answers were marked right or wrong, so that a missing one counts as wrong."""
    return bool(options.truth) and "correct" in trials and not options.is_several_way()


def _size(trials: pd.DataFrame, row: str) -> str:
    return f"{counted(len(trials), row)} of {counted(trials['observer'].nunique(), 'person', 'people')}"


def _rule(pairs: Mapping[str, Sequence[str]]) -> str:
    return " and ".join(f"{column} = {' or '.join(values)}" for column, values in pairs.items())


def _unanswered(options: Reading, trials: pd.DataFrame) -> str:
    if not is_scored(options, trials):
        return f", of which {trials['response'].isna().sum():,} had no answer"
    if "answer" in options.factor:
        return ", any without an answer counting as wrong"
    count = (trials["answer"] == "").sum()
    return f", of which {count:,} had no answer{' and counted as wrong' if count else ''}"


def methods(options: Reading, trials: pd.DataFrame, other_rows: int) -> Iterator[str]:
    row, groups = row_name(trials), ", ".join(trials["group"].unique())
    who = "" if groups == "people" else f" ({groups})"
    yield f"We read {_size(trials, row)}{who}{_unanswered(options, trials)}."
    if other_rows:
        were = "row was not a trial" if other_rows == 1 else "rows were not trials"
        yield f"Another {other_rows:,} {were}{' with ' + _rule(options.where) if options.where else ''}."
    if options.swap:
        change = "The sign was reversed" if options.task == "adjustment" else "The two answers were swapped"
        yield f"{change} for {_rule(options.swap)}."
    excluded = trials["excluded"][trials["excluded"] != ""].value_counts()
    if len(excluded):
        yield f"We excluded {' and '.join(f'{count:,} ({reason})' for reason, count in excluded.items())}."
    used = trials[(trials["excluded"] == "") & trials["response"].notna()]
    yield f"That left {_size(used, row)}."
