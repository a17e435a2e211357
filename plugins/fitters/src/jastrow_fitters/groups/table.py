"""The table of a study's means and tests."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import helmert

from jastrow.kit import holm
from jastrow_fitters.analysis import condition, shown
from jastrow_fitters.groups.cell import Estimate
from jastrow_fitters.groups.inference import Contrasts
from jastrow_fitters.groups.study import Group, Study

COLUMNS = "test measure group versus condition estimate sem se low high p p_holm p_equivalent df F df_effect".split()
COLUMNS += "sd_people sd_items lapse observers steps censored left_out note human".split()
Row = dict[str, Any]


@dataclass
class Table:
    study: Study
    factors: dict[str, list[Any]]
    """The levels of each factor in `by`."""
    statuses: np.ndarray
    """(observer, condition): what each single curve looks like."""
    neutral: float | None
    tails: np.ndarray
    equivalence: float | None

    @cached_property
    def conditions(self) -> list[str]:
        return [condition(self.factors, values) for values in product(*self.factors.values())]

    def frame(self) -> pd.DataFrame:
        measures = ["pse" if self.neutral is None else "bias", "slope"]
        rows = [row for group in self.study.groups for measure in measures for row in self._means(measure, group)]
        for measure in measures:
            rows += [row for pair in self._pairs() for row in self._between(measure, *pair)]
            rows += [row for group in self.study.groups for row in self._within(measure, group)]
        table = pd.DataFrame(rows).reindex(columns=COLUMNS)
        table["p_holm"] = table.groupby(["test", "measure"])["p"].transform(lambda p: holm(p.to_numpy()))
        return table.assign(human=table["human"].eq(True), note=table["note"].astype(object).fillna(""))

    def _pairs(self) -> list[tuple[Group, Group]]:
        """People come first, so each network is compared with people, and not with every other network."""
        groups = self.study.groups
        return [(b, a) for a, b in combinations(groups, 2) if a.human or not groups[0].human]

    def _estimates(self, measure: str, group: Group) -> list[Estimate]:
        if measure == "slope":
            return [result.slope for result in group.results]
        return [result.pse.scaled(1, -(self.neutral or 0)) for result in group.results]

    def _contrasts(self, measure: str, *groups: Group) -> Contrasts:
        is_slope = measure == "slope"
        unit = 1 / self.study.span if is_slope else self.study.span
        return Contrasts([self._estimates(measure, group) for group in groups], self.tails, unit, is_slope)

    def _row(self, test: str, measure: str, name: str, groups: list[Group], of: Contrasts, weights: np.ndarray) -> Row:
        """`weights` is (cell, contrast), over the conditions of each group in turn."""
        row: Row = {"test": test, "measure": measure, "group": groups[0].name, "condition": name}
        row["versus"] = groups[1].name if len(groups) > 1 else ""
        has_null = test != "mean" or measure == "bias"
        found = of.infer(weights, self.equivalence if has_null and measure != "slope" else None)
        used = weights.any(1).reshape(len(groups), -1)
        row["observers"], is_alone = 0, False
        for group, conditions in zip(groups, used, strict=True):
            answered = self.statuses[group.members][:, conditions] != "empty"
            row["observers"] += int(answered.any(1).sum())
            is_alone |= group.human and answered.sum(0).min() == 1
        if is_alone:
            found = {key: value for key, value in found.items() if key == "estimate"}
        return row | found | ({} if has_null else {"p": np.nan})

    def _means(self, measure: str, group: Group) -> Iterator[Row]:
        contrasts, estimates = self._contrasts(measure, group), self._estimates(measure, group)
        for i, (result, estimate) in enumerate(zip(group.results, estimates, strict=True)):
            row = self._row("mean", measure, self.conditions[i], [group], contrasts, self._single()[i])
            statuses = self.statuses[group.members, i]
            row |= {"steps": int(np.sum(statuses == "step")), "censored": int(np.sum(statuses == "never-crosses"))}
            row |= {"left_out": result.left_out + int((self.statuses[group.members] == "empty").all(1).sum())}
            row |= {"sem": np.sqrt(estimate.people.variance) or np.nan, "lapse": result.lapse}
            row |= {"sd_people": estimate.sd_people, "sd_items": estimate.sd_items}
            row |= {"note": result.note, "human": group.human}
            if measure != "slope" and np.isnan(estimate.value):
                row["low"], row["high"] = np.subtract(result.beyond, self.neutral or 0)
            elif not result.note and np.isinf([row.get("low", 0), row.get("high", 0)]).any():
                noun = "slope" if measure == "slope" else "PSE"
                row["note"] = f"the tested levels do not bound the {noun}'s interval"
            yield row

    def _single(self) -> np.ndarray:
        """The weights that pick each condition."""
        return np.eye(len(self.conditions))[..., None]

    def _change(self) -> tuple[str, np.ndarray]:
        """With two conditions the change has a size; with more it has only a test."""
        if len(self.conditions) == 2:
            return f"{self.conditions[1]} minus {self.conditions[0]}", self._single()[1] - self._single()[0]
        return "all", helmert(len(self.conditions)).T

    def _effects(self) -> Iterator[tuple[str, np.ndarray, str]]:
        """Main effects and two-way interactions of several factors: each one's name, weights and meaning of a size."""
        varied = [factor for factor, levels in self.factors.items() if len(levels) > 1]
        for chosen in [*combinations(varied, 1), *combinations(varied, 2)] if len(varied) > 1 else ():
            parts, sizes = [], []
            for factor, levels in self.factors.items():
                if factor not in chosen:
                    parts.append(np.full((len(levels), 1), 1 / len(levels)))
                elif len(levels) == 2:
                    parts.append(np.array([[-1.0], [1.0]]))
                    sizes.append(f"{shown(levels[1])} minus {shown(levels[0])}")
                else:
                    parts.append(helmert(len(levels)).T)
            yield " by ".join(chosen), reduce(np.kron, parts), ", by ".join(sizes) if len(sizes) == len(chosen) else ""

    def _between(self, measure: str, group: Group, versus: Group) -> Iterator[Row]:
        tests = [("difference", *each) for each in zip(self.conditions, self._single(), strict=True)]
        if len(self.conditions) > 1:
            tests.append(("overall difference", "mean of all", self._single().mean(0)))
            tests.append(("group by condition", *self._change()))
        contrasts = self._contrasts(measure, group, versus)
        for test, name, weights in tests:
            yield self._row(test, measure, name, [group, versus], contrasts, np.vstack([weights, -weights]))
        for name, weights, size in self._effects():
            both = np.vstack([weights, -weights])
            yield self._row("group by condition", measure, name, [group, versus], contrasts, both) | {"note": size}

    def _within(self, measure: str, group: Group) -> Iterator[Row]:
        names, single = self.conditions, self._single()
        tests = [("condition", *self._change())] if len(names) > 2 else []
        for a, b in combinations(range(len(names)), 2):
            tests.append(("paired", f"{names[b]} minus {names[a]}", single[b] - single[a]))
        contrasts = self._contrasts(measure, group)
        for test, name, weights in tests:
            yield self._row(test, measure, name, [group], contrasts, weights)
        for name, weights, size in self._effects():
            yield self._row("condition", measure, name, [group], contrasts, weights) | {"note": size}
