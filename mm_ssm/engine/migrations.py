"""Opening the checkpoints of earlier releases with a config that says `arch='tiny'` or `'small'`, as theirs did."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from mmengine.logging import print_log
from torch import nn

from ..layers.arch import EARLIER_ARCHS, GEOSEMBA_ARCHS, GeoSembaArch, has_earlier_layout
from .checkpoints import read_checkpoint
from .errors import CheckpointError
from .folders import find_checkpoint

TYPES = ('GeoSemba', 'GeoSembaHead')
ADVICE = (
    "These weights are of the GeoSemba tiny or small of mm_ssm 0.2. Give the backbone and its head arch='tiny-0.2' or "
    "'small-0.2'; tools/train.py, tools/test.py and mm-ssm do that by themselves."
)


def with_saved_archs(model: Any, source: Any = None) -> Any:
    """A model's settings, for the weights in `source`, or else for those that an `init_cfg` in them names."""
    if not (nodes := list(_renamed(model))):
        return model
    inits = [node.get('init_cfg') or [] for node in (model, *nodes)]
    pretrained = (one.get('checkpoint') for init in inits for one in (init if isinstance(init, list) else [init]))
    with contextlib.suppress(CheckpointError):  # loading it will say what is wrong
        source = source or next(filter(None, pretrained), None)
        if source and has_earlier_layout(read_checkpoint(find_checkpoint(source))['state_dict']):
            model = copy.deepcopy(model)
            for node in list(_renamed(model)):
                node['arch'] = name = EARLIER_ARCHS[node['arch']]
            print_log(f'{source}: holds the GeoSemba of mm_ssm 0.2, so the model has arch={name!r}.', 'current')
    return model


def earlier_name(arch: GeoSembaArch) -> str | None:
    return next((earlier for name, earlier in EARLIER_ARCHS.items() if GEOSEMBA_ARCHS[name] == arch), None)


def take_layers(module: nn.Module, earlier: nn.Module) -> None:
    """For the hosts' inference functions, which build a model before they see its weights."""
    like = next(module.parameters())
    for name, layer in earlier.to(like.device, like.dtype).train(module.training).named_children():
        module.add_module(name, layer)


def refuse_training(module: nn.Module) -> None:
    """After `take_layers`, since an optimiser may hold the layers that were replaced."""
    module.register_forward_pre_hook(_check_inference)


def _check_inference(module: nn.Module, inputs: Any) -> None:
    if module.training and torch.is_grad_enabled():
        raise CheckpointError(f'{ADVICE} Without it, they serve for inference only.')


def _renamed(node: Any) -> Iterator[Any]:
    if isinstance(node, Mapping):
        kind, arch = node.get('type'), node.get('arch')
        if str(getattr(kind, '__name__', kind)).rpartition('.')[2] in TYPES and arch in tuple(EARLIER_ARCHS):
            yield node
        yield from _renamed(list(node.values()))
    elif isinstance(node, list | tuple):
        for item in node:
            yield from _renamed(item)
