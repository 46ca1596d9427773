"""Opening the checkpoints of earlier releases with a config that says `arch='tiny'` or `'small'`, as theirs did."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from typing import Any

from mmengine.logging import print_log

from ..layers.arch import EARLIER_ARCHS, has_earlier_layout
from .checkpoints import read_checkpoint
from .errors import CheckpointError
from .folders import find_checkpoint

TYPES = ('GeoSemba', 'GeoSembaHead')


def with_saved_archs(model: Any, source: Any = None) -> Any:
    """A model's settings, for the weights in `source`, or else for those that its backbone's `init_cfg` names."""
    if not (nodes := list(_renamed(model))):
        return model
    inits = [node.get('init_cfg') or [] for node in nodes]
    pretrained = (one.get('checkpoint') for init in inits for one in (init if isinstance(init, list) else [init]))
    with contextlib.suppress(CheckpointError):  # loading it will say what is wrong
        source = source or next(filter(None, pretrained), None)
        if source and has_earlier_layout(read_checkpoint(find_checkpoint(source))['state_dict']):
            model = copy.deepcopy(model)
            for node in list(_renamed(model)):
                node['arch'] = name = EARLIER_ARCHS[node['arch']]
            print_log(f'{source}: holds the GeoSemba of mm_ssm 0.2, so the model has arch={name!r}.', 'current')
    return model


def _renamed(node: Any) -> Iterator[Any]:
    if isinstance(node, Mapping):
        kind, arch = node.get('type'), node.get('arch')
        if str(getattr(kind, '__name__', kind)).rpartition('.')[2] in TYPES and arch in tuple(EARLIER_ARCHS):
            yield node
        for value in node.values():
            yield from _renamed(value)
