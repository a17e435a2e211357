"""Allowing for many tests."""

import numpy as np


def holm(p: np.ndarray) -> np.ndarray:
    """Holm's correction. A NaN is no test. That of statsmodels collects garbage, and would double a fit's time."""
    order, adjusted = np.argsort(p), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (np.isfinite(p).sum() - np.arange(len(p))))
    return np.minimum(adjusted, 1)
