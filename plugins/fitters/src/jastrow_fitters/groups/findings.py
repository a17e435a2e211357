"""The results of `groups` in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jastrow_fitters.analysis import listing

KINDS = {
    "group by condition": "interactions of group and {by}",
    "overall difference": "differences between groups, averaged over {by}",
    "difference": "differences between groups{each}",
    "condition": "effects of {by} within a group",
    "paired": "differences between two conditions within a group",
    "mean": "biases away from {neutral}",
}
"""In the order of telling. An interaction comes first, since it qualifies the rest."""
MOST_TOLD, FEW = 4, 2
"""How many clear results of one kind get a sentence each, and how many unclear ones."""


@dataclass
class Wording:
    x: str
    by: list[str]
    neutral: float | None
    confidence: float
    equivalence: float | None
    is_threshold: bool

    def noun(self, measure: str) -> str:
        return "slope" if measure == "slope" else "threshold" if self.is_threshold else "PSE"

    def paragraphs(self, table: pd.DataFrame, measure: str) -> tuple[str, str]:
        """What is clear after Holm's correction, and what else was tested."""
        rows = table[(table["measure"] == measure) & table["p_holm"].notna()]
        rows = rows.assign(holds=rows["p_holm"] < 1 - self.confidence)
        people = set(table["group"][table["human"]])
        # Where groups differ alike in all conditions, the overall difference says it.
        found = set(rows["test"][rows["holds"]])
        is_told_overall = "overall difference" in found and "group by condition" not in found
        each = " within one condition" if self.by else ""
        clear: list[str] = []
        unclear: list[str] = []
        for test, template in KINDS.items():
            tested = rows[rows["test"] == test]
            kind = f"{len(tested)} " + template.format(by=listing(self.by), neutral=f"{self.neutral or 0:g}", each=each)
            holding, others = tested[tested["holds"]].sort_values("p_holm", kind="stable"), tested[~tested["holds"]]
            told = holding[: 0 if test == "difference" and is_told_overall else MOST_TOLD]
            clear += self._tell(told, True)
            if len(holding) > len(told):
                clear.append(f"In all, {len(holding)} of the {kind} {'is' if len(holding) == 1 else 'are'} clear.")
            told = others if len(others) <= FEW else others[others["group"].isin(people)]
            told = told if len(told) <= FEW else told[:0]
            unclear += self._tell(told, False)
            if len(others) > len(told):
                unclear.append(f"Of the {kind}, {f'{len(others)} are not' if len(holding) else 'none is'} clear.")
        return " ".join(clear), " ".join(unclear)

    def means(self, table: pd.DataFrame, measure: str) -> str:
        """Each group's estimate, if there are few."""
        rows = table[(table["measure"] == measure) & (table["test"] == "mean") & table["estimate"].notna()]
        if not 0 < len(rows) <= 2 * MOST_TOLD:
            return ""
        offset = self.neutral if measure == "bias" and self.neutral else 0
        parts = []
        for row in rows.itertuples():
            estimate, interval = self._numbers(row, offset)
            parts.append(f"{estimate} for {row.group}{self._where(row)}" + (f" ({interval})" if interval else ""))
        scale = f"per unit of {self.x}" if measure == "slope" else f"along {self.x}"
        return f"The {self.noun(measure)} {scale} is {listing(parts)}."

    def _tell(self, rows: pd.DataFrame, holds: bool) -> Iterator[str]:
        for row in rows.itertuples():
            yield f"{self._claim(row, holds)} ({self._evidence(row)})."

    def _where(self, row: Any) -> str:
        if row.test == "overall difference":
            return f", averaged over {listing(self.by)}"
        return f" at {row.condition}" if self.by else ""

    def _claim(self, row: Any, holds: bool) -> str:
        noun, by = self.noun(row.measure), listing(self.by)
        direction = "higher" if row.estimate > 0 else "lower"
        if row.test == "group by condition":
            verb = "differs" if holds else "does not clearly differ"
            return f"The effect of {by} on the {noun} {verb} between {row.group} and {row.versus}"
        if row.test == "condition":
            return f"For {row.group}, the {noun} {'changes' if holds else 'does not clearly change'} with {by}"
        if row.test == "paired":
            later, _, earlier = row.condition.partition(" minus ")
            verb = f"is {direction} at {later} than at" if holds else f"at {later} does not clearly differ from that at"
            return f"For {row.group}, the {noun} {verb} {earlier}"
        other = f"{self.neutral:g}" if row.test == "mean" else f"that of {row.versus}"
        verb = f"is {direction} than" if holds else "does not clearly differ from"
        return f"The {noun} of {row.group} {verb} {other}{self._where(row)}"

    def _evidence(self, row: Any) -> str:
        if np.isnan(row.estimate):
            parts = [f"F({row.df_effect:.1f}, {row.df:.0f}) = {row.F:.2f}"]
        else:
            estimate, interval = self._numbers(row, signed=True)
            contrast = f"{row.condition}, first group minus second: " if row.test == "group by condition" else ""
            parts = [f"{contrast}{estimate}", interval]
        parts.append("p < 0.001" if row.p_holm < 0.001 else f"p = {row.p_holm:.2g}")
        if row.p_equivalent < 1 - self.confidence:
            parts.append(f"shown to be within {self.equivalence:g} of none")
        return "; ".join(parts)

    def _numbers(self, row: Any, offset: float = 0, signed: bool = False) -> tuple[str, str]:
        """An estimate and its interval, to two digits of the interval's shorter side."""
        estimate, low, high = row.estimate + offset, row.low + offset, row.high + offset
        reach = min(estimate - low, high - estimate)
        size = reach if 0 < reach < np.inf else abs(estimate) / 10 or 1
        digits = max(0, 1 - int(np.floor(np.log10(size))))

        def shown(value: float) -> str:
            if np.isinf(value):
                return "infinity" if value > 0 else "minus infinity"
            return f"{value:{'+' if signed else ''}z.{digits}f}"

        return shown(estimate), "" if np.isnan(low) else f"{100 * self.confidence:g}% CI {shown(low)} to {shown(high)}"
