"""Training and testing a config on the host that it names."""

import copy
import errno
from collections.abc import Callable, Sequence
from typing import Any

import mmengine
from mmengine.config import Config
from mmengine.dist import is_main_process
from mmengine.hooks import Hook
from mmengine.runner import Runner

from .errors import ConfigError, RunError
from .hosts import choose_host
from .options import TestOptions, TrainOptions
from .runner import SafeRunner


def run_train(cfg: Config, options: TrainOptions | None = None, hooks: Sequence[Hook] = ()) -> Runner:
    """Train, with `hooks` beside the config's own."""
    return _run(cfg, options or TrainOptions(), SafeRunner.train, hooks)[0]


def run_test(cfg: Config, options: TestOptions) -> dict[str, Any]:
    if options.out_item == 'metrics' and not (options.out or '').endswith(('.json', '.yaml', '.yml', '.pkl')):
        raise ConfigError('--out-item metrics needs --out with a .json, .yaml or .pkl file.')
    metrics = _run(cfg, options, SafeRunner.test)[1]
    if options.out_item == 'metrics' and is_main_process():
        mmengine.dump(metrics, options.out)
    return metrics


class _TrialHook(Hook):
    """Knows whether the run is in a part of its config that has not worked yet."""

    priority = 'HIGHEST'
    stepped = validated = validating = False

    @property
    def untried(self) -> bool:
        return not (self.validated if self.validating else self.stepped)

    def after_train_iter(self, *args: Any, **kwargs: Any) -> None:
        self.stepped = True

    def before_val(self, runner: Runner) -> None:
        self.validating = True

    def after_val(self, runner: Runner) -> None:
        self.validated, self.validating = True, False


def _run(
    cfg: Config, options: TrainOptions | TestOptions, loop: Callable[[SafeRunner], Any], hooks: Sequence[Hook] = ()
) -> tuple[Runner, Any]:
    """The hosts report a wrong config with any kind of error, so it is blamed in the first step, validation or test."""
    trial = _TrialHook()
    try:
        cfg = copy.deepcopy(cfg)
        if cfg.get('runner_type', 'Runner') not in ('Runner', 'SafeRunner', Runner, SafeRunner):
            raise ConfigError(f'{cfg.filename}: runner_type={cfg.runner_type!r} would bypass safe checkpoint loading.')
        options.apply(cfg, choose_host(cfg))
        runner = SafeRunner.from_cfg(cfg)
        for hook in (trial, *hooks):
            runner.register_hook(hook)
        return runner, loop(runner)
    except RunError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise RunError(
                f'{cfg.work_dir}: cannot be written ({error.strerror}). Make room, then add --resume.'
            ) from error
        if not trial.untried:
            raise
        raise ConfigError(f'{cfg.filename}: {"in validation: " * trial.validating}{_cause(error)}') from error


def _cause(error: Exception) -> str:
    text = str(error.args[0] if isinstance(error, KeyError) and error.args else error).strip()
    return f'{type(error).__name__}: {text}'
