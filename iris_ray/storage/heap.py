"""When freed memory goes back to the system."""

import ctypes
import platform

import numpy as np
import pyarrow as pa


def keep_working_memory() -> None:
    """glibc keeps twice the largest block that it has freed, of up to 32 MiB, and returns the rest to the system.

    A layer's temporaries are several blocks of 10 MB, so without this every layer would fault their pages in again.
    """
    np.empty(31 * 2**20, np.uint8)


def trim_heap() -> None:
    """For after work whose temporaries were far larger than what it keeps. Arrow and glibc would hold on to them."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
