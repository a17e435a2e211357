"""Distances between activation patterns, each from one matrix product."""

import numpy as np

BLOCK = 4096
"""Features at a time. Double precision keeps near neighbours apart, and whole copies in it would treble the memory."""


def distances(first: np.ndarray, second: np.ndarray | None, metric: str) -> np.ndarray:
    """Between the rows of `first` and of `second`, or of `first` itself: "euclidean", "correlation" or "cosine"."""
    sets = [first] if second is None else [first, second]
    means = [rows.mean(1, float, keepdims=True) if metric == "correlation" else 0 for rows in sets]
    products, squares = np.zeros((len(first), len(sets[-1]))), [np.zeros(len(rows)) for rows in sets]
    for start in range(0, first.shape[1], BLOCK):
        blocks = [rows[:, start : start + BLOCK].astype(float) for rows in sets]
        for block, mean, total in zip(blocks, means, squares, strict=True):
            # Euclidean distances do not depend on the origin, and one among the rows avoids cancellation.
            block -= first[0, start : start + BLOCK].astype(float) if metric == "euclidean" else mean
            if second is not None:
                total += np.einsum("ij,ij->i", block, block)
        products += blocks[0] @ blocks[-1].T
    left, right = squares if second is not None else [products.diagonal()] * 2
    if metric == "euclidean":
        return np.asarray(np.sqrt(np.maximum(left[:, None] + right - 2 * products, 0)))
    lengths = np.sqrt(np.outer(left, right))
    return np.asarray(np.maximum(1 - products / np.where(lengths > 0, lengths, np.nan), 0))
