"""The scan on a CPU: pads and lays out the tensors for the kernels, and adds up the threads' shares."""

import numpy as np
import torch
from torch import Tensor

from ..cpu.jit import as_array, empty
from ..cpu.threads import count_parts, run_parts, shared_rows
from . import numba_kernels as kernels
from .numba_kernels import LANES, STATES

_SECONDS_PER_STATE = 3.5e-10  # forward, on a Zen 3 core; backward takes twice as long


def _by_unit(array: np.ndarray) -> np.ndarray:
    """(..., width, N), padded and in the kernels' order."""
    *leading, width, n_states = array.shape
    padded = np.zeros((*leading, width + -width % LANES, n_states + -n_states % STATES), np.float32)
    padded[..., :width, :n_states] = array
    units = padded.reshape(*leading, -1, LANES, padded.shape[-1]).swapaxes(-1, -2).copy()
    return units.reshape(*units.shape[:-2], -1)


def _by_channel(array: np.ndarray, width: int, n_states: int) -> np.ndarray:
    """The inverse of `_by_unit`."""
    *leading, units, _ = array.shape
    padded = array.reshape(*leading, units, -1, LANES).swapaxes(-1, -2).reshape(*leading, units * LANES, -1)
    return padded[..., :width, :n_states].copy()


def _arrays(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor) -> tuple[np.ndarray, ...]:
    return as_array(u, LANES), as_array(delta, LANES), _by_unit(as_array(A)), as_array(B, STATES), as_array(C, STATES)


def forward(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, chunk: int) -> tuple[Tensor, Tensor]:
    (batch, length, width), n_states = u.shape, A.shape[1]
    u_a, _, A_a, *_ = arrays = _arrays(u, delta, A, B, C)
    y, states = empty(*u_a.shape), empty(batch, (length + chunk - 1) // chunk, *A_a.shape)
    parts = count_parts(batch * len(A_a), u.numel() * n_states * _SECONDS_PER_STATE)
    run_parts(kernels.forward, parts, *arrays, chunk, y, states)
    if A_a.size != A.numel():  # the saved states have no room for padding
        states = _by_channel(states, width, n_states)
    return torch.from_numpy(y[..., :width]), torch.from_numpy(states.reshape(batch, -1, A.numel()))


def backward(
    dy: Tensor, u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, states: Tensor, chunk: int
) -> tuple[Tensor, ...]:
    (batch, _, width), n_states = u.shape, A.shape[1]
    u_a, _, A_a, B_a, _ = arrays = _arrays(u, delta, A, B, C)
    if A_a.size != A.numel():
        saved = _by_unit(states.numpy().reshape(batch, -1, width, n_states))
    else:
        saved = states.numpy().reshape(batch, -1, *A_a.shape)
    parts = count_parts(batch * len(A_a), 2 * u.numel() * n_states * _SECONDS_PER_STATE)
    shared = shared_rows(parts, batch, len(A_a))
    du, ddelta, dA = empty(*u_a.shape), empty(*u_a.shape), np.zeros((batch, *A_a.shape), np.float32)
    dB, dC = (empty(batch + parts if shared else batch, *B_a.shape[1:]) for _ in range(2))
    run_parts(kernels.backward, parts, as_array(dy, LANES), *arrays, saved, chunk, du, ddelta, dA, dB, dC)
    for part, image in shared:
        dB[image] += dB[batch + part]
        dC[image] += dC[batch + part]
    dA = _by_channel(dA.sum(0), width, n_states)
    grads = du[..., :width], ddelta[..., :width], dA, dB[:batch, :, :n_states], dC[:batch, :, :n_states]
    return tuple(map(torch.from_numpy, grads))
