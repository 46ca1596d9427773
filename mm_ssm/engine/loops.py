"""Picking a training loop up where it stopped."""

import copy
import itertools
from collections.abc import Iterator
from typing import Any

from mmengine.hooks import Hook
from mmengine.runner import EpochBasedTrainLoop, IterBasedTrainLoop, Runner
from torch.utils.data import DataLoader

from .errors import ConfigError


class _UnstartedLoader:
    """Stands in for the loader while the stock loop is built, which would start its workers on the first batches."""

    def __init__(self, dataset: Any) -> None:
        self.dataset = dataset

    def __iter__(self) -> Iterator[Any]:
        return iter(())


class _Batches(itertools.chain):
    def skip_iter(self, count: int) -> None:
        """The forks' loop asks for this on resuming. These batches start at the right one already."""


class SkippingIterLoop(IterBasedTrainLoop):
    """mmengine's loop, but a resumed run skips its past batches by their indices, and loads none of them."""

    dataloader_iterator: Any

    def __init__(self, runner: Runner, dataloader: dict[str, Any], **arguments: Any) -> None:
        diff_rank_seed = runner._randomness_cfg.get('diff_rank_seed', False)
        loader = runner.build_dataloader(dataloader, seed=runner.seed, diff_rank_seed=diff_rank_seed)
        stand_in: Any = _UnstartedLoader(loader.dataset)
        super().__init__(runner, stand_in, **arguments)
        self.dataloader = loader
        self._draws_past = not hasattr(self.dataloader_iterator, 'skip_iter')
        self.dataloader_iterator = _Batches(self._batches(loader))

    def _batches(self, loader: DataLoader) -> Iterator[Any]:
        batch_sampler: Any = loader.batch_sampler
        done = self.iter
        yield from itertools.repeat(None, done * self._draws_past)  # for the stock loop to throw away
        for epoch in itertools.count():
            for sampler in (loader.sampler, getattr(batch_sampler, 'sampler', None)):
                if sampler is not None and hasattr(sampler, 'set_epoch'):
                    sampler.set_epoch(epoch)
            rest, passed = loader, 0
            if done:
                indices = iter(batch_sampler)
                passed = sum(1 for _ in itertools.islice(indices, done))
                done -= passed
                rest = copy.copy(loader)
                vars(rest).update(batch_sampler=indices, persistent_workers=False)  # DataLoader forbids setattr
            for batch in () if done else rest:
                passed += 1
                yield batch
            if not passed:
                raise ConfigError(f'{self.runner.cfg.filename}: train_dataloader gives no batch.')


class PendingValidationHook(Hook):
    """A checkpoint is saved before its validation. If the run died between the two, this validates on resuming."""

    priority = 'LOWEST'  # the other hooks have started by then

    def before_train(self, runner: Runner) -> None:
        loop = runner.train_loop
        if runner.val_loop is None or runner.iter in (0, runner.message_hub.get_info('last_validated')):
            return
        if isinstance(loop, EpochBasedTrainLoop | IterBasedTrainLoop):
            by_epoch = isinstance(loop, EpochBasedTrainLoop)
            step, last = (loop.epoch, loop.max_epochs) if by_epoch else (loop.iter, loop.max_iters)
            loop._decide_current_val_interval()
            if step >= loop.val_begin and (step % loop.val_interval == 0 or step == last):
                runner.val_loop.run()

    def before_val(self, runner: Runner) -> None:
        if runner.message_hub.get_info('iter') is not None:  # in training; asking otherwise would build that loop
            runner.message_hub.update_info('last_validated', runner.iter)
