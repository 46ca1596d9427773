"""Loading a backbone's weights from any checkpoint that holds them, or saying why they do not fit."""

from typing import Any

import torch
from mmengine.logging import print_log
from torch import Tensor

from ..engine import CheckpointError, find_checkpoint, read_checkpoint
from ..layers import SASS


def load_pretrained(backbone: Any, checkpoint: str, prefix: str | None = None, map_location: str = 'cpu') -> None:
    """Fill every weight of `backbone`. The arguments are those of mmengine's `Pretrained`; `prefix` is optional."""
    saved = read_checkpoint(find_checkpoint(checkpoint))
    weights = {key.removeprefix('module.'): value for key, value in saved['state_dict'].items()}
    if prefix is None:
        prefix = 'backbone' if any(key.startswith('backbone.') for key in weights) else ''
    prefix = prefix.rstrip('.') + '.' if prefix else ''
    found = {key.removeprefix(prefix): value for key, value in weights.items() if key.startswith(prefix)}
    backbone.check_layout(found, checkpoint)
    name, expected = type(backbone).__name__, backbone.state_dict()
    if not found.keys() & expected.keys():
        tops = ', '.join(sorted({key.partition('.')[0] for key in weights})[:6])
        raise CheckpointError(
            f'{checkpoint}: holds no {name} under prefix {prefix!r}. The names of its weights start with {tops}.'
        )

    notes = _adapt_stem(found, expected, backbone.in_channels)
    # SASS moves its taps to another grid as it loads them.
    taps = [f'{path}.psi' for path, module in backbone.named_modules() if isinstance(module, SASS)]
    reshaped = [key for key in expected if key in found and found[key].shape != expected[key].shape]
    moved = [key for key in reshaped if key in taps and found[key].shape[::3] == expected[key].shape[::3]]
    problems = [f'{key} is missing' for key in expected if key not in found]
    problems += [f'{key} is not in the backbone' for key in found if key not in expected]
    problems += [
        f'{key} has shape {tuple(found[key].shape)}, not {tuple(expected[key].shape)}'
        for key in reshaped
        if key not in moved
    ]
    if problems:
        raise CheckpointError(
            f'{checkpoint}: {len(problems)} weights under prefix {prefix!r} do not fit this {name}: '
            f'{"; ".join(problems[:3])}. It was saved with another type, arch, or choice of attention or ablations.'
        )
    if moved:
        old, new = (' x '.join(map(str, state[moved[0]].shape[1:3])) for state in (found, expected))
        notes.append(f'{len(moved)} kernels were padded or cropped for img_size, the first from {old} to {new}')
    backbone.load_state_dict(found)
    backbone.trained_on = saved['meta'].get('trained_on', ())
    print_log('; '.join([f'Loaded all {len(found)} tensors of {name} from {checkpoint}', *notes]), logger='current')


def _adapt_stem(found: dict[str, Tensor], expected: dict[str, Tensor], in_channels: int) -> list[str]:
    """Give the first layer `in_channels`, so that an image whose channels are all equal gives what it gave before."""
    key, own = next(iter(expected.items()))
    saved = found.get(key, own)
    if saved.shape == own.shape or saved.ndim != own.ndim:
        return []
    # Channels go last. A linear layer on patches has them there already.
    if own.ndim == 4:
        filters, shape = saved.movedim(1, -1), (len(own), *own.shape[2:])
    elif saved.shape[1] % (pixels := own.shape[1] // in_channels) == 0:
        filters, shape = saved.unflatten(1, (pixels, -1)), (len(own), pixels)
    else:
        return []
    if filters.shape[:-1] != shape:
        return []
    # The new channels take the old ones in turn; an old one that is left over is shared by all.
    old_channels = filters.shape[-1]
    shares = torch.arange(old_channels)[:, None] == torch.arange(in_channels) % old_channels
    shares |= ~shares.any(1, keepdim=True)
    filters = filters.float() @ (shares / shares.sum(1, keepdim=True))
    found[key] = filters.movedim(-1, 1) if own.ndim == 4 else filters.flatten(1)
    return [f'the first layer was adapted from {old_channels} input channels to {in_channels}']
