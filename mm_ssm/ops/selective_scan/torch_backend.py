"""The scan in plain PyTorch, for any device and for float64: a slab of tokens at a time, in log(slab) steps.

It uses no matrix product, so neither autocast nor TF32 can lower its precision.
"""

import torch
from torch import Tensor

from ..backends import working_dtype
from ..slabs import slabs


def _recur_(decay: Tensor, h: Tensor) -> None:
    """h[:, i] += decay[:, i] * h[:, i - 1] for i = 1, 2, ..., by merging neighbours. Decays are only multiplied."""
    if h.shape[1] > 1:
        h[:, 1::2].addcmul_(decay[:, 1::2], h[:, :-1:2])
        _recur_(decay[:, 1::2] * decay[:, :-1:2], h[:, 1::2])
        h[:, 2::2].addcmul_(decay[:, 2::2], h[:, 1:-1:2])


def _expand(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
    """The decay and the state at each token of a slab, (batch, slab, width, N), from the state before it."""
    decay = (delta[..., None] * A).exp_()
    h = (delta * u)[..., None] * B[:, :, None]
    h[:, 0].addcmul_(decay[:, 0], start)
    _recur_(decay, h)
    return decay, h


def forward(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, chunk: int) -> tuple[Tensor, Tensor]:
    dtype = working_dtype(u, delta, A, B, C)
    batch, length, _ = u.shape
    A = A.to(dtype)
    y = torch.empty_like(u)
    states = A.new_zeros(batch, (length + chunk - 1) // chunk, *A.shape)
    for slab in slabs(length, batch * A.numel(), chunk):
        u_s, delta_s, B_s, C_s = (tensor[:, slab].to(dtype) for tensor in (u, delta, B, C))
        first = slab.start // chunk
        h = _expand(u_s, delta_s, A, B_s, states[:, first])[1]
        following = states[:, first + 1 : slab.stop // chunk + 1]
        following.copy_(h[:, chunk - 1 :: chunk][:, : following.shape[1]])
        y[:, slab] = h.mul_(C_s[:, :, None]).sum(-1)
    return y, states.flatten(2)


def backward(
    dy: Tensor, u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor, states: Tensor, chunk: int
) -> tuple[Tensor, ...]:
    batch, length, _ = u.shape
    A = A.to(states.dtype)
    du, ddelta, dB, dC = (torch.empty_like(tensor) for tensor in (u, delta, B, C))
    dA = torch.zeros_like(A)
    dstart = A.new_zeros(batch, *A.shape)  # what later slabs ask of the state before them
    for slab in reversed(slabs(length, batch * A.numel(), chunk)):
        dy_s, u_s, delta_s, B_s, C_s = (tensor[:, slab].to(A.dtype) for tensor in (dy, u, delta, B, C))
        start = states[:, slab.start // chunk].view_as(dstart)
        decay, h = _expand(u_s, delta_s, A, B_s, start)
        dC[:, slab] = (h * dy_s[..., None]).sum(2)

        # dh_i = dy_i C_i + decay_{i+1} dh_{i+1}: the same recurrence, from the last token to the first.
        dh = dy_s.flip(1)[..., None] * C_s.flip(1)[:, :, None]
        dh[:, 0] += dstart
        _recur_(decay.roll(-1, 1).flip(1), dh)
        dh = dh.flip(1)
        dstart = decay[:, 0] * dh[:, 0]

        dB[:, slab] = (dh * (delta_s * u_s)[..., None]).sum(2)
        ddrive = (dh * B_s[:, :, None]).sum(3)
        dexponent = dh.mul_(decay)
        dexponent[:, 0] *= start
        dexponent[:, 1:] *= h[:, :-1]
        du[:, slab] = ddrive * delta_s
        ddelta[:, slab] = ddrive * u_s + (dexponent * A).sum(3)
        dA += dexponent.mul_(delta_s[..., None]).sum((0, 1))
    return du, ddelta, dA, dB, dC
