"""The scan on mamba-ssm's CUDA kernel, which brings its own autograd."""

# Some releases import without their extension and fail only at the call; this makes them fail here.
import selective_scan_cuda  # noqa: F401
from mamba_ssm.ops.selective_scan_interface import selective_scan_fn
from torch import Tensor

MAX_STATES = 256


def selective_scan(u: Tensor, delta: Tensor, A: Tensor, B: Tensor, C: Tensor) -> Tensor:
    if A.shape[1] > MAX_STATES:
        raise ValueError(f"A must have N <= {MAX_STATES} for back end 'mamba_ssm', got shape {tuple(A.shape)}")
    # The kernel wants tokens innermost, A in float32 and the rest in one type.
    u, delta, B, C = (tensor.to(u.dtype).transpose(1, 2).contiguous() for tensor in (u, delta, B, C))
    return selective_scan_fn(u, delta, A.float().contiguous(), B, C).transpose(1, 2)
