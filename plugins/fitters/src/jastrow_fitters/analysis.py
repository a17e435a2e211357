"""What all these fitters share: choosing trials, and naming conditions."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import jastrow
from jastrow import JastrowError, Many, Pairs, Word, kit

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd
    import xarray as xr

T = TypeVar("T")


class Analysis(jastrow.Fitter):
    where: Pairs[Many[Word]] = {}
    """FACTOR=VALUE uses only those trials. A value may be a range (1-4), a bound (>=5) or an exclusion (!practice). A
    group that lacks the factor keeps all of its own."""

    def factors_needed(self) -> list[str]:
        return [*self.where, *self.factors()]

    def factors(self) -> list[str]:
        """Those that it analyses."""
        return []

    def trials(self, responses: xr.Dataset) -> pd.DataFrame:
        """The chosen trials, with the answers of excluded ones blanked."""
        import numpy as np

        from jastrow_fitters.images import sets_by_image

        frame = jastrow.trials(responses)
        for factor in self.factors():
            if factor not in frame:
                known = frame.columns.difference(["response", "excluded", "image_hash"])
                raise kit.unknown(
                    "factor", factor, known, "A column of people's files is kept only if `factor` names it."
                )
        if {"set", "stimulus", "image_hash"} <= set(frame):
            frame["set"] = sets_by_image(frame)
        frame = frame[self._chosen(frame)].reset_index(drop=True)
        for column in {"response", "p", "correct", "reading"} & set(frame):
            frame[column] = np.where(frame["excluded"] == "", kit.numbers(frame[column]), np.nan)
        return frame

    def _chosen(self, frame: pd.DataFrame) -> np.ndarray:
        import numpy as np

        chosen, matched = np.ones(len(frame), bool), np.zeros(len(frame), bool)
        for factor, values in self.where.items():
            matches = kit.select(frame, {factor: values})
            chosen &= matches | lacks(frame, factor)
            matched |= matches
        if self.where and not (chosen & matched).any():
            raise JastrowError(f"No trial meets all of {dict(self.where)} at once. Loosen `where`.")
        return chosen


def values_of(fitter: jastrow.Fitter, holder: type[T]) -> T:
    """The dataclass `holder`, filled with the fitter's options that have its fields' names."""
    return holder(**{name: getattr(fitter, name) for name in holder.__annotations__})


def is_blank(values: pd.Series) -> pd.Series:
    return values.isna() | (values == "")


def lacks(frame: pd.DataFrame, factor: str) -> np.ndarray:
    """The trials of groups that have no value of `factor` at all."""
    return is_blank(frame[factor]).groupby(frame["group"]).transform("all").to_numpy()


def are_not_choices(frame: pd.DataFrame) -> pd.Series:
    """The trials that state another task and, where none is stated, those of observers whose responses rule it out."""
    is_no_code = frame["response"].notna() & ~frame["response"].isin([0, 1])
    task = frame.get("task", "")
    is_other = (task == "category") | (task == "rating") | (task == "adjustment")
    return is_other | ((task != "choice") & is_no_code.groupby(frame["observer"]).transform("any"))


def require_choices(frame: pd.DataFrame) -> None:
    fix = "Leave that observer out or, for adjustments, use `strength`."
    if "task" in frame and len(other := frame[frame["task"] == "category"]):
        raise JastrowError(
            f"{other['observer'].iloc[0]} chose among several answers, but this fit takes two. "
            "For a curve, name one of them in `category`."
        )
    if len(other := frame[frame["response"].notna() & ~frame["response"].isin([0, 1])]):
        who, response = other.iloc[0][["observer", "response"]]
        raise JastrowError(f"{who} gave the response {response:g}, but a choice is 1 or 0. {fix}")
    if len(other := frame[are_not_choices(frame)]):
        who, task = other.iloc[0][["observer", "task"]]
        raise JastrowError(f"The task of {who} is {task}, but this fit takes choices between two answers. {fix}")


def shown(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value)


def condition(factors: Iterable[str], values: Iterable[Any]) -> str:
    """A name such as "guidance 7.5"; "all" where there are no factors."""
    return ", ".join(f"{factor} {shown(value)}" for factor, value in zip(factors, values, strict=True)) or "all"


def listing(items: Iterable[str], most: int = 8) -> str:
    names = list(items)
    names = names if len(names) <= most else [*names[:most], f"{len(names) - most} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
