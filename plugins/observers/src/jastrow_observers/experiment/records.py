"""What a browser reports of one step of a session."""

from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from jastrow_observers.experiment.design import Design

Milliseconds = Annotated[float, Field(ge=0)]
Size = Annotated[float, Field(gt=0)]
Short = Annotated[str, Field(max_length=2000)]


class Record(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    step: int = Field(ge=0)
    kind: Literal["consent", "answers", "calibration", "practice", "trial", "catch", "end"]
    image: Short | None = None
    response: int | Annotated[list[float], Field(max_length=8)] | None = None
    rt: Milliseconds | None = None
    shown: Milliseconds | None = None
    confidence: int | None = None
    early_rt: Milliseconds | None = None
    """From the picture's onset to the first key or tap before the answers appeared."""
    early_response: int | None = None
    swapped: bool | None = None
    expected: int | None = None
    answers: dict[Short, Short] | None = None
    width_px: float | None = None
    pixel_ratio: float | None = None
    px_per_mm: Size | None = None
    distance: Size | None = None
    """In cm."""
    wrong_size: bool | None = None
    """The picture stopped fitting while it was shown."""
    hidden: bool | None = None
    seen_again: bool | None = None
    bars_beside: bool | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        has_picture = self.kind in ("practice", "trial")
        is_catch = self.kind == "catch"
        if has_picture != (self.image is not None) or is_catch != (self.expected is not None):
            raise ValueError("the record does not suit its kind")
        return self

    def suits(self, design: Design | None) -> bool:
        """Whether its answers could have been given. Experiments that stored no design had only 0, 1 and angles."""
        codes = [code for code in (self.response, self.expected, self.early_response) if isinstance(code, int)]
        if design is None:
            return set(codes) <= {0, 1}
        is_adjusted = design.task == "adjustment" and self.image is not None
        bars = len(self.response) if isinstance(self.response, list) else None
        return (
            all(code in design.responses for code in codes)
            and bars == (design.bars if is_adjusted else None)
            and (self.confidence is None or 1 <= self.confidence <= (design.confidence or 0))
            and (self.answers is None or self.answers.keys() == design.questions.keys())
        )
