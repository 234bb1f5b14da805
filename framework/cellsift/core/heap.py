"""Steer glibc's allocator, which trades memory for time. Other systems are left alone."""

import ctypes
import sys

import numpy as np


def keep_freed_blocks() -> None:
    """glibc hands large arrays back to the system, which must clear their pages again for the next.

    Once an array is freed, it keeps those up to that size, of at most 32 MB (see `man mallopt`).
    """
    np.empty(16 << 20, np.uint8)


def release_freed_blocks() -> None:
    """Hand back what was kept, before work that cannot reuse it."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
