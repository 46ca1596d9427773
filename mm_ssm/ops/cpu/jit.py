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

    Numba watches the kernel's own file only: after editing this package, delete the `*.nbi` files.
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


@subroutine
def scratch(rows: int, columns: int) -> np.ndarray:
    return np.empty((rows, columns), np.float32)


def as_array(tensor: torch.Tensor, *multiples: int) -> np.ndarray:
    """A contiguous tensor as float32, its last axes padded with zeros to these multiples. Copies only if need be."""
    padding = [amount for n, multiple in enumerate(multiples[::-1]) for amount in (0, -tensor.shape[-1 - n] % multiple)]
    tensor = tensor.detach().float()
    return (F.pad(tensor, padding) if any(padding) else tensor).numpy()
