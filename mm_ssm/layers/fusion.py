"""When a fused kernel may read layers' weights in place of calling them.

Hooks, pruning, LoRA and quantisation all change a layer or its class, and so keep their effect.
"""

from typing import Any

import torch
from torch import Tensor, nn

from ..ops.modes import is_hooked
from .drop_path import DropPath


def is_plain(layer: nn.Module | None, kind: type[nn.Module]) -> bool:
    """Whether calling `layer` runs `kind.forward` and nothing else."""
    return layer is not None and type(layer) is kind and 'forward' not in layer.__dict__ and not is_hooked(layer)


def is_idle(layer: nn.Module) -> bool:
    """Whether `layer` is a dropout of either kind that drops nothing now."""
    if is_plain(layer, nn.Dropout):
        return not (layer.training and layer.p)
    return is_plain(layer, DropPath) and not (layer.training and layer.rate)


def weights_of(*layers: tuple[Any, type[nn.Module], tuple[int, ...]]) -> list[Tensor] | None:
    """Each (layer, kind, shape)'s weight and bias, if all are plain, with float32 weights of that shape on a CPU."""
    found: list[Tensor] = []
    for layer, kind, shape in layers:
        if not is_plain(layer, kind):
            return None
        for name, expected in ('weight', shape), ('bias', shape[:1]):
            tensor = layer._parameters.get(name)
            if tensor is None or type(tensor) not in (nn.Parameter, Tensor):
                return None
            if tensor.shape != expected or tensor.dtype != torch.float32 or not tensor.is_cpu:
                return None
            found.append(tensor)
    return found
