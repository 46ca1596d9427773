"""SASS in real matrix products, which every ONNX runtime runs fast. Few have ONNX's DFT, and those are slow at it.

One L × L matrix would take 1 GB for a 512 px image, so the transform has Cooley and Tukey's two steps. With
L = L1 · L2, token n is n1 · L2 + n2 and frequency k is k1 + L1 · k2. The tokens are real, so k1 up to L1 / 2 holds
every frequency or its negative. All else in SASS is pointwise in k, so the frequencies stay in that order.
"""

import functools
import math

import numpy as np
import torch
from torch import Tensor, nn

from ..layers import SASS


@functools.cache
def _matrices(length: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The two steps of the unitary transform, and the last step of its inverse."""
    # The steps cost L1 and 2 · L2 products a value.
    inner = min((n for n in range(1, math.isqrt(length) + 1) if length % n == 0), key=lambda n: length // n + 2 * n)
    outer = length // inner
    k1, n1, n2 = np.arange(outer // 2 + 1), np.arange(outer), np.arange(inner)
    turns = np.exp(-2j * np.pi * np.outer(k1, n1) / outer) / math.sqrt(length)
    first = np.stack([turns.real, turns.imag], axis=1)  # (k1, real or imaginary, n1)
    turns = np.exp(-2j * np.pi * (k1[:, None, None] + outer * n2[:, None]) * n2 / length)
    second = np.block([[turns.real, -turns.imag], [turns.imag, turns.real]])  # (k1, 2 · k2, 2 · n2)
    # Where k1 is its own negative, a pair of frequencies is there twice.
    last = first * np.where(2 * k1 % outer == 0, 0.5, 1.0)[:, None, None]
    return first.reshape(-1, outer).astype('f'), second.astype('f'), last.reshape(-1, outer).T.astype('f', order='C')


class MatrixSASS(nn.Module):
    """The function of `sass`, for a trace at one map size."""

    def __init__(self, sass: SASS) -> None:
        super().__init__()
        self.sass = sass

    def forward(self, x: Tensor) -> Tensor:
        sass, (height, width, channels) = self.sass, map(int, x.shape[1:])
        first, second, last = map(torch.from_numpy, _matrices(height * width))
        rows, outer, inner = int(second.shape[0]), int(first.shape[1]), int(second.shape[1]) // 2

        def transform(tokens: Tensor) -> tuple[Tensor, ...]:
            halfway = (first @ tokens.reshape(-1, outer, inner * channels)).reshape(-1, rows, 2 * inner, channels)
            return (second @ halfway).split(inner, dim=2)

        real, imag = transform(x)
        size = (real * real + imag * imag).sqrt()
        if sass.w_g is not None and sass.b_g is not None:
            gate = torch.sigmoid(size @ sass.w_g + sass.b_g)
            real, imag, size = gate * real, gate * imag, gate * size

        # K̂ at k, and its conjugate at -k. Only constants enter these, so a runtime computes them once.
        kernels: list[tuple[Tensor, Tensor]] = [(torch.ones(()), torch.zeros(()))] * 2
        if sass.psi is not None:
            (a, c), (b, d) = (part.split(1) for part in transform(sass.kernel(height, width) * (height * width) ** 0.5))
            kernels = [(a - d, b + c), (a + d, b - c)]
        halves = []
        for kernel_real, kernel_imag in kernels:
            z_real = (kernel_real * real - kernel_imag * imag) @ sass.w_1
            z_imag = (kernel_real * imag + kernel_imag * real) @ sass.w_1
            if sass.w_2 is not None:
                gate = torch.sigmoid(((kernel_real * kernel_real + kernel_imag * kernel_imag).sqrt() * size) @ sass.w_2)
                z_real, z_imag = gate * z_real, gate * z_imag
            halves.append((z_real, z_imag))
        spectrum = torch.cat([positive + negative for positive, negative in zip(*halves, strict=True)], dim=2)

        halfway = (second.transpose(1, 2) @ spectrum).reshape(-1, 2 * rows, inner * channels)
        return (last @ halfway).reshape(-1, height, width, channels)
