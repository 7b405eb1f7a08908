"""Gives freed memory back to the system."""

import ctypes
import platform

import pyarrow as pa


def trim_heap() -> None:
    """For after work whose temporaries were far larger than what it keeps. Arrow and glibc would hold on to them."""
    pa.default_memory_pool().release_unused()
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
