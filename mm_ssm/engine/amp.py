"""Mixed precision on a CPU, which mmengine's AmpOptimWrapper refuses."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from mmengine.optim import OptimWrapper
from mmengine.utils import digit_version
from torch import Tensor, nn


class CpuAmpOptimWrapper(OptimWrapper):
    """Autocast to bfloat16. That has float32's range, so the loss needs no scale."""

    def __init__(self, loss_scale: Any = None, dtype: Any = None, **arguments: Any) -> None:
        super().__init__(**arguments)

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast('cpu', torch.bfloat16):
            yield


def end_autocast(module: nn.Module, inputs: Any, maps: tuple[Tensor, ...]) -> tuple[Tensor, ...] | None:
    """A forward hook for a detector's neck. mmcv's NMS and RoIAlign have no bfloat16 on a CPU.

    The enclosing `autocast` restores the switch when it ends.
    """
    if digit_version(torch.__version__) >= digit_version('2.4.0'):
        torch.set_autocast_enabled('cpu', False)
    else:
        torch.set_autocast_cpu_enabled(False)
    return tuple(item.float() for item in maps) if isinstance(maps, tuple | list) else None
