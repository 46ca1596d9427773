"""`tokenwise`: a chain of layers that treat each token alone, as one step on a CPU."""

from collections.abc import Callable, Iterable
from typing import Any

from torch import Tensor, nn

from ..backends import find_cpu_kernels
from ..modes import is_hooked
from .tracing import Unsupported, trace

LEAST_TOKENS = 32  # one vector of the kernels


def tokenwise(function: Callable[..., Any], layers: Iterable[nn.Module], *maps: Tensor) -> Any:
    """`function(*maps)`, for channels-last maps of one size. It returns a map or a tuple of them, and calls `layers`.

    Between two such layers, torch sends the whole map through the memory. Here a tile of tokens passes through all of
    them in the cache, and the backward pass recomputes the tile. The function itself is the reference: it runs as
    written on other devices and types, when a layer has a hook, and when it has a step that `tracing` does not know.
    """
    kernels = find_cpu_kernels('mm_ssm.ops.tokenwise', *maps)
    if kernels and maps[0].shape[:-1].numel() >= LEAST_TOKENS and not _hooked(layers):
        try:
            return kernels.run(trace(function, maps))
        except Unsupported:
            pass
    return function(*maps)


def _hooked(layers: Iterable[nn.Module]) -> bool:
    return any(is_hooked(part) for layer in layers for part in layer.modules())
