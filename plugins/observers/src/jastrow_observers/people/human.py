"""People's trials, from any lab's files or from jastrow's own browser tasks."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

import jastrow
from jastrow import FilePattern, JastrowError, Many, Pairs, Word

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

ROLES = ("participant", "stimulus", "group")


class Human(jastrow.Observer):
    """People's trials, from CSV, TSV, JSON, xlsx or MATLAB files, or from `jastrow experiment`.

    Only the columns that you name are kept. In place of a column, @file is the file's name, @path its path, and
    @list the name of the JSON or MATLAB list that holds the trial.
    """

    name: ClassVar[str] = "human"
    needs_stimuli: ClassVar[bool] = False

    files: Many[FilePattern]
    """Paths, with wildcards if you like."""
    response: str = "response"
    """The column with the answer."""
    positive: Many[Word] = ()
    """The answers that count as 1. By default the column must hold 1 and 0, or true and false."""
    negative: Many[Word] = ()
    """The answers that count as 0. Any third answer is an error."""
    missing: Many[Word] = ()
    """Further texts that mean no answer, beside an empty cell, NA, n/a, NaN and null."""
    participant: str | None = None
    """The column with the participant. Without it, each file is one observer, named by its stem."""
    stimulus: str | None = None
    """The column with the image's file name or id. The stimuli then supply the factors."""
    factor: Pairs[str] = {}
    """NAME=COLUMN keeps a column as a factor. NAME alone keeps the column of that name."""
    pattern: Pairs[re.Pattern[str]] = {}
    """NAME=REGEX cuts the value of a factor, or of `participant`, `stimulus` or `group`, out of its cell."""
    previous: Many[str] = ()
    """Factors, or `stimulus`, whose value sits on a row before the response's."""
    where: Pairs[Many[Word]] = {}
    """COLUMN=VALUE keeps only those rows."""
    group: str | None = None
    """The column with each participant's group."""
    label: str = "people"
    """The group's name, where no column has it."""
    prefix: str = ""
    """Put before each participant's name, where two steps use the same ids for different people."""
    task: Literal["choice", "adjustment"] = "choice"
    """An adjustment's answer is a number."""
    swap: Pairs[Many[Word]] = {}
    """COLUMN=VALUE, or participant=ID: for rows that meet all of these, `positive` and `negative` change places."""
    positive_column: str | None = None
    """A column that holds, for each trial, the answer that counts as 1."""
    truth: str | None = None
    """A column with the right answer. The response is then 1 for right and 0 for wrong or unanswered."""
    k: str | None = None
    """For counts: the column with the number of positive answers."""
    n: str | None = None
    """For counts: the column with the number of trials."""
    rt: str | None = None
    """The column with the response time."""
    rt_unit: Literal["s", "ms"] = "s"
    """That column's unit."""
    rt_min: float | None = Field(default=None, ge=0)
    """Mark trials faster than this, in seconds, as excluded."""
    rt_max: float | None = Field(default=None, gt=0, le=100)
    """Mark trials slower than this, in seconds, as excluded."""
    exclude: Many[Word] = ()
    """Participants to mark as excluded."""
    sheet: Many[str] = ()
    """A workbook's sheets to read. By default the one that has the columns."""
    decimal: Annotated[str, Field(pattern="^[.,]$")] | None = None
    """The decimal mark, where the numbers leave that open."""
    encoding: str = "utf-8-sig"
    """The encoding of text files."""
    case_sensitive: bool = False
    """Keep apart answers, factor values and participants that differ only in letter case."""

    @field_validator("factor", mode="before")
    @classmethod
    def _bare_names(cls, value: Any) -> Any:
        items = [value] if isinstance(value, str) else value
        return items if isinstance(items, dict) else [item if "=" in item else f"{item}={item}" for item in items]

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        for name in [*self.pattern, *self.previous]:
            if name not in self.columns() and name != "participant":
                raise jastrow.unknown(
                    "factor", name, self.columns(), "`pattern` and `previous` take a NAME from `factor`."
                )
        for name in set(self.factor) & {
            *ROLES,
            "observer",
            "response",
            "rt",
            "p",
            "k",
            "n",
            "excluded",
            "trial",
            "human",
            *("reading", "mass", "shown"),
        }:
            raise ValueError(f"a factor cannot be called {name!r}; use the option of that name, or choose another")
        if self.previous and not self.where:
            raise ValueError("`previous` needs `where`, to tell the response rows from those before them")
        if self.swap and self.truth:
            raise ValueError("`swap` has no meaning with `truth`, which already holds each trial's right key")
        if (self.k is None) != (self.n is None):
            raise ValueError("counts need both `k` and `n`")
        if sum(map(bool, (self.positive, self.positive_column, self.truth, self.k, self.task == "adjustment"))) > 1:
            raise ValueError("give only one of `positive`, `positive_column`, `truth`, counts and task = 'adjustment'")
        if (self.rt_min or 0) >= (self.rt_max or 100):
            raise ValueError("`rt_min` must be below `rt_max`, and both in seconds")
        return self

    def columns(self) -> dict[str, str]:
        """The column behind each thing that is kept, the answer first."""
        answer = {"k": self.k, "n": self.n} if self.k else {"response": self.response}
        named = {key: getattr(self, key) for key in (*ROLES, "rt", "truth", "positive_column")}
        return {key: column for key, column in (answer | named | self.factor).items() if column}

    def preflight(self) -> None:
        from jastrow_observers.people import collected, rows

        super().preflight()
        paths = self.input_files()
        if collected.is_ours(paths[0]):
            collected.require_trials(paths)
        elif paths[0].stat().st_size < 5_000_000:
            rows.cells_of(self, paths[0])

    def input_files(self) -> list[Path]:
        return jastrow.find_files(self.files)

    def fingerprint(self) -> Any:
        named = "@path" in self.columns().values()
        return [(path.as_posix() if named else path.name, jastrow.hash_file(path)) for path in self.input_files()]

    def observe(self, stimuli: xr.Dataset | None = None) -> xr.Dataset:
        from jastrow_observers.people import collected, parsing

        paths, seen = self.input_files(), dict[str, Path]()
        for path in paths:
            if (first := seen.setdefault(jastrow.hash_file(path), path)) != path:
                raise JastrowError(f"{path} is a copy of {first}, so its trials would count twice. Remove one.")
        ours = [collected.is_ours(path) for path in paths]
        if any(ours) and not all(ours):
            raise JastrowError(
                "These files mix jastrow's own trials with other formats. Read each kind in its own step."
            )
        frame = collected.read(self, paths, stimuli) if all(ours) else parsing.read(self, paths, stimuli)
        return self.stamp(jastrow.combine(jastrow.responses(self._exclude(frame)), stimuli), **frame.attrs)

    def _exclude(self, frame: pd.DataFrame) -> pd.DataFrame:
        import numpy as np

        reasons = np.array(frame["excluded"] if "excluded" in frame else [""] * len(frame), object)
        rules = {}
        if self.exclude:
            rules["participant excluded"] = jastrow.select(
                frame.rename(columns={"observer": "participant"}), {"participant": self.exclude}
            )
        if (self.rt_min or self.rt_max) and "rt" not in frame:
            raise JastrowError("Response-time limits need response times. Name their column in `rt`.")
        if self.rt_min:
            rules[f"faster than {self.rt_min:g} s"] = frame["rt"] < self.rt_min
        if self.rt_max:
            rules[f"slower than {self.rt_max:g} s"] = frame["rt"] > self.rt_max
        for reason, applies in rules.items():
            reasons[np.asarray(applies) & (reasons == "")] = reason
        return frame.assign(excluded=reasons, human=True, observer=self.prefix + frame["observer"])

    def report(self, result: xr.Dataset) -> Iterable[jastrow.Block]:
        import pandas as pd

        trials = jastrow.trials(result)
        fate = trials["excluded"].where(
            trials["excluded"] != "", trials["response"].isna().map({True: "unanswered", False: "used"})
        )
        counts = pd.crosstab([trials["observer"], trials["group"]], fate)
        counts = counts.reindex(columns=list(dict.fromkeys(["used", "unanswered", *counts.columns])), fill_value=0)
        counts.insert(0, "trials", counts.sum(axis=1))
        yield jastrow.TableBlock(
            "trials", counts.reset_index(), "Each person's trials: used, unanswered, or excluded and why."
        )

    def methods(self, result: xr.Dataset) -> str:
        trials = jastrow.trials(result)
        other = jastrow.provenance(result).get("other_rows")

        def rule(pairs: dict[str, tuple[str, ...]]) -> str:
            return " and ".join(f"{column} = {' or '.join(values)}" for column, values in pairs.items())

        reasons = [f"{count:,} ({reason})" for reason, count in trials["excluded"].value_counts().items() if reason]
        used = trials[(trials["excluded"] == "") & trials["response"].notna()]
        return (
            f"We read {len(trials):,} trials of {trials['observer'].nunique()} people, of which "
            f"{trials['response'].isna().sum():,} had no answer. "
            + (
                f"Another {other:,} rows were not trials{' with ' + rule(self.where) if self.where else ''}. "
                if other
                else ""
            )
            + (f"The two answers were swapped for {rule(self.swap)}. " if self.swap else "")
            + (f"We excluded {' and '.join(reasons)}. " if reasons else "")
            + f"That left {len(used):,} trials of {used['observer'].nunique()} people."
        )
