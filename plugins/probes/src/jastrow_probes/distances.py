"""Distances between activation patterns, each from one matrix product."""

import numpy as np


def _normalised(rows: np.ndarray, centre: np.ndarray, metric: str) -> np.ndarray:
    # Distances do not depend on the origin, and a central one avoids cancellation.
    return np.subtract(rows, rows.mean(1, keepdims=True) if metric == "correlation" else centre, dtype=float)


def distances(first: np.ndarray, second: np.ndarray | None, metric: str) -> np.ndarray:
    """Between the rows of `first` and of `second`, or of `first` itself: "euclidean", "correlation" or "cosine"."""
    centre = first[0] if metric == "euclidean" else np.zeros(1)
    a = _normalised(first, centre, metric)
    b = a if second is None else _normalised(second, centre, metric)
    products = a @ b.T
    squares = [np.diag(products).copy()] * 2 if second is None else [np.einsum("ij,ij->i", x, x) for x in (a, b)]
    if metric == "euclidean":
        return np.asarray(np.sqrt(np.maximum(squares[0][:, None] + squares[1] - 2 * products, 0)))
    lengths = np.sqrt(np.outer(*squares))
    return np.asarray(np.maximum(1 - products / np.where(lengths > 0, lengths, np.nan), 0))
