"""Keeps one batch's working memory for the next."""

import ctypes
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
MB = 2**20
IS_GLIBC = platform.libc_ver()[0] == "glibc"


def keep_freed_memory(is_training: bool = False) -> None:
    """glibc returns freed activations to the system after each block, and getting them back can take a sixth of a pass.

    This lets it keep up to 512 MB, and reuse arrays of up to 128 MB. In training that would cost memory, so there the
    largest is the 32 MB to which glibc would have raised it itself. Releases before 2.35 refuse any more than that.
    """
    if IS_GLIBC:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 512 * MB)
        mallopt(M_MMAP_THRESHOLD, 32 * MB)
        if not is_training:
            mallopt(M_MMAP_THRESHOLD, 128 * MB)
