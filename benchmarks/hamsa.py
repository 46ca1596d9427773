"""HAMSA's contests: its op against the equation, and the network against itself written plainly and its rivals."""

import copy
from functools import partial
from unittest import mock

import torch
from torch import Tensor, nn

from mm_ssm.backbones import HAMSA, PlainHAMSA
from mm_ssm.layers import SASS
from mm_ssm.layers.class_attention import ClassAttentionBlock
from mm_ssm.ops import spectral_mix
from mm_ssm.ops.depthwise_gelu import torch_backend

from .contenders import Contest, forward_backward, least_bytes, started_adam
from .measure import Work


def spectral(device: str, dtype: torch.dtype, arch: str, batch: int, length: int, stage: int) -> Contest:
    width = HAMSA.arch_settings[arch].widths[stage]
    random = partial(torch.randn, device=device)
    u, dout = (random(batch, length, width, dtype=dtype) for _ in range(2))
    w_g, w_1, w_2 = (random(width, width) / width**0.5 for _ in range(3))
    inputs = u, random(2, length, width) / length**0.5, w_g, random(width), w_1, w_2
    steps = {
        name: partial(forward_backward, partial(spectral_mix, backend=backend), inputs, dout)
        for name, backend in (('ours', 'auto'), ('eager', 'reference'))
    }
    # Seven products on half the spectrum, each with its two gradients.
    work = Work(least_bytes(inputs), 3 * 7 * batch * (length // 2 + 1) * width**2, 0)
    return Contest(steps, work, targets={'eager': 2 if device == 'cpu' else 3})


class Classifier(nn.Module):
    """The backbone and the head's layers, for hosts that cannot import mmpretrain."""

    def __init__(self, arch: str) -> None:
        """`arch` is a size of the pyramid, or 'plain' and a size of the plain stack."""
        super().__init__()
        self.backbone = (PlainHAMSA if arch.startswith('plain') else HAMSA)(arch.split()[-1], out_indices=-1)
        (width,) = self.backbone.out_channels
        self.head = nn.Sequential(ClassAttentionBlock(width, width // 32), nn.LayerNorm(width), nn.Linear(width, 1000))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.backbone(images)[0].flatten(2).mT)


def _rivals(device: str) -> dict[str, nn.Module]:
    if device == 'cpu':
        from mmpretrain import get_model

        return {'swin-t': get_model('swin-tiny_16xb64_in1k'), 'deit-s': get_model('deit-small_4xb256_in1k')}
    from timm import create_model  # a GPU host may have no mmcv

    names = {'swin-t': 'swin_tiny_patch4_window7_224', 'deit-s': 'deit_small_patch16_224'}
    return {name: create_model(model) for name, model in names.items()}


def _plain_sass(sass: SASS, x: Tensor) -> Tensor:
    weights = sass.kernel(*x.shape[1:3]), sass.w_g, sass.b_g, sass.w_1, sass.w_2
    return spectral_mix(x.flatten(1, 2), *weights, backend='reference').reshape(x.shape)


def _contest(
    step, network: nn.Module, plain: nn.Module, rivals: dict[str, nn.Module], targets: dict[str, float]
) -> Contest:
    def plain_step() -> list[Tensor]:
        with (
            mock.patch.object(SASS, 'forward', _plain_sass),
            mock.patch('mm_ssm.layers.ffn.depthwise_gelu', torch_backend.depthwise_gelu),
            mock.patch('mm_ssm.ops.hamsa_block.dispatch.find_cpu_kernels', lambda *_: None),
        ):
            return step(plain)

    steps = {'ours': partial(step, network), 'plain': plain_step}
    steps |= {name: partial(step, rival) for name, rival in rivals.items()}
    return Contest(steps, targets=targets, unlike=tuple(rivals))


def hamsa_inference(device: str, dtype: torch.dtype, arch: str, batch: int, size: tuple[int, int]) -> Contest:
    images = torch.randn(batch, 3, *size, device=device, dtype=dtype)
    rivals = {name: rival.to(device, dtype).eval() for name, rival in _rivals(device).items()}
    step = torch.no_grad()(lambda network: [network(images)])
    network = Classifier(arch).to(device, dtype).eval()
    return _contest(step, network, network, rivals, {'swin-t': 2})


def hamsa_gradients(device: str, dtype: torch.dtype, arch: str, batch: int, size: tuple[int, int]) -> Contest:
    """Forward and backward in training mode, with float32 weights."""
    images = torch.randn(batch, 3, *size, device=device)

    def step(network: nn.Module) -> list[Tensor]:
        with torch.autocast(device, torch.bfloat16, enabled=dtype == torch.bfloat16, cache_enabled=False):
            logits = network(images)
        logits.logsumexp(1).sum().backward()
        network.zero_grad()
        return [logits.detach()]

    rivals = {name: rival.to(device).train() for name, rival in _rivals(device).items()}
    network = Classifier(arch).to(device)
    return _contest(step, network, network, rivals, {} if device == 'cpu' else {'swin-t': 2})


def hamsa_sizes_inference(device: str, dtype: torch.dtype, arch: str, batch: int, size: tuple[int, int]) -> Contest:
    images = torch.randn(batch, 3, *size, device=device, dtype=dtype)
    network = Classifier(arch).to(device, dtype).eval()
    return _contest(torch.no_grad()(lambda network: [network(images)]), network, network, {}, {})


def hamsa_sizes_training(device: str, dtype: torch.dtype, arch: str, batch: int, size: tuple[int, int]) -> Contest:
    """Forward, loss, backward and Adam, in float32."""
    images, labels = torch.randn(batch, 3, *size, device=device), torch.randint(1000, (batch,), device=device)
    network = Classifier(arch).to(device)
    optimizers = {twin: started_adam(twin, device) for twin in (network, copy.deepcopy(network))}

    def step(network: nn.Module) -> list[Tensor]:
        logits = network(images)
        nn.functional.cross_entropy(logits, labels).backward()
        optimizers[network].step()
        optimizers[network].zero_grad()
        return [logits.detach()]

    return _contest(step, *optimizers, {}, {})
