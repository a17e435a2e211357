"""What the report says and shows of `permutation`."""

from collections.abc import Iterator

import numpy as np
import xarray as xr

import jastrow


def describe(result: xr.Dataset) -> Iterator[jastrow.Block]:
    table = result.drop_dims(["shuffle", "stimulus"]).to_dataframe()
    figure, axes = jastrow.figure(len(table), 4, (3, 2.2), sharex=True)
    for ax, row in zip(axes, table.itertuples(), strict=True):
        how = "a whole training run each" if row.retrained else "its head refitted on the same frozen features"
        shuffles = "1 shuffle" if row.shuffles == 1 else f"{row.shuffles} shuffles"
        yield jastrow.TextBlock(
            f"{row.Index} scores {row.accuracy:.1%}. Over {shuffles} ({how}), the 95th percentile is "
            f"{row.percentile_95:.1%}, and p = {row.p:.3g}."
        )
        ax.hist(result["null"].sel(observer=row.Index), np.linspace(0, 1, 37), color="0.7", label="shuffled labels")
        ax.axvline(row.percentile_95, c="black", ls=":", label="95th percentile")
        ax.axvline(row.accuracy, c=jastrow.colour(row.Index), label=row.Index)
        ax.set(title=row.Index, xlabel="accuracy against people", ylabel="shuffles")
    jastrow.legend(figure)
    caption = (
        "Accuracy after training on shuffled labels. Beating it does not rule out a cue such as colour: see the "
        "baselines."
    )
    yield jastrow.FigureBlock("permutation", figure, caption)
    yield jastrow.TableBlock(
        "permutation", table.reset_index(), "The test. p counts the real labels as one of the shuffles."
    )
