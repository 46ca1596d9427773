"""Training and testing a config on the host that it names."""

import copy
from collections.abc import Callable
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


def run_train(cfg: Config, options: TrainOptions | None = None) -> Runner:
    return _run(cfg, options or TrainOptions(), SafeRunner.train)[0]


def run_test(cfg: Config, options: TestOptions) -> dict[str, Any]:
    if options.out_item == 'metrics' and not (options.out or '').endswith(('.json', '.yaml', '.yml', '.pkl')):
        raise ConfigError('--out-item metrics needs --out with a .json, .yaml or .pkl file.')
    metrics = _run(cfg, options, SafeRunner.test)[1]
    if options.out_item == 'metrics' and is_main_process():
        mmengine.dump(metrics, options.out)
    return metrics


class _FirstStepHook(Hook):
    passed = False

    def _after_iter(self, *args: Any, **kwargs: Any) -> None:
        self.passed = True


def _run(cfg: Config, options: TrainOptions | TestOptions, loop: Callable[[SafeRunner], Any]) -> tuple[Runner, Any]:
    """The hosts report a wrong config with any kind of error, so the config is blamed until the first step."""
    first_step = _FirstStepHook()
    try:
        cfg = copy.deepcopy(cfg)
        if cfg.get('runner_type', 'Runner') not in ('Runner', 'SafeRunner', Runner, SafeRunner):
            raise ConfigError(f'{cfg.filename}: runner_type={cfg.runner_type!r} would bypass safe checkpoint loading.')
        options.apply(cfg, choose_host(cfg))
        runner = SafeRunner.from_cfg(cfg)
        runner.register_hook(first_step)
        return runner, loop(runner)
    except RunError:
        raise
    except Exception as error:
        if first_step.passed:
            raise
        raise ConfigError(f'{cfg.filename}: {_cause(error)}') from error


def _cause(error: Exception) -> str:
    text = str(error.args[0] if isinstance(error, KeyError) and error.args else error).strip()
    if 'Original Traceback' in text:  # from a data-loader worker
        return text.splitlines()[-1]
    return f'{type(error).__name__}: {text}'
