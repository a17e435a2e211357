"""Keeps one batch's working memory for the next."""

import ctypes
import platform
from functools import cache

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3


@cache
def keep_freed_memory() -> None:
    """glibc returns freed activations to the system after each block, and getting them back can take a sixth of a pass.

    This lets it keep up to 512 MB. Setting that also fixes the size of the largest array that it reuses, so that is
    set to the 32 MB to which glibc would have raised it. A larger size costs memory in training.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(M_TRIM_THRESHOLD, 512 * 2**20)
