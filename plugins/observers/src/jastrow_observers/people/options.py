"""How to read people's files."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

import jastrow
from jastrow import FilePattern, Many, Pairs, Word, kit

ROLES = ("participant", "stimulus", "group")
TAKEN = {*ROLES, "observer", "human", "trial", "response", "rt", "p", "k", "n", "excluded", "reading", "mass", "shown"}


class Reading(jastrow.Component):
    """The options of `human`."""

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
    task: Literal["choice", "category", "adjustment"] = "choice"
    """A choice has two answers, and a category is one of several. An adjustment's answer is a number."""
    categories: Many[Word] = ()
    """The words of several answers, which set the task `category`. Any other answer is an error. By default all that
    occur."""
    swap: Pairs[Many[Word]] = {}
    """COLUMN=VALUE, or participant=ID: for rows that meet all of these, `positive` and `negative` change places."""
    positive_column: str | None = None
    """A column that holds, for each trial, the answer that counts as 1."""
    truth: str | None = None
    """A column with the right answer. The response is then 1 for right and 0 for wrong or unanswered. For the task
    `category`, that goes to `correct` alone."""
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
    keep_unfinished: bool = False
    """For jastrow's own trials: count sessions that were not finished. By default they are marked as excluded."""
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
                raise kit.unknown("factor", name, self.columns(), "`pattern` and `previous` take a NAME from `factor`.")
        if taken := TAKEN & set(self.factor):
            raise ValueError(
                f"a factor cannot be called {min(taken)!r}; use the option of that name, or choose another"
            )
        if self.previous and not self.where:
            raise ValueError("`previous` needs `where`, to tell the response rows from those before them")
        if self.swap and self.truth:
            raise ValueError("`swap` has no meaning with `truth`, which already holds each trial's right key")
        if (self.k is None) != (self.n is None):
            raise ValueError("counts need both `k` and `n`")
        if sum(map(bool, (self.positive, self.positive_column, self.truth, self.k, self.task == "adjustment"))) > 1:
            raise ValueError("give only one of `positive`, `positive_column`, `truth`, counts and task = 'adjustment'")
        of_two = [key for key in ("positive", "negative", "positive_column", "swap", "k") if getattr(self, key)]
        if self.is_several_way() and (of_two or self.task == "adjustment"):
            raise ValueError(f"`{[*of_two, 'task'][0]}` does not go with several answers; remove it")
        if (self.rt_min or 0) >= (self.rt_max or 100):
            raise ValueError("`rt_min` must be below `rt_max`, and both in seconds")
        return self

    def is_several_way(self) -> bool:
        return self.task == "category" or bool(self.categories)

    def columns(self) -> dict[str, str]:
        """The column behind each thing that is kept, the answer first."""
        answer = {"k": self.k, "n": self.n} if self.k else {"response": self.response}
        named = {key: getattr(self, key) for key in (*ROLES, "rt", "truth", "positive_column")}
        return {key: column for key, column in (answer | named | self.factor).items() if column}
