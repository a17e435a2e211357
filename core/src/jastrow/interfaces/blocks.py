"""What a component's `report` returns. Text is always shown as text, never as markup."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class TextBlock:
    """A paragraph of a report."""

    text: str
    strong: bool = False
    """Set it apart, as a finding."""


@dataclass(frozen=True)
class TableBlock:
    """A table of a report, which is also saved as CSV."""

    name: str
    """For its CSV file."""
    frame: pd.DataFrame
    caption: str


@dataclass(frozen=True)
class FigureBlock:
    """A figure of a report, which is also saved as SVG and PDF."""

    name: str
    """For its SVG and PDF files."""
    figure: Figure
    caption: str
    """Says how to read it."""


Block = TextBlock | TableBlock | FigureBlock
"""What `report` yields."""
