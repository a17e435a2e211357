"""What the report says and shows of networks' accuracy."""

from collections.abc import Iterator, Sequence

import pandas as pd
import xarray as xr

import jastrow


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
        yield jastrow.TextBlock(
            f"{row.observer} agrees with people on {row.accuracy:.1%} of the stimuli. {verdict}", strong=True
        )
    guesses = ", ".join(f"{row.accuracy:.1%} by the {row.observer}" for row in baselines.itertuples())
    yield jastrow.TextBlock(
        f"Without seeing any illusion, people's classes are predicted at {guesses} (each cell's commoner class, "
        "in sample)."
    )
    yield _overview(overall, networks, baselines)
    columns = overall.drop(columns=["factor", "value", "doubts", "controls"]).dropna(axis=1, how="all")
    yield jastrow.TableBlock("scores", columns, "Scores against people's classes. Recall and F1 are for class 1 (C2).")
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
    names = list(networks["observer"])
    size = (2.0 + 0.065 * max(map(len, names)) / (3 + len(extras)) - 0.15 * len(extras), 0.32 * len(names) + 1.9)
    figure, axes = jastrow.figure(3 + len(extras), 5, size, sharey=True)
    controls = overall[overall["role"].str.startswith("control")]
    for ax, measure in zip(axes, ["accuracy", "recall", "f1", *extras], strict=True):
        values = networks[measure].fillna(0) / (1e6 if measure == "parameters" else 1)
        ax.barh(names, values, 0.6, color=[jastrow.colour(name) for name in names])
        ax.set(
            xlabel={"f1": "F1", "parameters": "parameters (millions)", "brain_score": "Brain-Score"}.get(
                measure, measure
            )
        )
        if measure not in extras:
            ax.plot(controls[measure], controls["observer"], "x", c="black", ms=6, clip_on=False, in_layout=False)
            ax.set(xlim=(0, 1), ylim=(len(names) - 0.5, -0.5))
    for row in baselines.itertuples():
        axes[0].axvline(row.accuracy, c="0.3", ls="--", lw=0.7)
        axes[0].text(
            row.accuracy,
            1.02,
            row.observer,
            transform=axes[0].get_xaxis_transform(),
            rotation=90,
            ha="center",
            fontsize=7,
        )
    caption = (
        "Each network against people's classes. Dashed lines are baselines that need no illusion, and crosses the "
        "same network on the controls."
    )
    return jastrow.FigureBlock("accuracy", figure, caption)
