"""Checks that need the model, the datasets and the checkpoint together."""

from collections.abc import Iterator
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mm_ssm.medical import DataError

from .dataset import MedicalSegDataset


@HOOKS.register_module()
class MedicalSegCheckHook(Hook):
    """Stops a run whose head has the wrong number of classes, or that would score cases it was trained on.

    The second happens when the split's seed or ratios, or the folder's files, differ between training and scoring.
    Checkpoints record the training cases as checksums, without their names.
    """

    def __init__(self) -> None:
        self.trained_on: set[str] = set()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self.trained_on.update(checkpoint.get('meta', {}).get('trained_on', ()))

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['meta']['trained_on'] = sorted(self.trained_on)

    def before_train(self, runner: Runner) -> None:
        for dataset in _medical(runner.train_dataloader.dataset):
            classes = dataset.metainfo['classes']
            outputs = getattr(runner.model, 'module', runner.model).num_classes
            if outputs != len(classes):
                raise ValueError(f'the head has num_classes={outputs}, but the dataset has the classes {classes}')
            self.trained_on.update(dataset.checksums())

    def before_val(self, runner: Runner) -> None:
        self._check_unseen(runner, runner.val_dataloader.dataset)

    def before_test(self, runner: Runner) -> None:
        self._check_unseen(runner, runner.test_dataloader.dataset)

    def _check_unseen(self, runner: Runner, scored: object) -> None:
        for dataset in _medical(scored):
            if seen := [path for checksum, path in dataset.checksums().items() if checksum in self.trained_on]:
                problem = (
                    f'{seen[0]}: the model was trained on {len(seen)} of the cases to be scored, such as this one.'
                )
                if dataset.split in ('val', 'test'):
                    raise DataError(f'{problem} Use the data_root, files, split_seed and split_ratios of the training.')
                runner.logger.warning(problem)


def _medical(dataset: object) -> Iterator[MedicalSegDataset]:
    """The medical datasets inside any wrappers, such as RepeatDataset and ConcatDataset."""
    if isinstance(dataset, MedicalSegDataset):
        yield dataset
    elif hasattr(dataset, 'dataset'):
        yield from _medical(dataset.dataset)
    else:
        for part in getattr(dataset, 'datasets', ()):
            yield from _medical(part)
