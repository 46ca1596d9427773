"""HAMSA's spectral token mixer, with one set of weights for every map size."""

import math
import warnings
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ..ops.backends import is_recording
from ..ops.spectral_mix import kernel_spectrum, mix_with_spectrum

# Of the first kernel. Adam's steps have one size, so smaller taps before a larger w_1 learn faster.
_GAIN = 0.25


def place_taps(taps: Tensor, height: int, width: int) -> Tensor:
    """Crop or zero-pad (2, h, w, D) taps to another grid. On any grid, offset (0, 0) is cell (h // 2, w // 2)."""
    old_height, old_width = taps.shape[1:3]
    top, left = height // 2 - old_height // 2, width // 2 - old_width // 2
    return F.pad(taps, (0, 0, left, width - old_width - left, top, height - old_height - top))


def _initial_taps(grid: tuple[int, int], width: int) -> Tensor:
    """An impulse, which keeps each token in its place, and Gaussian noise of equal energy, which reaches all others."""
    taps = torch.randn(2, *grid, width) * _GAIN / math.sqrt(2)
    taps[0, grid[0] // 2, grid[1] // 2] += _GAIN * math.sqrt(grid[0] * grid[1])
    return taps


class _Cached(NamedTuple):
    key: tuple[Any, ...]
    psi: Tensor
    spectrum: Tensor


class SASS(nn.Module):
    """`spectral_mix` over a map's tokens, row by row. `psi` holds a tap for each displacement on `grid`.

    Args:
        pulse_gate: False leaves out SpectralPulseNet.
        kernel: False leaves out the convolution.
        sagu_gate: False leaves only w_1 of SAGU.
    """

    def __init__(
        self, width: int, grid: tuple[int, int], pulse_gate: bool = True, kernel: bool = True, sagu_gate: bool = True
    ) -> None:
        super().__init__()
        self.psi = nn.Parameter(_initial_taps(grid, width)) if kernel else None
        self.w_g = nn.Parameter(0.02 * torch.randn(width, width)) if pulse_gate else None
        self.b_g = nn.Parameter(torch.zeros(width)) if pulse_gate else None
        # Each gate starts at 1/2. With those and the kernel's gain undone, the impulse passes a token unchanged.
        self.w_1 = nn.Parameter(torch.eye(width) * 2 ** (pulse_gate + sagu_gate) / (_GAIN if kernel else 1))
        self.w_2 = nn.Parameter(0.02 * torch.randn(width, width)) if sagu_gate else None
        self._cached: _Cached | None = None

    def forward(self, x: Tensor) -> Tensor:
        spectrum = self.spectrum(*x.shape[1:3])
        return mix_with_spectrum(x.flatten(1, 2), spectrum, self.w_g, self.b_g, self.w_1, self.w_2).reshape(x.shape)

    def kernel(self, height: int, width: int) -> Tensor:
        """The op's psi, (2, L, D), for a map: tap (dy, dx) is at index (dy · width + dx) mod L."""
        assert self.psi is not None
        taps = place_taps(self.psi / math.sqrt(self.psi.shape[1] * self.psi.shape[2]), height, width)
        return taps.flatten(1, 2).roll(-(height // 2 * width + width // 2), dims=1)

    def spectrum(self, height: int, width: int) -> Tensor | None:
        """K̂ for a map, kept on a CPU between calls that need no gradient of it."""
        psi, cached = self.psi, self._cached
        if psi is None:
            return None
        if is_recording(psi) or not psi.is_cpu:  # checking the cache would make the host wait for a GPU
            return kernel_spectrum(self.kernel(height, width))
        if psi.requires_grad and torch.is_grad_enabled():
            self._cached = None
            return kernel_spectrum(self.kernel(height, width))
        key = height, width, psi.device, psi.dtype, torch.is_inference_mode_enabled()
        # By value, since a write through `.data`, such as mmengine's EMA swap, leaves a tensor's version as it was.
        if cached is None or cached.key != key or not torch.equal(cached.psi, psi):
            cached = self._cached = _Cached(key, psi.detach().clone(), kernel_spectrum(self.kernel(height, width)))
        return cached.spectrum

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any, **kwargs: Any) -> None:
        """Take taps that were saved for another `img_size`, keeping what each one does."""
        saved = state_dict.get(f'{prefix}psi')
        if self.psi is not None and isinstance(saved, Tensor) and saved.ndim == 4 and saved.shape != self.psi.shape:
            height, width = self.psi.shape[1:3]
            if saved.shape[1] > height or saved.shape[2] > width:
                warnings.warn(
                    "HAMSA's img_size is smaller than the checkpoint's, so the kernels' outer taps are dropped. "
                    'Results are unchanged only for images up to the new img_size.',
                    stacklevel=1,
                )
            scale = math.sqrt(height * width / (saved.shape[1] * saved.shape[2]))
            state_dict[f'{prefix}psi'] = place_taps(saved, height, width) * scale
        super()._load_from_state_dict(state_dict, prefix, *args, **kwargs)
