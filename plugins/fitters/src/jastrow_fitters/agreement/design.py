"""What the images' factors alone can say of people's answers."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.linalg import orth

from jastrow import JastrowError

ITEMS = ("item", "seed")
CUBIC = 4


def chosen(factors: pd.DataFrame, named: Sequence[str]) -> list[str]:
    """By default the numeric factors and the set, or else all. Those that name items are what a network may explain."""
    if strays := set(named) - set(factors):
        raise JastrowError(f"`design` names {min(strays)!r}, which is no factor that every image has one value of.")
    usable = [name for name in factors if name not in ITEMS]
    numeric = [name for name in usable if pd.api.types.is_numeric_dtype(factors[name])]
    return list(named) or [name for name in usable if name in numeric or name == "set" or not numeric]


def has_repeats(factors: pd.DataFrame) -> bool:
    """Whether the cells of the design have two images on average, so that an image can be told from its cell."""
    return not factors.empty and 2 * len(factors.drop_duplicates()) <= len(factors)


def basis(factors: pd.DataFrame) -> np.ndarray:
    """Orthonormal (image, column), for a mean in each cell or, without repeats, a sum of the factors' effects."""
    if has_repeats(factors):
        cells = factors.groupby(list(factors)).ngroup()
        return np.asarray(orth(pd.get_dummies(cells).to_numpy(float)))
    columns = [np.ones((len(factors), 1))]
    for _, values in factors.items():
        if has_repeats(values.to_frame()):
            columns.append(pd.get_dummies(values).to_numpy(float))
        elif pd.api.types.is_numeric_dtype(values) and values.nunique() > 1:
            scaled = (values.to_numpy(float) - values.mean()) / values.std()
            columns.append(np.vander(scaled, CUBIC))
    return np.asarray(orth(np.hstack(columns)))


def explained(values: np.ndarray, basis: np.ndarray) -> np.ndarray:
    return np.asarray(values @ basis @ basis.T)
