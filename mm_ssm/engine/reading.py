"""The half of `SafeRunner` that loads: safely, and failing when the checkpoint does not fit."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from mmengine.model import BaseTTAModel, is_model_wrapper
from mmengine.runner import Runner
from mmengine.runner.checkpoint import _load_checkpoint_to_model
from torch import nn

from .checkpoints import explain_load_failure, read_checkpoint
from .checks import check_related, check_resumable, confine_records, fill_backbones, summarise_misfit
from .description import warn_of_changed_archs
from .distributed import together
from .errors import CheckpointError
from .folders import find_checkpoint, latest_checkpoint
from .migrations import with_saved_archs
from .saving import output_folder
from .unpickling import LoadError, safe_loading

STRIP_WRAPPER = ((r'^module\.', ''),)


class ReadingRunner(Runner):
    _purpose = 'fine-tune'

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
        try:
            super().resume(filename, *args, **kwargs)
        except (KeyError, ValueError) as error:
            raise CheckpointError(f"{filename}: does not fit the config's optimiser or schedule: {error}") from error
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
        """Testing and resuming need every weight; fine-tuning needs some. Tensors pass through the CPU."""
        filename = find_checkpoint(filename)
        checkpoint = read_checkpoint(filename)
        model = self.model.module if is_model_wrapper(self.model) else self.model
        inner = model.module if isinstance(model, BaseTTAModel) else model
        weights = checkpoint['state_dict']
        for pattern, replacement in revise_keys:
            weights = {re.sub(pattern, replacement, name): value for name, value in weights.items()}
        check_related(filename, weights, inner.state_dict())
        if self._purpose == 'resume':
            check_resumable(filename, checkpoint, inner.state_dict())
            confine_records(checkpoint['message_hub']['runtime_info'], output_folder(self), self.logger)
        elif self._purpose == 'fine-tune':
            fill_backbones(filename, weights, inner)
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)

        def fill() -> None:
            try:
                needs_all = strict or self._purpose != 'fine-tune'
                _load_checkpoint_to_model(model, checkpoint, needs_all, self.logger, list(revise_keys))
            except RuntimeError as error:
                raise CheckpointError(
                    f"{filename}: does not fit the config's model: {summarise_misfit(error)}"
                ) from error

        together(fill)  # mmengine raises on the first rank only
        warn_of_changed_archs(filename, checkpoint['meta'], inner)
        self._has_loaded = True
        self.logger.info(f'Loaded checkpoint {filename}')
        return checkpoint

    def build_model(self, model: Any) -> nn.Module:
        source = self._load_from or (latest_checkpoint(self.work_dir) if self._resume else None)
        return self._safely(super().build_model, with_saved_archs(model, source))  # a teacher is loaded as it is built

    def _init_model_weights(self) -> None:
        self._safely(super()._init_model_weights)

    def _safely(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with safe_loading():
                return action(*arguments)
        except LoadError as error:
            raise CheckpointError(f'{self.cfg.filename}: init_cfg checkpoint: {explain_load_failure(error)}') from error
