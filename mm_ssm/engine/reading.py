"""The half of `SafeRunner` that loads: safely, and failing when the checkpoint does not fit."""

import pickle
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from mmengine.model import BaseTTAModel, is_model_wrapper
from mmengine.runner import Runner
from mmengine.runner.checkpoint import _load_checkpoint_to_model
from torch import nn

from .checkpoints import explain_load_failure, read_checkpoint, safe_loading
from .checks import check_related, check_resumable, confine_records
from .description import changed_archs
from .errors import CheckpointError
from .folders import find_checkpoint
from .saving import output_folder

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
        """Testing and resuming need every weight; fine-tuning needs some. Tensors reach the device through the CPU."""
        filename = find_checkpoint(filename)
        checkpoint = read_checkpoint(filename)
        if self._purpose == 'resume':
            check_resumable(filename, checkpoint)
            confine_records(checkpoint['message_hub']['runtime_info'], output_folder(self), self.logger)

        model = self.model.module if is_model_wrapper(self.model) else self.model
        inner = model.module if isinstance(model, BaseTTAModel) else model
        if revise_keys == STRIP_WRAPPER:
            check_related(filename, checkpoint['state_dict'], inner.state_dict())
        self.call_hook('after_load_checkpoint', checkpoint=checkpoint)
        try:
            strict = strict or self._purpose != 'fine-tune'
            _load_checkpoint_to_model(model, checkpoint, strict, self.logger, list(revise_keys))
        except RuntimeError as error:
            details = textwrap.shorten(str(error).partition('\n')[2], 300, placeholder=' ...')
            raise CheckpointError(f"{filename}: does not fit the config's model: {details}") from error
        if isinstance(description := checkpoint['meta'].get('description'), dict):
            for change in changed_archs(description, inner):
                self.logger.warning(f'{filename}: {change}.')
        self._has_loaded = True
        self.logger.info(f'Loaded checkpoint {filename}')
        return checkpoint

    def build_model(self, model: Any) -> nn.Module:
        return self._safely(super().build_model, model)  # a teacher is loaded as it is built

    def _init_model_weights(self) -> None:
        self._safely(super()._init_model_weights)

    def _safely(self, action: Callable[..., Any], *arguments: Any) -> Any:
        try:
            with safe_loading():
                return action(*arguments)
        except pickle.UnpicklingError as error:
            raise CheckpointError(f'{self.cfg.filename}: init_cfg checkpoint: {explain_load_failure(error)}') from error
