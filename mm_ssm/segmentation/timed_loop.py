"""A training loop that is given minutes, where the stock ones are given epochs or steps."""

import math
import statistics
from collections import deque
from time import monotonic
from typing import Any

from mmengine.dist import broadcast_object_list
from mmengine.registry import LOOPS
from mmengine.runner import EpochBasedTrainLoop, Runner
from torch import nn

RECENT_STEPS = 9
# However long start-up and compiling the kernels took, the steps get this share of the minutes.
LEAST_SHARE = 0.5


@LOOPS.register_module()
class TimedTrainLoop(EpochBasedTrainLoop):
    """Trains for `minutes`, validation and checkpoints included, with a linear warm-up and a cosine decay to 0.

    After each step, what is left of the schedule is spread over the steps that still fit. So a change of speed, or a
    stall, neither moves the end nor skips a part of the schedule. An epoch is an equal part of the schedule, which lets
    the stock checkpoints and `--resume` work. The dataloader needs an `InfiniteSampler`.

    Args:
        minutes: None for no limit.
        max_iters: End sooner, if this many steps take less time. Without `minutes`, the run is repeatable.
        max_epochs: How often a checkpoint is saved and, time allowing, validated.
        warmup: The share of the schedule over which the learning rate rises.
        val_share: Skip validations that would take more than this share of the time. The first and last always run.
    """

    _epoch: int
    _max_iters: int

    def __init__(
        self,
        runner: Runner,
        dataloader: Any,
        minutes: float | None = None,
        max_iters: int | None = None,
        max_epochs: int = 10,
        warmup: float = 0.05,
        val_share: float = 0.05,
    ) -> None:
        limits = [limit for limit in (minutes, max_iters) if limit is not None]
        if not (limits and all(0 < limit < math.inf for limit in (*limits, max_epochs)) and 0 <= warmup < 1):
            raise ValueError('TimedTrainLoop needs minutes or max_iters above 0, max_epochs above 0 and warmup below 1')
        if runner.param_schedulers:
            raise ValueError('TimedTrainLoop sets the learning rate itself: remove param_scheduler')
        super().__init__(runner, dataloader, max_epochs)
        self.seconds, self.step_limit = 60 * (minutes or math.inf), max_iters or math.inf
        self.warmup, self.val_share = warmup, val_share
        self.progress = 0.0  # through the schedule, from 0 to 1
        self.deadline = math.inf  # a hook may bring it forward, to keep time for work of its own
        self.val_seconds = 0.0  # of the quickest validation, with its checkpoint
        self.step_seconds = 0.0  # the median of the latest
        self._earliest_end = math.inf
        self._validating = 0.0
        self._recent: deque[float] = deque(maxlen=RECENT_STEPS)

    def run(self) -> nn.Module:
        self.progress = self._epoch / self._max_epochs
        self._started = monotonic()
        self.deadline = self._started + self._seconds_for(1 - self.progress)
        self.runner.call_hook('before_train')
        self._batches = iter(self.dataloader)
        while self.progress < 1 and not self.stop_training:
            self.run_epoch()
            affordable = self._validating + self.val_seconds <= self.val_share * (monotonic() - self._started)
            if self.progress < 1 and _agreed(affordable):
                self._validate()
        self._validate()
        self.runner.call_hook('after_train')
        return self.runner.model

    def run_epoch(self) -> None:
        self.runner.call_hook('before_train_epoch')
        self.runner.model.train()
        while self._epochs_done() <= self._epoch:
            start = monotonic()
            self._set_learning_rate()
            if (batch := next(self._batches, None)) is None:
                raise ValueError("TimedTrainLoop needs sampler=dict(type='InfiniteSampler') in train_dataloader")
            self.run_iter(self._iter, batch)
            self._advance(start, monotonic())
        self._epoch = self._epochs_done() - 1  # one slow step may pass several
        self.runner.call_hook('after_train_epoch')
        self._epoch += 1

    def _epochs_done(self) -> int:
        return int(self.progress * self._max_epochs + 1e-9)

    def _seconds_for(self, share: float) -> float:
        return self.seconds * share if share else 0.0

    def _advance(self, start: float, now: float) -> None:
        steps_left = self.step_limit - self._iter
        if self._earliest_end == math.inf:  # the first step compiles, so it says nothing of the others
            self._earliest_end = now + self._seconds_for(LEAST_SHARE * (1 - self.progress))
        else:
            self._recent.append(now - start)
            self.step_seconds = statistics.median(self._recent)
            seconds_left = max(self.deadline - self.val_seconds, self._earliest_end) - now
            steps_left = min(steps_left, seconds_left / self.step_seconds)
        if (steps_left := _agreed(steps_left)) < math.inf:
            self.progress = 1.0 if steps_left < 1 else self.progress + (1 - self.progress) / (steps_left + 1)
            self._max_iters = self._iter + max(int(steps_left), 0)  # for the log's ETA

    def _set_learning_rate(self) -> None:
        rise = min(0.02 + self.progress / self.warmup, 1) if self.warmup else 1
        factor = rise * (1 + math.cos(math.pi * self.progress)) / 2
        for group in self.runner.optim_wrapper.param_groups:
            group['lr'] = group.setdefault('initial_lr', group['lr']) * factor

    def _validate(self) -> None:
        if self.runner.val_loop is not None:
            start = monotonic()
            self.runner.val_loop.run()
            seconds = monotonic() - start
            self._validating += seconds
            self.val_seconds = min(self.val_seconds or seconds, seconds)


def _agreed(value: Any) -> Any:
    """The first rank's value: ranks that went by their own clocks would wait for each other for ever."""
    box = [value]
    broadcast_object_list(box)
    return box[0]
