"""An optimiser constructor that keeps the number of parameter groups small."""

from typing import Any

from mmengine.optim import DefaultOptimWrapperConstructor
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class MergedGroupsConstructor(DefaultOptimWrapperConstructor):
    """Takes mmengine's `paramwise_cfg`, then merges the groups whose settings are equal.

    mmengine makes a group of each parameter, which defeats torch's multi-tensor step. That step was a sixth of
    GeoSemba-tiny's training time on a CPU.
    """

    def add_params(self, params: list[dict[str, Any]], module: nn.Module, prefix: str = '', **kwargs: Any) -> None:
        super().add_params(params, module, prefix, **kwargs)
        if prefix:  # a recursive call for a child
            return
        merged: dict[str, dict[str, Any]] = {}
        for group in params:
            settings = {**self.optimizer_cfg, **group, 'params': []}
            merged.setdefault(repr(sorted(settings.items())), {**group, 'params': []})['params'] += group['params']
        params[:] = merged.values()
