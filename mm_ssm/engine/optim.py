"""Optimiser constructors for every host, which keep the number of parameter groups small."""

from typing import Any

import torch
from mmengine.optim import DefaultOptimWrapperConstructor
from mmengine.registry import OPTIM_WRAPPER_CONSTRUCTORS
from torch import nn


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class MergedGroupsConstructor(DefaultOptimWrapperConstructor):
    """Takes mmengine's `paramwise_cfg`, then merges the groups whose settings are equal.

    mmengine makes a group of each parameter, which defeats torch's multi-tensor step. That step was a sixth of
    GeoSemba-tiny's training time on a CPU.
    """

    def __call__(self, model: nn.Module) -> Any:
        wrapper = super().__call__(model)
        # On a CPU, the multi-tensor step is still a loop of a dozen operators a tensor. torch 2.4 brought a fused one.
        if type(wrapper.optimizer) in (torch.optim.Adam, torch.optim.AdamW) and torch.__version__ >= '2.4':
            for group in wrapper.optimizer.param_groups:
                chosen = group['fused'] is not None or group['foreach'] is not None or group['differentiable']
                if not chosen and all(p.is_cpu and p.is_floating_point() for p in group['params']):
                    group['fused'] = True
        return wrapper

    def add_params(self, params: list[dict[str, Any]], module: nn.Module, prefix: str = '', **kwargs: Any) -> None:
        super().add_params(params, module, prefix, **kwargs)
        if prefix:  # a recursive call for a child
            return
        self._adjust(params, module)
        merged: dict[str, dict[str, Any]] = {}
        for group in params:
            settings = {**self.optimizer_cfg, **group, 'params': []}
            merged.setdefault(repr(sorted(settings.items())), {**group, 'params': []})['params'] += group['params']
        # mmengine lists a shared weight under each of its names, and torch would step it as often.
        params[:] = [group | {'params': list(dict.fromkeys(group['params']))} for group in merged.values()]

    def _adjust(self, groups: list[dict[str, Any]], model: nn.Module) -> None:
        """Change the groups while each still holds one parameter."""


@OPTIM_WRAPPER_CONSTRUCTORS.register_module()
class LayerDecayConstructor(MergedGroupsConstructor):
    """Multiplies the learning rate by `paramwise_cfg.layer_decay_rate` for each block down from the backbone's top.

    It asks the backbone's `get_layer_depth`. mmseg's and mmdet's own constructors know only their own backbones.
    """

    def _validate_cfg(self) -> None:
        super()._validate_cfg()
        if not 0 < self.paramwise_cfg.get('layer_decay_rate', 0) <= 1 or self.base_lr is None:
            raise ValueError(
                "LayerDecayConstructor needs the optimizer's lr and paramwise_cfg.layer_decay_rate in (0, 1]"
            )

    def _adjust(self, groups: list[dict[str, Any]], model: nn.Module) -> None:
        backbone: Any = getattr(model, 'backbone', None)
        if not hasattr(backbone, 'get_layer_depth'):
            raise ValueError(
                f'LayerDecayConstructor needs a backbone with get_layer_depth, got {type(backbone).__name__}'
            )
        names = {parameter: name for name, parameter in backbone.named_parameters()}
        for group in groups:
            group.setdefault('lr', self.base_lr)
            if name := names.get(group['params'][0]):
                depth, count = backbone.get_layer_depth(name)
                group['lr'] *= self.paramwise_cfg['layer_decay_rate'] ** (count - 1 - depth)
