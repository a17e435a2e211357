"""What the report says and shows of networks' accuracy."""

from collections.abc import Iterator, Sequence

import pandas as pd
import xarray as xr

import jastrow

MOST_BASELINES = 8
"""In the figure."""
LABELS = {"f1": "F1", "parameters": "parameters (millions)", "brain_score": "Brain-Score"}


def describe(result: xr.Dataset, by: Sequence[str]) -> Iterator[jastrow.Block]:
    table = result.to_dataframe()
    overall = table[table["factor"] == ""]
    networks, baselines = overall[overall["role"] == "network"], overall[overall["role"] == "baseline"]
    for row in networks.itertuples():
        unlearned = "it did not learn its training task" if getattr(row, "learned", 1) == 0 else ""
        doubts = "; ".join(filter(None, [row.doubts, unlearned]))
        controlled = " and its own score on the controls" if row.controls else ", but had no control stimuli"
        passed = f"It beats guessing from the {', the '.join(baselines['observer'])}{controlled}."
        verdict = f"This is no evidence that it sees the illusion: {doubts}." if doubts else passed
        has_all = row.stimuli == baselines["stimuli"].max()
        stimuli = "the stimuli" if has_all else f"the {row.stimuli:.0f} stimuli that it answered"
        score = f"{row.observer} agrees with people on {row.accuracy:.1%} of {stimuli}."
        yield jastrow.TextBlock(f"{score} {verdict}", strong=True)
    guesses = ", ".join(f"{row.accuracy:.1%} by the {row.observer}" for row in baselines.itertuples())
    yield jastrow.TextBlock(
        f"Without seeing any illusion, people's classes are predicted at {guesses} (each cell's commoner class, "
        "in sample)."
    )
    yield _overview(overall, networks, baselines)
    columns = overall.drop(columns=["factor", "value", "doubts", "controls"]).dropna(axis=1, how="all")
    caption = "Scores against people's classes. Recall and F1 are for class 1, which `strength` calls C2."
    yield jastrow.TableBlock("scores", columns, caption)
    if by:
        figure, axes = jastrow.figure(
            len(by), 1, (5.5 + 0.065 * networks["observer"].str.len().max(), 0.3 * len(networks) + 1.2)
        )
        for ax, factor in zip(axes, by, strict=True):
            some = table[table["factor"] == factor]
            values = some.pivot(index="observer", columns="value", values="accuracy").loc[
                networks["observer"], some["value"].unique()
            ]
            jastrow.heat(ax, values.rename_axis(index=None, columns=factor), "accuracy")
        yield jastrow.FigureBlock("accuracy-by", figure, f"Accuracy by {' and by '.join(by)}.")
        split = table[table["factor"] != ""][["observer", "factor", "value", "stimuli", "accuracy", "recall", "f1"]]
        yield jastrow.TableBlock("scores-by", split, "The same, with recall and F1.")


def _overview(overall: pd.DataFrame, networks: pd.DataFrame, baselines: pd.DataFrame) -> jastrow.FigureBlock:
    extras = [name for name in ("parameters", "brain_score") if name in networks and networks[name].notna().any()]
    best = baselines.sort_values("accuracy", ascending=False, kind="stable")[:MOST_BASELINES]
    bars = pd.concat([networks, best])
    names = [*networks["observer"], *(f"baseline: {name}" for name in best["observer"])]
    colours = [jastrow.colour(name) for name in networks["observer"]] + ["0.75"] * len(best)
    size = (1.7 + 0.065 * max(map(len, names)) / (3 + len(extras)) - 0.15 * len(extras), 0.26 * len(names) + 0.8)
    figure, axes = jastrow.figure(3 + len(extras), 5, size, sharey=True)
    controls = overall[overall["role"].str.startswith("control")]
    places = [names.index(name) for name in controls["observer"]]
    for ax, measure in zip(axes, ["accuracy", "recall", "f1", *extras], strict=True):
        values = bars[measure].fillna(0) / (1e6 if measure == "parameters" else 1)
        ax.barh(range(len(names)), values, 0.6, color=colours)
        ax.set(xlabel=LABELS.get(measure, measure))
        if measure not in extras:
            ax.plot(controls[measure], places, "x", c="black", ms=6, clip_on=False, in_layout=False)
            ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    axes[0].set_yticks(range(len(names)), names)
    axes[0].axvline(best["accuracy"].max(), c="0.3", ls="--", lw=0.7)
    which = "baselines" if len(best) == len(baselines) else f"the best {len(best)} of the {len(baselines)} baselines"
    crosses = " Crosses are the same network on the controls." if len(controls) else ""
    caption = (
        f"Each network against people's classes. Grey bars are {which}, which need no illusion, and the dashed line "
        f"is their highest accuracy.{crosses}"
    )
    return jastrow.FigureBlock("accuracy", figure, caption)
