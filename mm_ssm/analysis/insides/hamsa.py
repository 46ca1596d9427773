"""What a HAMSA block and the class attention compute from their input, which their fused kernels do not keep."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from ...layers import SASS, SelfAttention
from ...layers.sass import place_taps


def look_into_hamsa(block: Any, x: Tensor, row: int, column: int) -> dict[str, Tensor]:
    mixer, z, grid, token = block.mixer, block.norm1(x)[0], x.shape[1:3], row * x.shape[2] + column
    if isinstance(mixer, SelfAttention):
        query, key, _ = mixer.qkv(z.flatten(0, 1)).unflatten(-1, (3, mixer.heads, -1)).unbind(1)
        return dict(attention=_attend(query[token], key).unflatten(0, grid))
    found = {} if mixer.w_v is None else dict(branch_gate=F.silu(mixer.w_v(z)))
    if isinstance(mixer.sass, SASS):
        found |= _spectral(mixer.sass, F.silu(mixer.w_u(z)), token)
    return found


def look_into_class_attention(block: Any, x: Tensor, row: int, column: int) -> dict[str, Tensor]:
    """The point plays no part. The class token also attends to itself, which takes the rest of the sum of 1."""
    tokens = x[0].flatten(0, 1)
    z = block.norm1(torch.cat([tokens.mean(0, keepdim=True), tokens]))
    query, key = (
        part.unflatten(-1, (block.heads, -1)) for part in (block.query(z[0]), block.key_value(z).chunk(2, 1)[0])
    )
    return dict(attention=_attend(query, key)[1:].unflatten(0, x.shape[1:3]))


def _attend(query: Tensor, key: Tensor) -> Tensor:
    """One query's (L, heads) weights."""
    return ((key * query).sum(-1) / key.shape[-1] ** 0.5).softmax(0)


def _spectral(sass: SASS, u: Tensor, token: int) -> dict[str, Tensor]:
    """The steps of `spectral_mix`, one by one."""
    grid, length = u.shape[:2], u.shape[0] * u.shape[1]
    U = torch.fft.fft(u.flatten(0, 1), dim=0, norm='ortho')
    found, factor, gate = {}, torch.ones_like(U), torch.ones_like(U.real)
    if sass.w_g is not None:
        pulse = torch.sigmoid(U.abs() @ sass.w_g + sass.b_g)
        found['pulse_gate'], factor = by_frequency(pulse, *grid), factor * pulse
    if sass.psi is not None:
        response = torch.fft.fft(torch.complex(*sass.kernel(*grid)), dim=0)
        found['response'], factor = by_frequency(response, *grid), factor * response
        found['taps'] = torch.complex(*place_taps(sass.psi / sass.psi[0, ..., 0].numel() ** 0.5, *grid))
    Y = factor * U
    if sass.w_2 is not None:
        gate = torch.sigmoid(Y.abs() @ sass.w_2)
        found['sagu_gate'] = by_frequency(gate, *grid)
    out = torch.fft.ifft(Y @ sass.w_1.to(Y.dtype) * gate, dim=0, norm='ortho')[token].real
    # With its gates held, SASS is a convolution. This is its kernel from each input channel to the output's direction.
    kernel = torch.fft.ifft(factor * ((gate * F.normalize(out, dim=0)) @ sass.w_1.T), dim=0).real
    found['mixing'] = kernel[(token - torch.arange(length, device=u.device)) % length].unflatten(0, grid)
    found['attention'] = F.normalize(found['mixing'].norm(dim=-1, keepdim=True), p=1, dim=(0, 1))  # type: ignore[arg-type]
    return found


def by_frequency(spectrum: Tensor, height: int, width: int) -> Tensor:
    """Lay a transform along the flattened tokens out in two dimensions, with frequency 0 at (H // 2, W // 2).

    Term k = a·H + b is a wave of b / H cycles a row and k / L cycles a column, within half a step of a / W.
    """
    b, a = (torch.arange(size, device=spectrum.device) - size // 2 for size in (height, width))
    return spectrum[(a * height + b[:, None]) % (height * width)]
