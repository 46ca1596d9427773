"""Compiling kernels, and handing tensors to them."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
import torch.nn.functional as F

_OPTIONS: dict[str, Any] = {'error_model': 'numpy', 'no_cfunc_wrapper': True}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function on first use, and keep its code beside the source or else in the user's cache folder.

    Numba watches the kernel's own file only: after editing a file that it calls into, delete the `*.nbi` files.
    """
    compiled = numba.njit(function, nogil=True, **_OPTIONS)
    with contextlib.suppress(RuntimeError):  # no folder is writable, so every process compiles
        compiled.enable_caching()
    return compiled


def kernel_for(signature: str) -> Callable[[Callable[..., Any]], Any]:
    """A kernel with one signature, which spares it a compilation for each mix of its arrays' layouts."""

    def decorate(function: Callable[..., Any]) -> Any:
        compiled = kernel(function)
        compiled.compile(signature)
        compiled.disable_compile()
        return compiled

    return decorate


def subroutine(function: Callable[..., Any]) -> Any:
    """A function that only kernels call. It is cached as part of them."""
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS)


def inlined(function: Callable[..., Any]) -> Any:
    """A subroutine of an inner loop. LLVM's own limit would leave it a call, with its vectors passed in memory."""
    return numba.njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


@subroutine
def scratch(rows: int, columns: int) -> np.ndarray:
    """A float32 matrix that starts on a cache line. Numba aligns to half of one."""
    memory = np.empty(rows * columns + 16, np.float32)
    start = -np.intp(memory.ctypes.data) % 64 // 4
    return memory[start : start + rows * columns].reshape(rows, columns)


def as_array(tensor: torch.Tensor, multiple: int = 1) -> np.ndarray:
    """A contiguous tensor as float32, its last axis padded with zeros to a multiple. Copies only if need be."""
    if tensor.dtype != torch.float32:
        tensor = tensor.float()
    if padding := -tensor.shape[-1] % multiple:
        tensor = F.pad(tensor, (0, padding))
    return tensor.detach().numpy()


def empty(*shape: int) -> np.ndarray:
    """A float32 array from torch's allocator, which aligns it to a cache line and reports it to the profiler."""
    return torch.empty(shape, dtype=torch.float32, device='cpu').numpy()
