"""The results of `groups` in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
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
SMALLEST_P = 0.001


@dataclass
class Wording:
    table: pd.DataFrame
    x: str
    by: list[str]
    neutral: float | None
    confidence: float
    equivalence: float | None
    is_threshold: bool

    def noun(self, measure: str) -> str:
        return "slope" if measure == "slope" else "threshold" if self.is_threshold else "PSE"

    def paragraphs(self, measure: str) -> tuple[str, str]:
        """What is clear after Holm's correction, and what else was tested."""
        table = self.table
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

    def means(self, measure: str) -> str:
        """Each group's estimate, if there are few."""
        table = self.table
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
        noun, direction = self.noun(row.measure), self._direction(row)
        is_partial = len(self.by) > 1 and row.condition != "all" and row.condition not in self._changes
        by = row.condition if is_partial else listing(self.by)
        effect = "effect" if by in self.by or not is_partial else "interaction"
        if row.test == "group by condition":
            verb = "differs" if holds else "does not clearly differ"
            return f"The {effect} of {by} on the {noun} {verb} between {row.group} and {row.versus}"
        if row.test == "condition" and effect == "interaction":
            return f"For {row.group}, there is {'an' if holds else 'no clear'} interaction of {by} on the {noun}"
        if row.test == "condition":
            return f"For {row.group}, the {noun} {'changes' if holds else 'does not clearly change'} with {by}"
        if row.test == "paired":
            later, earlier = self._changes[row.condition]
            verb = f"is {direction} at {later} than at" if holds else f"at {later} does not clearly differ from that at"
            return f"For {row.group}, the {noun} {verb} {earlier}"
        other = f"{self.neutral:g}" if row.test == "mean" else f"that of {row.versus}"
        verb = f"is {direction} than" if holds else "does not clearly differ from"
        return f"The {noun} of {row.group} {verb} {other}{self._where(row)}"

    @cached_property
    def _changes(self) -> dict[str, tuple[str, str]]:
        """The two conditions behind each name of a change."""
        conditions = self.table["condition"][self.table["test"] == "mean"].unique()
        return {f"{later} minus {earlier}": (later, earlier) for earlier, later in combinations(conditions, 2)}

    def _direction(self, row: Any) -> str:
        signs = set(np.sign(self.table.query("test == 'mean' and measure == 'slope'")["estimate"].dropna()))
        if row.measure == "slope" and len(signs) == 1:
            return "steeper" if row.estimate * signs.pop() > 0 else "shallower"
        return "higher" if row.estimate > 0 else "lower"

    def _evidence(self, row: Any) -> str:
        if np.isnan(row.estimate):
            parts = [f"F({row.df_effect:.1f}, {row.df:.0f}) = {row.F:.2f}"]
        else:
            estimate, interval = self._numbers(row, signed=True)
            contrasts = {
                "group by condition": f"{row.note or row.condition}, first group minus second: ",
                "condition": f"{row.note}: ",
            }
            parts = [contrasts.get(row.test, "") + estimate, interval]
        name = "p" if row.p_holm == row.p else "corrected p"
        parts.append(f"{name} {self._p(row.p_holm)}")
        if row.p_equivalent < 1 - self.confidence:
            parts.append(f"shown to be within {self.equivalence:g} of none")
        return "; ".join(parts)

    def _p(self, p: float) -> str:
        """With enough digits to show on which side of the level it lies."""
        level = round(1 - self.confidence, 12)
        if p < min(SMALLEST_P, level):
            return f"< {min(SMALLEST_P, level):g}"
        digits = 2
        while float(f"{p:.{digits}g}") == level != p:
            digits += 1
        return f"= {p:.{digits}g}"

    def _numbers(self, row: Any, offset: float = 0, signed: bool = False) -> tuple[str, str]:
        """An estimate and its interval, to two digits of the interval's shorter side."""
        estimate, low, high = row.estimate + offset, row.low + offset, row.high + offset
        reach = min(estimate - low, high - estimate)
        size = max(reach, abs(row.estimate) / 1000) if 0 < reach < np.inf else abs(estimate) / 10 or 1
        digits = max(0, 1 - int(np.floor(np.log10(size))))

        def shown(value: float) -> str:
            if np.isinf(value):
                return "infinity" if value > 0 else "minus infinity"
            return f"{value:{'+' if signed else ''}z.{digits}f}"

        return shown(estimate), "" if np.isnan(low) else f"{100 * self.confidence:g}% CI {shown(low)} to {shown(high)}"
