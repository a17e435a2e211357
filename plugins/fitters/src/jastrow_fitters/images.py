"""Which trials show the same image."""

import pandas as pd

from jastrow import JastrowError


def sets_by_image(trials: pd.DataFrame) -> pd.Series:
    """Each trial's `set`. An observer that saw only one names none, and gets the one set that has all its images."""
    is_blank = trials["set"].isna() | (trials["set"] == "")
    images = trials[["observer", "set", "stimulus", "image_hash"]].assign(set=trials["set"].mask(is_blank, ""))
    images = images[images["image_hash"] != ""].drop_duplicates()
    named, unnamed = (images[(images["set"] == "") == side] for side in (False, True))
    found = unnamed.drop(columns="set").merge(named.drop(columns="observer").drop_duplicates())
    shared = found.groupby(["observer", "set"]).size().reset_index(name="images")
    whole = shared[shared["images"] == shared["observer"].map(unnamed["observer"].value_counts())]
    only = whole.drop_duplicates("observer", keep=False).set_index("observer")["set"]
    return trials["set"].mask(is_blank & trials["observer"].isin(only.index), trials["observer"].map(only))


def image_ids(trials: pd.DataFrame) -> pd.Series:
    """Each trial's stimulus, as `set/id` where two sets have different images under that id."""
    if "set" not in trials:
        return trials["stimulus"]
    keys = trials.reindex(columns=["stimulus", "set", "image_hash"], fill_value="").fillna("").astype(str)
    seen = keys.drop_duplicates()
    in_sets = seen[seen["set"] != ""]
    images = in_sets["image_hash"].where(in_sets["image_hash"] != "", in_sets["set"])
    is_shared = images.groupby(in_sets["stimulus"]).nunique() > 1
    if not is_shared.any():
        return trials["stimulus"]
    hashed = in_sets[in_sets["image_hash"] != ""]
    set_of = hashed.groupby(["stimulus", "image_hash"])["set"].min()
    ids = {}
    for stimulus, own_set, image in seen.itertuples(index=False):
        found = set_of.get((stimulus, image), own_set)
        if is_shared.get(stimulus, False) and not found:
            raise JastrowError(
                f"Two sets have an image {stimulus!r}, and some trials do not say which they saw. "
                "Give those observers their stimuli, or keep one set with `where`."
            )
        ids[stimulus, own_set, image] = f"{found}/{stimulus}" if is_shared.get(stimulus, False) else stimulus
    return pd.Series(list(map(ids.get, keys.itertuples(index=False, name=None))), trials.index)
