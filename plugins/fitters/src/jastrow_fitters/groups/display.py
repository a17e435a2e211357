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
    "mean": "Group means. `sem` is across a group's members alone; `se` and the interval take in items too, where "
    "there are any. `sd_people` and `sd_items` are the fitted SDs between them. `steps` and `censored` count the "
    "single curves that jump or never cross, which is no reason to drop them. `left_out` counts those who probably "
    "guess or are reversed, or gave no answer. Without an estimate, `low` and `high` say where one would lie.",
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
        bars = f"{100 * asked.confidence:g}% intervals"
        yield from figures(means, asked.x, ", ".join(asked.by), bars, wording.noun("pse"))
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
        elif unclear and measure == "slope":
            yield jastrow.TextBlock("No test of the slope shows a clear effect.")
        elif unclear:
            yield jastrow.TextBlock(
                f"No test of the {wording.noun(measure)} shows a clear effect. {means}", strong=True
            )
            means = ""
        if rest := " ".join(filter(None, [means, unclear, caveat])):
            yield jastrow.TextBlock(rest, strong=not clear and not unclear and measure != "slope")
    if table["p_holm"].notna().any():
        yield jastrow.TextBlock(
            f"An effect is called clear where p, after Holm's correction within its kind of test and measure, is "
            f"below {1 - confidence:.3g}. Intervals are not corrected. An unclear effect may still be there."
        )


def methods(asked: Question, result: xr.Dataset) -> str:
    facts, table = jastrow.provenance(result), result.to_dataframe()
    means = table[table["test"] == "mean"]
    gives_p = means["group"].isin(facts.get("fitted_to_p", []))
    sentences: list[str] = []
    if not gives_p.all():
        sentences += _of_choices(asked, means[~gives_p], facts["item"])
    if gives_p.any():
        sentences.append(_of_probabilities(asked, facts["item"]))
    is_sample = means["observers"] > 1
    sampled = ["people"] if (is_sample & means["human"]).any() else []
    sampled += ["networks"] if (is_sample & ~means["human"]).any() else []
    sampled += [f"the {facts['items']} levels of {facts['item']}"] if facts["item"] else []
    if sampled and table["se"].notna().any():
        source = "profile likelihoods and " if means["se"][~gives_p].notna().any() else ""
        sentences.append(
            f"Intervals and tests generalise over {listing(sampled)}: they combine {source}each one's influence on "
            "the estimates, and refer to t or F."
        )
    if table["p_holm"].notna().any():
        sentences.append("We corrected p values by Holm's method within each kind of test and measure.")
    if table["p_equivalent"].notna().any():
        sentences.append(f"Equivalence was judged by two uncorrected one-sided tests against {asked.equivalence:g}.")
    return " ".join(sentences)


def _axis(asked: Question) -> str:
    chance = f" from a chance level of 1/{asked.alternatives}" if asked.alternatives else ""
    return f"along {asked.x}{chance}"


def _of_choices(asked: Question, means: pd.DataFrame, item: str | None) -> Iterator[str]:
    cell = f"each group and {listing(asked.by)}" if asked.by else "each group"
    held = "" if asked.lapse is None else f", with the lapse rate held at {asked.lapse:g}"
    yield (
        f"For {cell}, we fitted logistic curves {_axis(asked)} to all trials at once, by maximising the "
        f"weakly penalised marginal likelihood of a hierarchical model{held}."
    )
    if (means["human"] & (means["observers"] > 1)).any():
        varied = "PSE, slope and lapse rate" if asked.lapse is None else "PSE and slope"
        strays = "" if asked.lapse == 0 else ", and a fitted share could guess throughout or have the keys reversed"
        yield f"People varied in {varied}{strays}."
    if not means["human"].all():
        yield "Networks without probabilities entered with their choices."
    if item:
        yield f"Each {item} shifted the PSE, so a slope is that within one observer and item."


def _of_probabilities(asked: Question, item: str | None) -> str:
    if asked.lapse is None:
        ends = "with asymptotes"
    elif asked.lapse == 0:
        ends = "without lapses"
    else:
        ends = f"with a lapse rate of {asked.lapse:g}, or less where its probabilities allowed no more,"
    each = f", with one PSE for each {item}" if item else ""
    return (
        f"A network's curve {_axis(asked)} was the logistic {ends} nearest to its probabilities in "
        f"cross-entropy{each}, without a penalty."
    )
