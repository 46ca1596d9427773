"""Keeping a fine-tuning recipe from running on random weights."""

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
