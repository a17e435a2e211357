"""What the report says and shows of fitted curves."""

from collections.abc import Iterator, Sequence

import xarray as xr

import jastrow
from jastrow_fitters.analysis import listing
from jastrow_fitters.curves.counts import MEANINGS
from jastrow_fitters.curves.figure import curves_figure

TEMPERATURE = (
    "A network's slope scales with its softmax temperature or read-out error, so it is no like-for-like measure of "
    "people's sensitivity."
)


def describe(
    fits: xr.Dataset, x: str, by: Sequence[str], sigmoid: str, is_pooled: bool, is_accuracy: bool
) -> Iterator[jastrow.Block]:
    table = fits.drop_dims("point").to_dataframe().reset_index()
    for status, curves in table.groupby("status"):
        who = "" if status == "ok" else f" Observers: {listing(curves['observer'].unique())}."
        is_width_held = status == "step" and not curves["slope_is_bound"].any()
        meaning = "jumps between levels" if is_width_held else MEANINGS[str(status)]
        yield jastrow.TextBlock(f"`{status}`, {len(curves)} of {len(table)}: the curve {meaning}.{who}")
    word = jastrow.provenance(fits).get("positive")
    answer = (
        "probability of the right answer"
        if is_accuracy
        else f"P({word})"
        if word
        else "probability of the positive answer"
    )
    yield curves_figure(fits, x, by, sigmoid, answer)
    caption = "The fits. `slope` is the change in probability for each unit of x, at the PSE."
    caption += f" {TEMPERATURE}" if table["human"].nunique() > 1 else ""
    caption += " Pooled intervals ignore differences between people; `groups` takes them in." if is_pooled else ""
    first = ["observer", "group", *by, "status"]
    yield jastrow.TableBlock("fits", table[first + list(table.columns.drop([*first, "human"]))], caption)
