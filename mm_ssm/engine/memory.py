"""Keeping a CPU run's freed memory for its next step."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h


def keep_freed_memory() -> None:
    """glibc gives a step's activations back to the system, and faulting them in again takes 5 to 10% of the next."""
    if platform.libc_ver()[0] == 'glibc':
        libc = ctypes.CDLL(None)
        libc.mallopt(_MMAP_THRESHOLD, 32 << 20)  # the most that it accepts
        libc.mallopt(_TRIM_THRESHOLD, 1 << 30)
