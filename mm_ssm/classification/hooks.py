"""Stopping a run that would go on with random weights or shifted labels."""

from collections.abc import Sequence
from typing import Any

from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from ..backbones.base import BaseBackbone
from ..backbones.pretrained import load_pretrained
from ..engine import ConfigError, find_checkpoint


@HOOKS.register_module()
class RequireWeightsHook(Hook):
    """Stops a new run unless `load_from` or the backbone's `init_cfg` has filled the whole backbone.

    Args:
        allow_scratch: Train from random weights when neither is given.
    """

    def __init__(self, allow_scratch: bool = False) -> None:
        self.allow_scratch = allow_scratch

    def before_train(self, runner: Runner) -> None:
        if runner.iter:  # resumed
            return
        backbone = (runner.model.module if is_model_wrapper(runner.model) else runner.model).backbone
        init_cfg = getattr(backbone, 'init_cfg', None) or []
        pretrained = any('checkpoint' in entry for entry in ([init_cfg] if isinstance(init_cfg, dict) else init_cfg))
        checkpoint = runner.cfg.get('load_from')
        if checkpoint and isinstance(backbone, BaseBackbone):
            # load_from must skip another task's last layer, and so it also skips any block that does not fit.
            load_pretrained(backbone, find_checkpoint(checkpoint))
        elif not (checkpoint or pretrained or self.allow_scratch):
            raise ConfigError(
                f'{runner.cfg.filename}: fine-tunes ImageNet weights, and none are published. Pass your own with '
                '--cfg-options load_from=FILE, or start from random ones with default_hooks.weights.allow_scratch=True.'
            )


@HOOKS.register_module()
class SameClassesHook(Hook):
    """Stops if a class has one id in training and another in validation or testing.

    mmpretrain numbers each split's folders on their own, so one folder fewer shifts every later label.
    """

    trained: Sequence[str] = ()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self.trained = _classes(checkpoint.get('meta', {}).get('dataset_meta'))

    def before_train(self, runner: Runner) -> None:
        self.trained = _classes(getattr(runner.train_dataloader.dataset, 'metainfo', None))
        if runner.val_loop is not None:
            self._compare(runner, 'val')

    def before_test(self, runner: Runner) -> None:
        self._compare(runner, 'test')

    def _compare(self, runner: Runner, split: str) -> None:
        scored = _classes(getattr(getattr(runner, f'{split}_dataloader').dataset, 'metainfo', None))
        trained, found = ({name: index for index, name in enumerate(names)} for names in (self.trained, scored))
        for name, index in found.items():
            if trained.get(name, index) != index:
                raise ConfigError(
                    f'{runner.cfg.filename}: {name!r} is class {trained[name]} of {len(self.trained)} in training, but '
                    f'{index} of {len(scored)} in {split}_dataloader. Give every split the same classes.'
                )


def _classes(metainfo: dict[str, Any] | None) -> Sequence[str]:
    return (metainfo or {}).get('classes') or ()
