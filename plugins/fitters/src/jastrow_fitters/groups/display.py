"""What the report says of group means, and of how they were found."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

import jastrow
from jastrow_fitters.analysis import listing
from jastrow_fitters.curves.display import TEMPERATURE
from jastrow_fitters.groups.figures import figures
from jastrow_fitters.groups.findings import Wording

TESTS = {
    "mean": "Group means. `sem` is across people alone; `se` and the interval take in items too, where there are any. "
    "`sd_people` and `sd_items` are the fitted SDs between them. `steps` and `censored` count the single curves that "
    "jump or never cross, which is no reason to drop them. `left_out` counts those who probably guess or are "
    "reversed, or gave no answer.",
    "group by condition": "Whether the difference between two groups changes with the condition.",
    "overall difference": "`group` minus `versus`, averaged over conditions.",
    "difference": "`group` minus `versus`.",
    "condition": "Whether a group changes with the condition.",
    "paired": "Differences between conditions, paired within the people and items that they share.",
}


@dataclass(frozen=True)
class Question:
    """The options of `groups` that have these names."""

    x: str
    by: tuple[str, ...]
    confidence: float
    lapse: float | None
    alternatives: int | None
    equivalence: float | None


def describe(asked: Question, result: xr.Dataset) -> Iterator[jastrow.Block]:
    facts, table = jastrow.provenance(result), result.to_dataframe()
    means = table[table["test"] == "mean"]
    is_threshold = asked.alternatives is not None
    wording = Wording(
        table, asked.x, list(asked.by), facts["neutral"], asked.confidence, asked.equivalence, is_threshold
    )
    yield from _findings(wording, table, asked.confidence)
    for note in filter(None, means["note"].unique()):
        groups = listing(means["group"][means["note"] == note].unique())
        which = ", in some or all conditions" if asked.by else ""
        yield jastrow.TextBlock(f"{note[0].upper()}{note[1:]}. This holds for {groups}{which}.")
    if means["estimate"].notna().any():
        yield from figures(means, asked.x, ", ".join(asked.by), f"{100 * asked.confidence:g}% intervals")
    for test, caption in TESTS.items():
        rows = table[(table["test"] == test) & (table["estimate"].notna() | table["p"].notna() | (test == "mean"))]
        rows = rows.drop(columns=["test", "human"]).replace("", np.nan).dropna(axis=1, how="all")
        if len(rows):
            yield jastrow.TableBlock(test, rows, caption)


def _findings(wording: Wording, table: pd.DataFrame, confidence: float) -> Iterator[jastrow.Block]:
    for measure in table["measure"].unique():
        clear, unclear = wording.paragraphs(measure)
        means = wording.means(measure)
        has_network = not table["human"][table["test"] == "mean"].all()
        caveat = TEMPERATURE if measure == "slope" and has_network and (clear or unclear or means) else ""
        if clear:
            yield jastrow.TextBlock(clear, strong=True)
        elif unclear:
            yield jastrow.TextBlock(f"No test of the {wording.noun(measure)} shows a clear effect.", strong=True)
        if rest := " ".join(filter(None, [means, unclear, caveat])):
            yield jastrow.TextBlock(rest, strong=not clear and not unclear and measure != "slope")
    if table["p_holm"].notna().any():
        yield jastrow.TextBlock(
            f"An effect is called clear where p, after Holm's correction within its kind of test, is below "
            f"{1 - confidence:.3g}. Intervals are not corrected. An unclear effect may still be there."
        )


def methods(asked: Question, result: xr.Dataset) -> str:
    facts, table = jastrow.provenance(result), result.to_dataframe()
    groups, networks = set(table["group"]), set(facts.get("fitted_to_p", []))
    people = set(table["group"][table["human"]])
    cell = f"each group and {listing(asked.by)}" if asked.by else "each group"
    chance = f" from a chance level of 1/{asked.alternatives}" if asked.alternatives else ""
    sentences = []
    if groups - networks:
        sentences.append(
            f"For {cell}, we fitted logistic curves along {asked.x}{chance} to all trials at once, by maximising the "
            "weakly penalised marginal likelihood of a hierarchical model."
        )
        varied = "PSE, slope and lapse rate" if asked.lapse is None else "PSE and slope"
        held = "" if asked.lapse is None else f", with the lapse rate held at {asked.lapse:g}"
        strays = "" if asked.lapse == 0 else ", and a fitted share could guess throughout or have the keys reversed"
        sentences += [f"People varied in {varied}{held}{strays}."] if people else []
        if groups - networks - people:
            sentences.append("Networks without probabilities entered with their choices.")
        if facts["item"]:
            sentences.append(f"Each {facts['item']} shifted the PSE, so a slope is that within one person and item.")
    if networks:
        each = f", with one PSE for each {facts['item']}" if facts["item"] else ""
        sentences.append(
            f"A network's curve was the logistic with asymptotes nearest to its probabilities in cross-entropy{each}, "
            "without a penalty."
        )
    sampled = ["people"] if people else []
    sampled += [f"the {facts['items']} levels of {facts['item']}"] if facts["item"] else []
    if sampled and table["low"].notna().any():
        source = "profile likelihoods and " if groups - networks else ""
        sentences.append(
            f"Intervals and tests generalise over {listing(sampled)}: they combine {source}each one's influence on "
            "the estimates, and refer to t or F."
        )
    if table["p_holm"].notna().any():
        sentences.append("We corrected p values by Holm's method within each kind of test and measure.")
    if asked.equivalence:
        sentences.append(f"Equivalence was judged by two uncorrected one-sided tests against {asked.equivalence:g}.")
    return " ".join(sentences)
