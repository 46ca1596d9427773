"""Stopping a run that has diverged, before anything of it is saved."""

from collections.abc import Mapping
from typing import Any

import torch
from mmengine.dist import all_reduce
from mmengine.hooks import Hook
from mmengine.runner import Runner

from .errors import RunError

ADVICE = (
    'Nothing of that step was saved, and earlier checkpoints are intact. '
    'Check the data for NaN, lower the learning rate, set optim_wrapper.clip_grad, or train without --amp.'
)


class FiniteHook(Hook):
    """Checks the loss at every step, and the weights at every save: a finite loss can have a gradient that is not."""

    priority = 'HIGHEST'  # before the average and the checkpoint take the step in

    def __init__(self) -> None:
        self.exempt: set[str] = set()

    def before_train(self, runner: Runner) -> None:
        # Masks and running extremes start at infinity.
        weights = runner.model.state_dict().items()
        self.exempt = {name.removeprefix('module.') for name, w in weights if torch.is_tensor(w) and w.isinf().any()}

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        if not isinstance(outputs, Mapping) or 'loss' not in outputs:
            return
        loss = torch.as_tensor(outputs['loss']).detach().float().clone()
        all_reduce(loss)  # every rank must stop, or the others would wait for ever
        if not loss.isfinite().all():
            raise RunError(f'{runner.work_dir}: the loss is {loss.sum().item()} at step {runner.iter + 1}. {ADVICE}')

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        for name, value in checkpoint['state_dict'].items():
            if torch.is_tensor(value) and name not in self.exempt and not value.isfinite().all():
                step = checkpoint['meta']['iter']
                raise RunError(f'{runner.work_dir}: {name} is not finite after step {step}. {ADVICE}')
