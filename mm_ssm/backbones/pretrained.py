"""Loading a backbone's weights from any checkpoint that holds them, or saying why they do not fit."""

from mmengine.logging import print_log
from torch import nn

from ..engine.checkpoints import read_checkpoint
from ..engine.errors import CheckpointError


def load_pretrained(backbone: nn.Module, checkpoint: str, prefix: str | None = None, map_location: str = 'cpu') -> None:
    """Fill every weight of `backbone`. The arguments are those of mmengine's `Pretrained`; `prefix` is optional."""
    weights = {key.removeprefix('module.'): value for key, value in read_checkpoint(checkpoint)['state_dict'].items()}
    if prefix is None:
        prefix = 'backbone' if any(key.startswith('backbone.') for key in weights) else ''
    prefix = prefix.rstrip('.') + '.' if prefix else ''
    found = {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}

    expected = backbone.state_dict()
    problems = [f'{key} is missing' for key in expected if key not in found]
    problems += [f'{key} is not in the backbone' for key in found if key not in expected]
    problems += [
        f'{key} has shape {tuple(found[key].shape)}, not {tuple(value.shape)}'
        for key, value in expected.items()
        if key in found and found[key].shape != value.shape
    ]
    if problems:
        raise CheckpointError(
            f'{checkpoint}: {len(problems)} weights under prefix {prefix!r} do not fit this {type(backbone).__name__}: '
            f'{"; ".join(problems[:3])}. Check arch, in_channels and prefix.'
        )
    backbone.load_state_dict(found)
    print_log(f'Loaded all {len(found)} tensors of {type(backbone).__name__} from {checkpoint}', logger='current')
