"""For each kind of work, our step and its peers' steps on the same random data. Ours comes first."""

import copy
import importlib.util
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple
from unittest import mock

import torch
from torch import Tensor

from mm_ssm.engine import GraphedModel
from mm_ssm.layers import GeoSembaArch, dice_bce
from mm_ssm.ops import affinity_aggregate, selective_scan

from . import peers
from .measure import Step, Work
from .network import Network


class Contest(NamedTuple):
    steps: dict[str, Step]  # each returns the tensors that are checked against ours
    work: Work | None = None
    weight_bytes: int = 0
    capturable: bool = True
    targets: dict[str, float] | None = None  # speed-ups by peer, in place of the usual ones
    unlike: tuple[str, ...] = ()  # peers that are other networks, so their results differ from ours


def forward_backward(op: Callable[..., Tensor], inputs: Sequence[Tensor], dout: Tensor) -> list[Tensor]:
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    out = op(*leaves)
    return [out.detach(), *torch.autograd.grad(out, leaves, dout)]


def least_bytes(inputs: Sequence[Tensor]) -> int:
    """Both passes read the inputs; the output is written, its gradient read, and the inputs' gradients written."""
    return 3 * sum(tensor.nbytes for tensor in inputs) + 2 * inputs[0].nbytes


def _has_mamba_ssm(device: str) -> bool:
    return device == 'cuda' and importlib.util.find_spec('mamba_ssm') is not None


def scan(device: str, dtype: torch.dtype, arch: str, batch: int, length: int, stage: int) -> Contest:
    sizes = GeoSembaArch.parse(arch)
    width, states = sizes.widths[stage], sizes.states
    random = partial(torch.randn, batch, length, device=device, dtype=dtype)
    A = -torch.arange(1.0, states + 1, device=device).repeat(width, 1)
    inputs = random(width), (random(width) - 4).exp(), A, random(states), random(states)
    dy = random(width)
    steps = {'ours': partial(forward_backward, selective_scan, inputs, dy)}
    if _has_mamba_ssm(device):
        from mamba_ssm.ops.selective_scan_interface import selective_scan_fn

        def swap(tensor: Tensor) -> Tensor:
            return tensor.mT if tensor.ndim == 3 else tensor

        # In its own layout, so it is timed with no transposes.
        *own_inputs, own_dy = (swap(tensor).contiguous() for tensor in (*inputs, dy))
        steps['mamba-ssm'] = lambda: list(map(swap, forward_backward(selective_scan_fn, own_inputs, own_dy)))
    else:
        steps['mambapy'] = partial(forward_backward, peers.mambapy_scan, inputs, dy)
        # The loop costs a Python step a token, and is far behind mambapy on a GPU and on long sequences.
        if device == 'cpu' and length <= 32768:
            steps['loop'] = partial(forward_backward, partial(selective_scan, backend='reference'), inputs, dy)
    return Contest(steps, Work(least_bytes(inputs), 0, 2 * dy.numel() * states))


def affinity(device: str, dtype: torch.dtype, arch: str, batch: int, length: int, stage: int) -> Contest:
    sizes = GeoSembaArch.parse(arch)
    groups, head, scores, cells = sizes.groups, sizes.widths[stage] // sizes.groups, sizes.key_size**2, sizes.support**2

    def heads(count: int) -> Tensor:
        return torch.randn(batch, count, groups, head, device=device, dtype=dtype)

    remap = torch.randn(cells, scores, device=device, dtype=dtype) / sizes.key_size
    inputs, dout = (heads(length), heads(scores), remap, heads(cells)), heads(length)
    ops = {'ours': affinity_aggregate, 'eager': peers.eager_affinity, 'sdpa': peers.sdpa_affinity}
    steps = {name: partial(forward_backward, partial(op, keep=sizes.keep), inputs, dout) for name, op in ops.items()}
    # Storing no weights, any method takes each logit and its exp twice, and each product's two gradients once.
    weights = batch * length * groups * cells
    return Contest(steps, Work(least_bytes(inputs), weights * (4 * scores + 3 * head), 2 * weights))


def started_adam(network: torch.nn.Module, device: str) -> torch.optim.Adam:
    """Adam after a step that moves nothing, so that a first call's memory does not include making its moments."""
    optimizer = torch.optim.Adam(network.parameters(), 1e-4, fused=True, capturable=device == 'cuda')
    for parameter in network.parameters():
        parameter.grad = torch.zeros_like(parameter) if parameter.requires_grad else None
    optimizer.step()
    optimizer.zero_grad()
    return optimizer


def _against_plain(step: Callable[[Network], list[Tensor]], network: Network, plain: Network, device: str) -> Contest:
    """The peer, a copy of the network, calls the best scan to be had, the eager affinity and torch's own layers."""

    def plain_scan(*arguments: Tensor) -> Tensor:
        return selective_scan(*arguments[:5], 'mamba_ssm') if _has_mamba_ssm(device) else peers.mambapy_scan(*arguments)

    def plain_step() -> list[Tensor]:
        with (
            mock.patch('mm_ssm.ops.tokenwise.dispatch.find_cpu_kernels', lambda *_: None),
            mock.patch('mm_ssm.ops.depthwise.dispatch.find_cpu_kernels', lambda *_: None),
            mock.patch('mm_ssm.ops.norm_relu.dispatch.find_cpu_kernels', lambda *_: None),
            mock.patch('mm_ssm.layers.cpm.selective_scan', plain_scan),
            mock.patch('mm_ssm.layers.car.affinity_aggregate', peers.eager_affinity),
        ):
            return step(plain)

    weight_bytes = sum(parameter.nbytes for parameter in network.parameters())
    return Contest({'ours': partial(step, network), 'plain': plain_step}, weight_bytes=weight_bytes)


def inference(device: str, dtype: torch.dtype, arch: str, batch: int, size: tuple[int, int]) -> Contest:
    images = torch.randn(batch, 3, *size, device=device, dtype=dtype)
    network = Network(arch).to(device, dtype).eval()
    return _against_plain(torch.no_grad()(lambda network: [network(images)]), network, copy.deepcopy(network), device)


def graphed_inference(device: str, dtype: torch.dtype, arch: str, batch: int, size: tuple[int, int]) -> Contest:
    """`GraphedModel` beside the same network without it. The graph's own memory counts with the weights."""
    images = torch.randn(batch, 3, *size, device=device, dtype=dtype)
    network = Network(arch).to(device, dtype).eval()
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    graphed = GraphedModel(network, images)
    torch.cuda.empty_cache()
    steps = {'ours': lambda: [graphed(images)], 'ungraphed': torch.no_grad()(lambda: [network(images)])}
    return Contest(steps, weight_bytes=torch.cuda.memory_reserved() - before, capturable=False)


def training(device: str, dtype: torch.dtype, arch: str, batch: int, size: tuple[int, int]) -> Contest:
    """Forward, loss, backward and Adam, with float32 weights."""
    images = torch.randn(batch, 3, *size, device=device)
    masks = (images[:, 0] > 0.5).long()
    network = Network(arch).to(device)
    optimizers = {twin: started_adam(twin, device) for twin in (network, copy.deepcopy(network))}

    def step(network: Network) -> list[Tensor]:
        with torch.autocast(device, torch.bfloat16, enabled=dtype == torch.bfloat16, cache_enabled=False):
            logits = network(images)
        dice_bce(logits, masks).backward()
        optimizers[network].step()
        optimizers[network].zero_grad()
        return [logits.detach()]

    contest = _against_plain(step, *optimizers, device)
    return contest._replace(weight_bytes=3 * contest.weight_bytes)  # Adam's two moments
