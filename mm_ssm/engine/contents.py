"""What goes into a training checkpoint, beside what mmengine puts there."""

from typing import Any

import torch
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.runner import Runner

from .checkpoints import plain_checkpoint
from .description import describe


class PlainCheckpointHook(Hook):
    """Adds the description, and leaves only what the hosts' own tools can load under torch's safe loading."""

    priority = 'LOWEST'  # after the hooks that add to the checkpoint

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        if isinstance(runner.cfg.get('model'), dict):  # a Runner may be given a built model and no config
            model = runner.model.module if is_model_wrapper(runner.model) else runner.model
            checkpoint['meta']['description'] = describe(runner.cfg, model)
        # EMAHook has swapped the averages into state_dict, but its counters stand where they were at the first step.
        for name, live in checkpoint.get('ema_state_dict', {}).items():
            if name.startswith('module.') and torch.is_tensor(live) and live.dtype == torch.int64:
                checkpoint['state_dict'][name.removeprefix('module.')] = live
        checkpoint.update(plain_checkpoint(checkpoint))
