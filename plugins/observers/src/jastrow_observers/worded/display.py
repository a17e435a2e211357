"""What the report shows of a model that is asked in words."""

import pandas as pd

import jastrow

MEANINGS = {
    "p": "`p` is the mean probability of the positive answer.",
    "mass": "`mass` is that on all offered answers: where it is small, the answer says little.",
    "order_effect": "`order_effect` is how much an answer gains by being named first, not last.",
}


def by_wording(trials: pd.DataFrame, passes: pd.Series | None) -> jastrow.TableBlock:
    shown = [name for name in MEANINGS if name in trials]
    by = trials.groupby(["observer", "wording"], sort=False)
    table = by[shown].mean()
    table.insert(0, "images", by["stimulus"].nunique())
    caption = ["Each model with each wording.", *(MEANINGS[name] for name in shown)]
    if passes is not None:
        table["passes_ends"] = passes
        caption.append(f"`passes_ends` says whether it tells {passes.name} apart.")
    return jastrow.TableBlock("wordings", table.reset_index(), " ".join(caption))
