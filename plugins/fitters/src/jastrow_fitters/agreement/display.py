"""What the report says and shows of agreement."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
import xarray as xr

import jastrow
from jastrow_fitters.agreement.ranking import DESIGN, LOWER, UPPER
from jastrow_fitters.analysis import listing

MOST_CONDITIONS = 6
LABELS = {
    "correlation": "correlation",
    "beyond_design": "correlation beyond the design",
    "accuracy": "share of equal answers",
    "error_consistency": "error consistency",
}


def describe(result: xr.Dataset, confidence: float) -> Iterator[jastrow.Block]:
    table = result[[name for name in result.data_vars if result[name].dims == ("row",)]].to_dataframe()
    networks = set(result["group"].values[~result["human"].values])
    has_people = bool(result["human"].any())
    conditions = dict(list(table.groupby("within", sort=False))[:MOST_CONDITIONS])
    if has_people and table["compared"].isin(networks).any():
        for name, rows in conditions.items():
            if text := " ".join(_findings(rows, networks, result.sel(condition=name), 1 - confidence)):
                yield jastrow.TextBlock(text if name == "all" else f"At {name}: {text}", strong=True)
        caption = (
            f"Each network's mean agreement with single people, in the order of their correlations, with "
            f"{100 * confidence:g}% intervals over people and images. The grey band runs between the noise ceilings, "
            "and the dashed line is what the design alone reaches."
        )
        more = (
            f" These are the first {MOST_CONDITIONS} conditions." if len(conditions) < result.sizes["condition"] else ""
        )
        yield jastrow.FigureBlock("agreement", _figure(conditions, networks), caption + more)
    recall = " Recall and F1 take their positive answers as the truth." if "recall_with_people" in result else ""
    caption = (
        f"Mean agreement with {'people' if has_people else 'the other observers'}.{recall} "
        "Each p is two-sided, and corrected over the networks by Holm's method; for "
        "`beyond_design`, that against the design is against 0."
    )
    yield jastrow.TableBlock("agreement", table.dropna(axis=1, how="all"), caption)
    if "difference" in result:
        contests = result[["difference", "p_difference"]].to_dataframe().reset_index().query("difference > 0")
        yield jastrow.TableBlock("differences", contests, "`network` minus `versus`, with p corrected over all pairs.")


def _findings(rows: pd.DataFrame, networks: set[str], result: xr.Dataset, level: float) -> Iterator[str]:
    correlations = rows[rows["measure"] == "correlation"].set_index("compared")
    ranked = correlations[correlations.index.isin(networks)]
    if ranked.empty:
        return
    name, best = str(ranked.index[0]), ranked.iloc[0]
    interval = f" [{best['low']:.2f}, {best['high']:.2f}]" if pd.notna(best["low"]) else ""
    yield f"{name} correlates with people at {best['estimate']:.2f}{interval}."
    if len(ranked) > 1:
        p = result["p_difference"].sel(of_measure="correlation", network=name, versus=list(ranked.index[1:]))
        yield f"That is the highest of {len(ranked)}, and clearly above {int((p < level).sum()) or 'none'} of the rest."
    for reference, column in ((LOWER, "p_versus_ceiling"), (DESIGN, "p_versus_design")):
        if reference in correlations.index and pd.notna(best[column]):
            value = correlations.loc[reference, "estimate"]
            side = "above" if best["estimate"] > value else "below"
            verdict = f"is clearly {side}" if best[column] < level else "cannot be told from"
            rival = "the design alone" if reference == DESIGN else "the lower noise ceiling"
            yield f"It {verdict} {rival} ({value:.2f})."
    beyond = rows[(rows["measure"] == "beyond_design") & rows["p_versus_design"].notna()]
    if len(beyond):
        adding = beyond["compared"][(beyond["p_versus_design"] < level) & (beyond["estimate"] > 0)]
        who = listing(adding) if len(adding) else "no network"
        yield f"What the design leaves of people's answers is clearly predicted by {who}."


def _figure(conditions: dict[Any, pd.DataFrame], networks: set[str]) -> Any:
    every = pd.concat(conditions.values())
    scored = every[every["compared"].isin(networks)]
    order = list(scored["compared"].unique())
    measures = [measure for measure in LABELS if measure in set(scored["measure"])]
    size = (2.1 + 0.065 * max(map(len, order)) / len(measures), 0.22 * len(order) + 0.9)
    figure, axes = jastrow.figure(len(conditions) * len(measures), len(measures), size, sharey=True, sharex="col")
    panels = [(name, measure) for name in conditions for measure in measures]
    for ax, (name, measure) in zip(axes, panels, strict=True):
        rows = conditions[name][conditions[name]["measure"] == measure].set_index("compared")
        for y, network in enumerate(order):
            if network in rows.index:
                ax.plot(rows.loc[network, ["low", "high"]], [y, y], c=jastrow.colour(network))
                ax.plot(rows.loc[network, "estimate"], y, "o", c=jastrow.colour(network))
        if {LOWER, UPPER} <= set(rows.index):
            ax.axvspan(*rows.loc[[LOWER, UPPER], "estimate"], color="0.75", zorder=0)
        if measure == "beyond_design" or DESIGN in rows.index:
            ax.axvline(rows["estimate"].get(DESIGN, 0), c="black", ls="--", lw=0.8, zorder=1)
        ax.set(xlabel=LABELS[measure], ylim=(len(order) - 0.5, -0.5), title="" if name == "all" else name)
        ax.set_yticks(range(len(order)), order)
    return figure


def methods(result: xr.Dataset, confidence: float) -> str:
    if not result["human"].any():
        return "Agreement was computed for each pair of observers over the stimuli that both answered."
    design = jastrow.provenance(result).get("design")
    sentences = [
        "Agreement was computed with each person, and averaged with weights by their numbers of images. "
        "Correlations took a network's probabilities where it had any, and other measures its likeliest answers."
    ]
    if result["correlation_ceiling_low"].notnull().any():
        sentences.append(
            "The noise ceilings compare each person with the others' mean and with everybody's (Nili et al., 2014)."
        )
    if design:
        source = "the others' answers" if result["human"].sum() > 1 else "the answers to the other images"
        sentences.append(f"The design's baseline predicted each person from {source} by {listing(design)}.")
    if result["low"].notnull().any():
        unit = jastrow.provenance(result)["unit"]
        units = "images" if unit == "stimulus" else f"images and the levels of {unit}"
        over = f"jackknives over people and over {units}" if result["human"].sum() > 1 else f"a jackknife over {units}"
        sentences.append(f"Tests and {100 * confidence:g}% intervals came from {over}.")
    if jastrow.provenance(result)["worded"]:
        sentences.append("A model's score is the mean over its wordings, which count as a further sample.")
    if result["error_consistency_with_people"].notnull().any():
        sentences.append("Error consistency is Cohen's kappa on right and wrong answers (Geirhos et al., 2020).")
    return " ".join(sentences)
