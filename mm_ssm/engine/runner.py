"""mmengine's Runner, with loading that is safe and that fails when the checkpoint does not fit."""

import pickle
import textwrap
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from mmengine.hooks import CheckpointHook
from mmengine.model import BaseTTAModel, is_model_wrapper
from mmengine.registry import RUNNERS
from mmengine.runner import Runner
from mmengine.runner.checkpoint import _load_checkpoint_to_model

from .checkpoints import PlainCheckpointHook, explain_load_failure, read_checkpoint, safe_loading
from .errors import CheckpointError

STRIP_WRAPPER = ((r'^module\.', ''),)
LEAST_FITTING = 0.05  # of the checkpoint or the model, whichever is smaller


def _check_related(filename: str, state_dict: dict[str, Any], own: dict[str, Any]) -> None:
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


@RUNNERS.register_module()
class SafeRunner(Runner):
    """`mm-ssm train` and `test` always use it; `runner_type='SafeRunner'` gives it to the hosts' own scripts."""

    _purpose = 'fine-tune'

    def register_hooks(self, default_hooks: dict | None = None, custom_hooks: list | None = None) -> None:
        super().register_hooks(default_hooks, custom_hooks)
        self.register_hook(PlainCheckpointHook())

    def test(self) -> dict:
        self._purpose = 'test'
        return super().test()

    def val(self) -> dict:
        self._purpose = 'test'
        return super().val()

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        self._purpose = 'resume'
        schedulers = self.param_schedulers if isinstance(self.param_schedulers, list) else []
        planned = [getattr(scheduler, 'end', None) for scheduler in schedulers]
        super().resume(filename, *args, **kwargs)
        if planned != [getattr(scheduler, 'end', None) for scheduler in schedulers]:
            self.logger.warning(
                f"{filename} keeps its own learning-rate schedule, which does not end where the config's does. "
                'For a run of another length, start a new one with --cfg-options load_from=FILE.'
            )

    def load_checkpoint(
        self,
        filename: str,
        map_location: str | Callable = 'cpu',
        strict: bool = False,
        revise_keys: Sequence[tuple[str, str]] = STRIP_WRAPPER,
    ) -> dict[str, Any]:
        """Testing and resuming need every weight; fine-tuning needs some. Tensors reach the device through the CPU."""
        checkpoint = read_checkpoint(filename)
        if self._purpose == 'resume':
            self._check_resumable(filename, checkpoint)
            self._confine_best_checkpoints(checkpoint['message_hub']['runtime_info'])
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)

        model = self.model.module if is_model_wrapper(self.model) else self.model
        own = (model.module if isinstance(model, BaseTTAModel) else model).state_dict()
        if revise_keys == STRIP_WRAPPER:
            _check_related(filename, checkpoint['state_dict'], own)
        try:
            strict = strict or self._purpose != 'fine-tune'
            _load_checkpoint_to_model(model, checkpoint, strict, self.logger, list(revise_keys))
        except RuntimeError as error:
            details = textwrap.shorten(str(error).partition('\n')[2], 300, placeholder=' ...')
            raise CheckpointError(f"{filename}: does not fit the config's model: {details}") from error
        self._has_loaded = True
        self.logger.info(f'Loaded checkpoint {filename}')
        return checkpoint

    def _init_model_weights(self) -> None:
        try:
            with safe_loading():  # init_cfg may name a checkpoint
                super()._init_model_weights()
        except pickle.UnpicklingError as error:
            raise CheckpointError(f'{self.cfg.filename}: init_cfg checkpoint: {explain_load_failure(error)}') from error

    @staticmethod
    def _check_resumable(filename: str, checkpoint: dict[str, Any]) -> None:
        if not ({'optimizer', 'message_hub'} <= checkpoint.keys() and {'epoch', 'iter'} <= checkpoint['meta'].keys()):
            raise CheckpointError(
                f'{filename}: has no optimiser state to resume from. Resume from an epoch_*.pth or iter_*.pth, '
                'or start a new run from these weights with --cfg-options load_from=FILE.'
            )

    def _confine_best_checkpoints(self, info: dict[str, Any]) -> None:
        """CheckpointHook deletes whatever path a checkpoint names as the best, so keep it to this run's folder."""
        folder = Path(self.work_dir)
        for hook in self.hooks:
            if isinstance(hook, CheckpointHook) and hook.out_dir not in (None, self.work_dir):
                folder = Path(hook.out_dir, Path(self.work_dir).name)
        for key in [key for key in info if key.startswith('best_ckpt')]:
            best = folder / Path(str(info.pop(key))).name
            if best.name.startswith('best_') and best.is_file():
                info[key] = str(best)
            else:
                info.pop(key.replace('best_ckpt', 'best_score'), None)
                self.logger.warning(f'{best} is missing, so the search for the best checkpoint starts again.')
        if 'keep_ckpt_ids' in info:
            info['keep_ckpt_ids'] = [int(step) for step in info['keep_ckpt_ids']]
