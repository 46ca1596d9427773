"""Whether a checkpoint fits what it is loaded for."""

from logging import Logger
from pathlib import Path
from typing import Any

import torch

from .errors import CheckpointError

LEAST_FITTING = 0.05  # of the checkpoint or the model, whichever is smaller


def check_related(filename: str, state_dict: dict[str, Any], own: dict[str, Any]) -> None:
    """Refuse weights of which next to nothing fits: another size of one model shares its names, but few shapes."""
    saved = {name.removeprefix('module.'): value for name, value in state_dict.items() if torch.is_tensor(value)}
    if not saved.keys() & own.keys():
        raise CheckpointError(f"{filename}: none of its weights ({min(saved)}, ...) has a name in the config's model.")
    fitting = sum(value.numel() for name, value in saved.items() if name in own and value.shape == own[name].shape)
    total = min(sum(value.numel() for value in weights.values() if torch.is_tensor(value)) for weights in (saved, own))
    if fitting < total * LEAST_FITTING:
        raise CheckpointError(
            f"{filename}: does not fit the config's model: only {fitting:,} of its numbers would load."
        )


def check_resumable(filename: str, checkpoint: dict[str, Any]) -> None:
    parts = (isinstance(checkpoint.get(name), dict) for name in ('optimizer', 'message_hub'))
    if not (all(parts) and all(isinstance(checkpoint['meta'].get(name), int) for name in ('epoch', 'iter'))):
        raise CheckpointError(
            f'{filename}: has no optimiser state to resume from. Resume from an epoch_*.pth or iter_*.pth, '
            'or start a new run from these weights with --cfg-options load_from=FILE.'
        )


def confine_records(info: dict[str, Any], folder: Path, logger: Logger) -> None:
    """CheckpointHook deletes whatever path a checkpoint names as the best, so keep it to this run's folder."""
    for key in [key for key in info if key.startswith('best_ckpt')]:
        best = folder / Path(str(info.pop(key))).name
        if best.name.startswith('best_') and best.is_file():
            info[key] = str(best)
        else:
            info.pop(key.replace('best_ckpt', 'best_score'), None)
            if not any(folder.glob('best_*.pth')):
                logger.warning(f'{best} is missing, so the search for the best checkpoint starts again.')
    if 'keep_ckpt_ids' in info:
        info['keep_ckpt_ids'] = [int(step) for step in info['keep_ckpt_ids']]
