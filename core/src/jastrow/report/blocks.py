"""What a component's `report` returns. Text is always shown as text, never as markup."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class TextBlock:
    text: str
    strong: bool = False
    """Set it apart, as a finding or a warning."""


@dataclass(frozen=True)
class TableBlock:
    name: str
    """For its CSV file."""
    frame: pd.DataFrame
    caption: str


@dataclass(frozen=True)
class FigureBlock:
    name: str
    """For its SVG and PDF files."""
    figure: Figure
    caption: str
    """Says how to read it."""


Block = TextBlock | TableBlock | FigureBlock
