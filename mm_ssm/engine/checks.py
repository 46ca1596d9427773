"""Whether a checkpoint fits what it is loaded for."""

import textwrap
from logging import Logger
from pathlib import Path
from typing import Any

import torch
from torch import nn

from .errors import CheckpointError

LEAST_FITTING = 0.05  # of the checkpoint or the model, whichever is smaller


def check_related(filename: str, state_dict: dict[str, Any], own: dict[str, Any]) -> None:
    """Refuse weights of which next to nothing fits: another size of one model shares its names, but few shapes."""
    saved = {name: value for name, value in state_dict.items() if torch.is_tensor(value)}
    if not saved.keys() & own.keys():
        raise CheckpointError(f"{filename}: none of its weights ({min(saved)}, ...) has a name in the config's model.")
    fitting = sum(value.numel() for name, value in saved.items() if name in own and value.shape == own[name].shape)
    total = min(sum(value.numel() for value in weights.values() if torch.is_tensor(value)) for weights in (saved, own))
    if fitting < total * LEAST_FITTING:
        raise CheckpointError(
            f"{filename}: does not fit the config's model: only {fitting:,} of its numbers would load."
        )


def fill_backbones(filename: str, state_dict: dict[str, Any], model: nn.Module) -> None:
    """Load each of our backbones of which the checkpoint names any weight, and refuse to leave a part of it random."""
    for path, module in model.named_modules():
        # By name, since the backbones import this package.
        if not any(kind.__module__ == 'mm_ssm.backbones.base' for kind in type(module).__mro__):
            continue
        own = {key: f'{path}.{key}' for key in module.state_dict()}
        if not (found := {key: state_dict[name] for key, name in own.items() if name in state_dict}):
            continue
        try:
            module.load_state_dict(found)  # shapes alone cannot tell: SASS moves its taps to another img_size
        except RuntimeError as error:
            raise CheckpointError(
                f'{filename}: would fill only a part of the {type(module).__name__}; is it of another type or arch? '
                f'{summarise_misfit(error)} If only in_channels differs, use '
                f"model.{path}.init_cfg=dict(type='Pretrained', checkpoint=FILE) in the place of load_from."
            ) from error


def summarise_misfit(error: RuntimeError) -> str:
    """The start of the list that torch's or mmengine's `load_state_dict` raises."""
    return textwrap.shorten(str(error).partition('\n')[2], 300, placeholder=' ...')


def check_resumable(filename: str, checkpoint: dict[str, Any], own: dict[str, Any]) -> None:
    parts = (isinstance(checkpoint.get(name), dict) for name in ('optimizer', 'message_hub'))
    if not (all(parts) and all(isinstance(checkpoint['meta'].get(name), int) for name in ('epoch', 'iter'))):
        raise CheckpointError(
            f'{filename}: has no optimiser state to resume from. Resume from an epoch_*.pth or iter_*.pth, '
            'or start a new run from these weights with --cfg-options load_from=FILE.'
        )
    # SASS would take its taps from another img_size, but the optimiser's moments would keep their shape.
    for name, saved in checkpoint['state_dict'].items():
        if torch.is_tensor(saved) and torch.is_tensor(own.get(name)) and saved.shape != own[name].shape:
            raise CheckpointError(
                f"{filename}: does not fit the config's model: size mismatch for {name}, {tuple(saved.shape)} and not "
                f'{tuple(own[name].shape)}. A run resumes only with its own arch and img_size. For another img_size, '
                'start a new run with --cfg-options load_from=FILE.'
            )


def confine_records(info: dict[str, Any], folder: Path, logger: Logger) -> None:
    """CheckpointHook deletes, or writes beside, whatever paths a checkpoint names: keep them to this run's folder."""
    for key in [key for key in info if key.startswith('best_ckpt')]:
        best = folder / Path(str(info.pop(key))).name
        if best.name.startswith('best_') and best.is_file():
            info[key] = str(best)
        else:
            info.pop(key.replace('best_ckpt', 'best_score'), None)
            if not any(folder.glob('best_*.pth')):
                logger.warning(f'{best} is missing, so the search for the best checkpoint starts again.')
    if (last := folder / Path(str(info.pop('last_ckpt', ''))).name).is_file():
        info['last_ckpt'] = str(last)
    if 'keep_ckpt_ids' in info:
        info['keep_ckpt_ids'] = [int(step) for step in info['keep_ckpt_ids']]
