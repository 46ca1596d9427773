"""Running a kernel on torch's own threads.

After each of torch's operators its OpenMP threads spin for a while, so a second pool would fight them for the cores.
Numba's pools also abort the process, one after a fork and another when two Python threads call at once.

Work is a grid of `outer` × `inner` equal units, and each part takes one run of it in row order. So results depend on
the number of threads, as torch's do, and never on their timing.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numba
import torch

from .jit import subroutine

_CALLBACK = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_IMPORTING_PROCESS = os.getpid()

_MIN_PART_SECONDS = 1e-4  # a second thread starts its part about 45 µs after the call


def _find_openmp() -> Any:
    """The entry point of the OpenMP library that torch is linked to. GNU's, LLVM's and Intel's all have this one."""
    start = getattr(ctypes.CDLL(torch._C.__file__), 'GOMP_parallel', None)
    if start is not None:
        start.argtypes, start.restype = (_CALLBACK, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint), None
    return start


_start_openmp = _find_openmp()


def count_parts(units: int, seconds: float) -> int:
    """Into how many parts to split work that would take one core about this long."""
    return max(min(torch.get_num_threads(), units, int(seconds / _MIN_PART_SECONDS)), 1)


@subroutine
def share_of(part: int, parts: int, units: int) -> tuple[int, int]:
    """The range of a part's units, where the grid is one row."""
    return part * units // parts, (part + 1) * units // parts


@subroutine
def rows_of(part: int, parts: int, outer: int, inner: int) -> tuple[int, int]:
    """The range of the grid's rows in which a part has work."""
    return part * outer * inner // parts // inner, ((part + 1) * outer * inner // parts + inner - 1) // inner


@subroutine
def columns_of(part: int, parts: int, outer: int, inner: int, row: int) -> tuple[int, int]:
    """The range of a part's units in one row."""
    start, stop = part * outer * inner // parts, (part + 1) * outer * inner // parts
    return max(start - row * inner, 0), min(stop - row * inner, inner)


def shared_rows(parts: int, outer: int, inner: int) -> list[tuple[int, int]]:
    """Each (part, row) where the part starts in mid-row. It keeps its sums over that row apart, to be added later."""
    starts = (divmod(part * outer * inner // parts, inner) for part in range(parts))
    return [(part, row) for part, (row, column) in enumerate(starts) if column]


def _on_threads(work: Callable[[], None], count: int) -> None:
    if count == 1:
        work()
    elif _start_openmp is not None and os.getpid() == _IMPORTING_PROCESS:  # OpenMP's threads do not survive a fork
        # The whole team even for fewer parts: GNU OpenMP ends the threads that a smaller team leaves out.
        _start_openmp(_CALLBACK(lambda _: work()), None, torch.get_num_threads(), 0)
    else:
        with ThreadPoolExecutor(count) as pool:
            for _ in range(count):
                pool.submit(work)


def run_parts(kernel: Any, parts: int, *arguments: Any) -> None:
    """Call `kernel(part, parts, *arguments)` for every part, with denormal numbers flushed to zero."""
    if not kernel.overloads:  # here, where Ctrl-C works and the compiler's own arithmetic is not flushed
        kernel.compile(tuple(map(numba.typeof, (0, parts, *arguments))))
    waiting, errors = iter(range(parts)), []

    def work() -> None:
        # Decayed states and small softmax weights pass through the denormals, which are slow on many processors.
        was_flushing = sys.float_info.min / 2 == 0
        try:
            torch.set_flush_denormal(True)
            for part in waiting:
                kernel(part, parts, *arguments)
        except BaseException as error:  # ctypes would print it and carry on
            errors.append(error)
        finally:
            torch.set_flush_denormal(was_flushing)

    _on_threads(work, parts)
    if errors:
        raise errors[0]
