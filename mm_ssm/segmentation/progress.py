"""What `fit` adds to a training run: a progress bar, and time kept back for the test."""

import logging
from collections.abc import Sequence
from time import monotonic
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import Runner
from rich.console import Console
from rich.progress import Progress

from .timed_loop import TimedTrainLoop

# Rough costs of the test, beyond running the network as in validation. Those in steps follow the machine's speed.
REPORT_STEPS, CASE_STEPS, MEGAPIXEL_SECONDS = 15, 0.15, 0.1


def open_bar(console: Console) -> Progress:
    """It is drawn only on a terminal, and seldom, since the training needs every core."""
    return Progress(console=console, transient=True, refresh_per_second=2, disable=not console.is_terminal)


class ReserveHook(Hook):
    """Makes the config's minutes count from `started`, and last until the test's report is written.

    `val` and `test` hold the pixels of each case.
    """

    def __init__(self, started: float, val: Sequence[int], test: Sequence[int]) -> None:
        self.started, self.end = started, 0.0
        self.validations, self.steps = len(test) / len(val), REPORT_STEPS + CASE_STEPS * len(test)
        self.seconds = MEGAPIXEL_SECONDS * sum(test) / 1e6

    def before_train(self, runner: Runner) -> None:
        if isinstance(loop := runner.train_loop, TimedTrainLoop):
            self.end = loop.deadline - (monotonic() - self.started) - self.seconds

    def before_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None) -> None:
        if isinstance(loop := runner.train_loop, TimedTrainLoop):
            loop.deadline = self.end - self.validations * loop.val_seconds - self.steps * loop.step_seconds


class ProgressHook(Hook):
    """Shows the bar and each validation. The run's log file still gets all that the terminal is spared."""

    def __init__(self, bar: Progress) -> None:
        self.bar, self.task = bar, bar.add_task('Training', total=1)

    def before_run(self, runner: Runner) -> None:
        runner.logger.addFilter(lambda record: 'deprecated in future' not in str(record.msg))  # of its own internals
        for handler in runner.logger.handlers:
            if isinstance(handler, logging.FileHandler):
                handler.setLevel(logging.INFO)

    def after_train_iter(self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None) -> None:
        loss = runner.message_hub.get_scalar('train/loss').mean(20)
        self.bar.update(self.task, completed=_done(runner), description=f'Step {runner.iter + 1}, loss {loss:.3f}')

    def after_val_epoch(self, runner: Runner, metrics: dict[str, float] | None = None) -> None:
        shown = [f'{name} {score:.1f}' for name, score in (metrics or {}).items() if name in ('Dice', 'pooled_Dice')]
        self.bar.print(f'{_done(runner):4.0%}  step {runner.iter}: validation {", ".join(shown)}')

    def after_train(self, runner: Runner) -> None:
        self.bar.remove_task(self.task)


def _done(runner: Runner) -> float:
    return getattr(runner.train_loop, 'progress', runner.iter / runner.max_iters)
