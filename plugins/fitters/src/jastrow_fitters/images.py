"""Which trials show the same image."""

import pandas as pd

from jastrow import JastrowError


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
