"""Random numbers that depend on names alone, never on order or batch."""

import hashlib

import numpy as np


def generator(*names: object) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(hashlib.sha256("\0".join(map(str, names)).encode()).digest()))
