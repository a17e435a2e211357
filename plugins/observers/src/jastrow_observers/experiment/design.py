"""What an experiment asked of people. It is stored with the records, which mean nothing without it."""

from typing import Any, Literal, Self

from pydantic import BaseModel

Task = Literal["choice", "category", "rating", "adjustment"]


class Design(BaseModel):
    """The options as they took effect. Those with a default here are absent from the earliest experiments' settings."""

    task: Task
    choices: tuple[str, str] | None
    categories: tuple[str, ...] = ()
    scale: tuple[int, int] = (1, 7)
    ends: tuple[str, str] | None = None
    prompt: str | None = None
    confidence: int | None = None
    questions: dict[str, str]
    image_count: int
    repeats: int
    practice: int
    blocks: int
    rest: int
    duration: int
    fixation: int
    mask: int
    gap: int
    timeout: int | None
    counterbalance: bool
    catch_trials: int
    catch_errors: int
    bars: int
    steps: tuple[float, float]
    degrees: float | None
    distance: float

    @classmethod
    def of_settings(cls, settings: dict[str, Any]) -> Self:
        """From a page's settings.json."""
        return cls.model_validate(settings | {"image_count": len(settings["images"])})

    @property
    def trials(self) -> int:
        """In a whole session, without practice and catch trials."""
        return self.image_count * self.repeats

    @property
    def words(self) -> tuple[str, ...]:
        """The word for each response from 0, where answers have words."""
        return self.choices or self.categories

    @property
    def responses(self) -> range:
        """Those that an answer can have, but for an adjustment."""
        if self.task == "rating":
            return range(self.scale[0], self.scale[1] + 1)
        return range(len(self.words))
