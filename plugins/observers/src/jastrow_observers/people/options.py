"""How to read people's files."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

import jastrow
from jastrow import FilePattern, Many, Pairs, Word, kit

ROLES = ("participant", "stimulus", "group")
COUNTED = ("k", "proportion", "percent")
TAKEN = {*ROLES, "observer", "human", "trial", "response", "rt", "p", "k", "n", "excluded", "reading", "mass", "shown"}


class Reading(jastrow.Component):
    """The options of `human`."""

    files: Many[FilePattern]
    """Paths, with wildcards if you like."""
    response: str = "response"
    """The column with the answer. For a wide table, a wildcard such as `morph_*`."""
    positive: Many[Word] = ()
    """The answers that count as 1. By default the column must hold 1 and 0, or true and false."""
    negative: Many[Word] = ()
    """The answers that count as 0. Any third answer is an error. By default the only other one, which is then named."""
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
    """COLUMN=VALUE keeps only those rows. A value may be a range (1-4), a bound (>=5) or an exclusion (!practice)."""
    recode: Pairs[Pairs[Many[Word]]] = {}
    """FACTOR.NEW=OLD renames values of a factor or of `group`, as in block.early=1-4. Others stay as they are."""
    group: str | None = None
    """The column with each participant's group."""
    label: str = "people"
    """The group's name, where no column has it."""
    prefix: str = ""
    """Put before each participant's name, where two steps use the same ids for different people."""
    task: Literal["choice", "category", "rating", "adjustment"] = "choice"
    """A choice has two answers, and a category is one of several. A rating or an adjustment is a number."""
    scale: Many[Word] = ()
    """For ratings: the lowest and the highest, or else the words from low to high, which score 1, 2 and so on."""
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
    proportion: str | None = None
    """In place of `k`: the column with the share of positive answers, from 0 to 1."""
    percent: str | None = None
    """In place of `k`: the column with that share, from 0 to 100."""
    n: str | None = None
    """For counts: the column with the number of trials, or that number if all rows share it."""
    press: Literal["first", "last"] | None = None
    """Which counts, where a trial lists several keys and their times."""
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
    min_trials: int | None = Field(default=None, ge=1)
    """Exclude people who have fewer answered trials than this, once single trials have been excluded."""
    ends: str | None = None
    """The factor at whose lowest and highest level `max_end_errors` judges people."""
    max_end_errors: float | None = Field(default=None, ge=0, lt=1)
    """Exclude people whose share of errors at the `ends` is above this."""
    end_levels: Many[Word] = ()
    """The levels or ranges that count as ends, in place of the lowest and the highest."""
    keep_unfinished: bool = False
    """For jastrow's own trials: count sessions that were not finished. By default they are marked as excluded."""
    header: str = "auto"
    """The line of the column names, or `none` for columns called 1, 2 and so on. By default the line is found."""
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

    @field_validator("header", mode="before")
    @classmethod
    def _line_or_none(cls, value: Any) -> str:
        text = str(value).strip().lower()
        text = {"false": "none", "true": "auto"}.get(text, text)
        if not re.fullmatch(r"auto|none|[1-9]\d*", text):
            raise ValueError(f"write auto, none, or a line's number from 1, not {value!r}")
        return text

    @field_validator("recode", mode="before")
    @classmethod
    def _dotted_names(cls, value: Any) -> Any:
        items = [value] if isinstance(value, str) else value
        if not isinstance(items, list | tuple):
            return items
        codes: dict[str, list[str]] = {}
        for item in map(str, items):
            if not (parts := re.fullmatch(r"([^.=]+)\.([^=]+=.*)", item)):
                raise ValueError(f"write FACTOR.NEW=OLD, as in block.early=1-4, not {item!r}")
            codes.setdefault(parts[1].strip(), []).append(parts[2])
        return codes

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        for name in [*self.pattern, *self.previous]:
            if name not in self.columns() and name != "participant":
                raise kit.unknown("factor", name, self.columns(), "`pattern` and `previous` take a NAME from `factor`.")
        if taken := TAKEN & set(self.factor):
            raise ValueError(
                f"a factor cannot be called {min(taken)!r}; use the option of that name, or choose another"
            )
        if self.is_several_way() and "category" in self.factor:
            raise ValueError("with several answers, `category` names those; keep that column as in truth=category")
        if self.previous and not self.where:
            raise ValueError("`previous` needs `where`, to tell the response rows from those before them")
        if self.swap and self.truth:
            raise ValueError("`swap` has no meaning with `truth`, which already holds each trial's right key")
        if (self.ends is None) != (self.max_end_errors is None) or (self.end_levels and not self.ends):
            raise ValueError("errors at the ends need both `ends`, a factor, and `max_end_errors`, a share")
        if (self.rt_min or 0) >= (self.rt_max or 100):
            raise ValueError("`rt_min` must be below `rt_max`, and both in seconds")
        return self

    @model_validator(mode="after")
    def _has_one_kind_of_answer(self) -> Self:
        if (self.counted() is None) != (self.n is None):
            raise ValueError("counts need both `n` and one of `k`, `proportion` and `percent`")
        kinds = [f"`{key}`" for key in ("positive", "positive_column", "truth", *COUNTED) if getattr(self, key)]
        kinds += [f"task = {self.task!r}"] if self.task in ("rating", "adjustment") else []
        if len(kinds) > 1:
            raise ValueError(f"give only one of {' and '.join(kinds)}")
        of_two = [key for key in ("positive", "negative", "positive_column", "swap", *COUNTED) if getattr(self, key)]
        if self.is_several_way() and (of_two or self.task in ("rating", "adjustment")):
            fix = "a rating's words go in `scale`" if self.task == "rating" else "remove it"
            raise ValueError(f"`{[*of_two, 'task'][0]}` does not go with several answers; {fix}")
        if self.scale and self.task != "rating":
            raise ValueError("`scale` needs task = 'rating'")
        if self.task == "rating" and self.negative:
            raise ValueError("`negative` does not go with ratings; remove it")
        if self.task == "rating" and self.swap and not self.scale:
            raise ValueError("`swap` needs the `scale` that it is to reverse")
        limits = self.scale_limits()
        if len(self.scale) == 1 or (limits and limits[0] >= limits[1]):
            raise ValueError("`scale` takes the lowest and then the highest rating, or the words from low to high")
        return self

    def is_several_way(self) -> bool:
        return self.task == "category" or bool(self.categories)

    def counted(self) -> str | None:
        """The column with the number or the share of positive answers."""
        return self.k or self.proportion or self.percent

    def scale_limits(self) -> tuple[float, float] | None:
        """The lowest and the highest rating, if the scale is one of numbers."""
        try:
            points = [float(point) for point in self.scale]
        except ValueError:
            return None
        return (points[0], points[-1]) if points else None

    def columns(self) -> dict[str, str]:
        """The column behind each thing that is kept, the answer first. `k` also stands for a share."""
        answer: dict[str, str | None] = {"response": self.response}
        if self.counted():
            is_fixed = str(self.n).isdigit() and not str(self.counted()).isdigit() and self.header != "none"
            answer = {"k": self.counted(), "n": None if is_fixed else self.n}
        named = {key: getattr(self, key) for key in (*ROLES, "rt", "truth", "positive_column")}
        return {key: column for key, column in (answer | named | self.factor).items() if column}
