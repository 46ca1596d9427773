"""HAMSA's blocks, but for SASS, and its downsampling as a few CPU kernels, for calls that record no gradient."""

from types import ModuleType

import torch
from torch import Tensor

from ..backends import find_cpu_kernels
from ..modes import is_differentiated

# Their products beat MKL's. Where torch has another library, as on Apple's processors, that may have matrix units.
_WORTHWHILE = torch.backends.mkl.is_available()


def find_block_kernels(x: Tensor) -> ModuleType | None:
    """`numba_backend`, if it can take this (batch, H, W, C) map."""
    kernels = None if is_differentiated() or not _WORTHWHILE else find_cpu_kernels('mm_ssm.ops.hamsa_block', x)
    return kernels if kernels and x.ndim == 4 and x.numel() and x.shape[3] % kernels.LINE == 0 else None
