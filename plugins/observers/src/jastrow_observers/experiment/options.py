"""What a browser experiment can be told to do."""

from __future__ import annotations

from typing import Literal, Self

from pydantic import Field, model_validator

import jastrow
from jastrow import Input, Many, Pairs, Stimuli

CONSENT = (
    "You will see pictures and answer with a key or by touch. We store your answers and their times, but not your "
    "network address. Taking part is voluntary, and you may stop at any time by closing this page."
)


class Settings(jastrow.Component):
    """The options of `experiment build`."""

    stimuli: Input[Stimuli]
    """The images to show."""
    task: Literal["choice", "adjustment"] = "choice"
    """A two-choice task, or setting bars to the tilts seen in the image."""
    choices: tuple[str, str] | None = None
    """For a choice: the words for response 0 and response 1."""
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
    clockwise (d, f, j, k)."""
    duration: int = Field(default=500, ge=10, le=60_000)
    """For a choice: how long the image is shown, in ms."""
    fixation: int = Field(default=0, ge=0, le=10_000)
    """How long a cross is shown before it, in ms."""
    mask: int = Field(default=0, ge=0, le=10_000)
    """How long a noise mask is shown after it, in ms."""
    gap: int = Field(default=250, ge=0, le=10_000)
    """The blank between trials, in ms."""
    timeout: int | None = Field(default=None, ge=100)
    """For a choice: how long to wait for an answer, in ms. By default for ever."""
    repeats: int = Field(default=1, ge=1, le=100)
    """How often each image is shown."""
    practice: int | None = Field(default=None, ge=0, le=1000)
    """Practice trials. By default none for a choice and 30 for an adjustment."""
    blocks: int | None = Field(default=None, ge=1, le=100)
    """Blocks, with a rest between them. By default 1 for a choice and 4 for an adjustment."""
    rest: int = Field(default=0, ge=0, le=3600)
    """The shortest rest, in seconds. The Skye paper's was 300."""
    counterbalance: bool = True
    """For a choice: swap the two sides for every second participant."""
    catch_trials: int = Field(default=0, ge=0, le=100)
    """For a choice: trials that show no image, but say which answer to give."""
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
    background: int = Field(default=200, ge=128, le=255)
    """The page's grey level."""
    id_parameter: str = "participant"
    """The link's parameter that holds the participant's id, such as PROLIFIC_PID. Without one, the id is random."""
    completion: str | None = Field(default=None, pattern=r"^https?://\S+$")
    """A link to offer once every trial is saved."""

    @model_validator(mode="after")
    def _suits_task(self) -> Self:
        if self.task == "choice" and (not self.choices or self.choices[0] == self.choices[1]):
            raise ValueError("a choice needs two different `choices`, as in --choices duck rabbit")
        if self.task == "adjustment" and (self.choices or self.catch_trials or self.timeout or self.mask):
            raise ValueError("`choices`, `catch_trials`, `timeout` and `mask` belong to a choice; remove them")
        count, keys = 2 if self.task == "choice" else 4, {key.lower() for key in self.keys}
        if self.keys and (len(keys) != count or len(self.keys) != count):
            raise ValueError(f"this task takes {count} different `keys`")
        if self.task == "adjustment" and keys & {"enter", "arrowup", "arrowdown"}:
            raise ValueError("Enter and the up and down arrows are taken; choose other `keys`")
        if self.catch_trials and self.catch_errors >= self.catch_trials:
            raise ValueError("`catch_errors` must be below `catch_trials`, or nobody could fail")
        return self
