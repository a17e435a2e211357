"""What a browser experiment can be told to do."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Self

from pydantic import Field, model_validator

import jastrow
from jastrow import Input, Many, Pairs, Stimuli, Word, kit
from jastrow_observers.experiment.design import Task
from jastrow_observers.experiment.keys import spelt
from jastrow_observers.experiment.texts import CONSENT

MOST_CATEGORIES = 26
MOST_POINTS = 11
TIMED = ("choice", "category", "rating")
TASKS_OF_OPTION = {
    "choices": ("choice",),
    "categories": ("category",),
    "scale": ("rating",),
    "ends": ("rating",),
    "prompt": TIMED,
    "confidence": TIMED,
    "catch_trials": TIMED,
    "timeout": TIMED,
    "mask": TIMED,
}


class Settings(jastrow.Component):
    """The options of `experiment build`."""

    stimuli: Input[Stimuli]
    """The images to show."""
    task: Task = "choice"
    """A choice of two words, a category out of several, a rating, or setting bars to the tilts seen in the image."""
    choices: tuple[str, str] | None = None
    """For a choice: the words for response 0 and response 1."""
    categories: Many[Word] = ()
    """The words of several answers, in their order on the screen. They set the task `category`."""
    scale: tuple[int, int] = (1, 7)
    """For a rating: the lowest and the highest number."""
    ends: tuple[str, str] | None = None
    """For a rating: the words at the low and the high end."""
    prompt: str | None = None
    """The question above the answers. A rating needs one."""
    confidence: int | None = Field(default=None, ge=2, le=9)
    """After each answer, ask for confidence from 1 to this number."""
    title: str = "A study of perception"
    """The page's title."""
    consent: str = CONSENT
    """The consent text. Replace it with the one that your ethics board approved."""
    instructions: str | None = None
    """By default, a description of the task and its keys."""
    debriefing: str = "Thank you for taking part."
    """The last page's text."""
    texts: Pairs[str] = {}
    """NAME=TEXT replaces a button's or a short message's text, to translate it. The manual lists the names."""
    questions: Pairs[str] = {}
    """NAME=QUESTION, asked before the task and answered in free text."""
    keys: Many[str] = ()
    """For a choice: left and right (f, j). For an adjustment: coarse and fine counter-clockwise, then fine and coarse
    clockwise (d, f, j, k). For categories or a rating: one for each answer."""
    duration: int = Field(default=500, ge=10, le=60_000)
    """How long the image is shown, in ms. In an adjustment it stays."""
    fixation: int = Field(default=0, ge=0, le=10_000)
    """How long a cross is shown before it, in ms."""
    mask: int = Field(default=0, ge=0, le=10_000)
    """How long a noise mask is shown after it, in ms."""
    gap: int = Field(default=250, ge=0, le=10_000)
    """The blank between trials, in ms. It is lengthened where the answers would return within 500 ms."""
    timeout: int | None = Field(default=None, ge=100)
    """How long to wait for an answer, in ms. By default for ever."""
    repeats: int = Field(default=1, ge=1, le=100)
    """How often each image is shown."""
    practice: int | None = Field(default=None, ge=0, le=1000)
    """Practice trials. By default 30 for an adjustment, and else none."""
    blocks: int | None = Field(default=None, ge=1, le=100)
    """Blocks, with a rest between them. By default 4 for an adjustment, and else 1."""
    rest: int = Field(default=0, ge=0, le=3600)
    """The shortest rest, in seconds. The Skye paper's was 300."""
    counterbalance: bool = True
    """For a choice: swap the two sides for every second participant."""
    catch_trials: int = Field(default=0, ge=0, le=100)
    """Trials that show no image, but say which answer to give."""
    catch_errors: int = Field(default=1, ge=0)
    """A participant who fails more catch trials than this is marked as excluded."""
    bars: int = Field(default=4, ge=1, le=8)
    """For an adjustment: the number of bars to set."""
    steps: tuple[float, float] = (0.5, 0.1)
    """For an adjustment: the coarse and the fine step, in degrees."""
    degrees: float | None = Field(default=None, gt=0, lt=90)
    """The image's width in degrees of visual angle, by calibration with a bank card. The Skye paper's was 13.28."""
    distance: float = Field(default=57, gt=0)
    """The viewing distance that participants are asked to keep, in cm."""
    nearest: float = Field(default=25, gt=0)
    """Where the image does not fit at `distance`: the nearest that anyone is asked to come, in cm."""
    background: int = Field(default=200, ge=128, le=255)
    """The page's grey level."""
    id_parameter: str = "participant"
    """The link's parameter that holds the participant's id, such as PROLIFIC_PID. Without one, the id is random."""
    completion: str | None = Field(default=None, pattern=r"^https?://\S+$")
    """A link to offer once every trial is saved."""

    @model_validator(mode="before")
    @classmethod
    def _categories_set_the_task(cls, given: Any) -> Any:
        if isinstance(given, Mapping) and given.get("categories"):
            return {"task": "category", **given}
        return given

    @model_validator(mode="after")
    def _suits_task(self) -> Self:
        for option, tasks in TASKS_OF_OPTION.items():
            if self.task not in tasks and getattr(self, option) != type(self).model_fields[option].default:
                raise ValueError(f"`{option}` does not go with the task {self.task}; remove it, or change `task`")
        self._check_answers()
        self._check_keys()
        if self.catch_trials and self.catch_errors >= self.catch_trials:
            raise ValueError("`catch_errors` must be below `catch_trials`, or nobody could fail")
        return self

    def _answer_count(self) -> int:
        if self.task == "rating":
            return self.scale[1] - self.scale[0] + 1
        return len(self.choices or self.categories)

    def _check_answers(self) -> None:
        count = self._answer_count()
        words = {kit.canonical(word) for word in self.choices or self.categories} - {""}
        if self.task == "choice" and len(words) != 2:
            raise ValueError("a choice needs two different `choices`, as in --choices duck rabbit")
        if self.task == "category" and not 2 <= len(words) == count <= MOST_CATEGORIES:
            raise ValueError(f"give 2 to {MOST_CATEGORIES} different `categories`, repeating the flag for each")
        if self.task == "rating" and not 2 <= count <= MOST_POINTS:
            raise ValueError(f"a `scale` has 2 to {MOST_POINTS} points and its lowest first, as in --scale 1 7")
        if self.task == "rating" and not self.prompt:
            raise ValueError("a rating needs its question, as in --prompt 'How tilted were the bars?'")

    def _check_keys(self) -> None:
        count = 4 if self.task == "adjustment" else self._answer_count()
        keys = set(map(spelt, self.keys))
        if self.keys and not len(keys) == len(self.keys) == count:
            raise ValueError(f"this task takes {count} different `keys`")
        if self.task == "adjustment" and keys & {"enter", "arrowup", "arrowdown"}:
            raise ValueError("Enter and the up and down arrows are taken; choose other `keys`")
        if self.task == "adjustment" and min(self.steps) <= 0:
            raise ValueError("both `steps` must be above 0")
