"""The scan on a CPU: pads and lays out the tensors for the kernels, and adds up the threads' shares."""

import numpy as np
import torch
from torch import Tensor

from ..cpu.jit import as_array
from ..cpu.threads import count_parts, run_parts, shared_rows
from . import numba_kernels as kernels
from .numba_kernels import LANES, STATES

_SECONDS_PER_STATE = 3e-10


def _by_unit(tensor: Tensor) -> np.ndarray:
    """(..., width, N) in the kernels' order."""
    padded = as_array(tensor, LANES, STATES)
    *leading, width, n_states = padded.shape
    return padded.reshape(-1, LANES, n_states).swapaxes(1, 2).copy().reshape(*leading, width // LANES, -1)


def _by_channel(tensor: Tensor, A: Tensor) -> Tensor:
    """The inverse of `_by_unit`, without the padding."""
    return tensor.unflatten(-1, (-1, LANES)).mT.flatten(-3, -2)[..., : A.shape[0], : A.shape[1]].contiguous()


def _arrays(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor) -> tuple[np.ndarray, ...]:
    return as_array(u, LANES), as_array(delta, LANES), _by_unit(A), as_array(B, STATES), as_array(C, STATES)


def forward(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, chunk: int) -> tuple[Tensor, Tensor]:
    (batch, length, width), n_states = u.shape, A.shape[1]
    arrays = _arrays(u, delta, A, B, C)
    units, per_unit = arrays[2].shape
    y = torch.empty(arrays[0].shape, dtype=torch.float32, device='cpu')
    states = y.new_empty(batch, (length + chunk - 1) // chunk, units, per_unit)
    parts = count_parts(batch * units, u.numel() * n_states * _SECONDS_PER_STATE)
    run_parts(kernels.forward, parts, *arrays, chunk, y.numpy(), states.numpy())
    if units * per_unit != A.numel():  # the saved states have no room for padding
        states = _by_channel(states, A)
    return y[..., :width], states.flatten(2)


def backward(
    dy: Tensor, u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, states: Tensor, chunk: int
) -> tuple[Tensor, ...]:
    (batch, _, width), n_states = u.shape, A.shape[1]
    arrays = _arrays(u, delta, A, B, C)
    units, per_unit = arrays[2].shape
    if units * per_unit != A.numel():
        saved = _by_unit(states.unflatten(2, A.shape))
    else:
        saved = states.numpy().reshape(batch, -1, units, per_unit)
    parts = count_parts(batch * units, 2 * u.numel() * n_states * _SECONDS_PER_STATE)
    shared = shared_rows(parts, batch, units)
    du, ddelta = (states.new_empty(arrays[0].shape) for _ in range(2))
    dA = states.new_zeros(batch, units, per_unit)
    dB, dC = (states.new_empty(batch + parts * bool(shared), *arrays[3].shape[1:]) for _ in range(2))
    outputs = (tensor.numpy() for tensor in (du, ddelta, dA, dB, dC))
    run_parts(kernels.backward, parts, as_array(dy, LANES), *arrays, saved, chunk, *outputs)
    for part, image in shared:
        dB[image] += dB[batch + part]
        dC[image] += dC[batch + part]
    dA = _by_channel(dA.sum(0), A)
    return du[..., :width], ddelta[..., :width], dA, dB[:batch, :, :n_states], dC[:batch, :, :n_states]
