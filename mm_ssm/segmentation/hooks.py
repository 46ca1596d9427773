"""Checks that need the model, the datasets and the checkpoint together."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mm_ssm.medical import DataError, Reading, save_split

from .dataset import MedicalSegDataset


@HOOKS.register_module()
class MedicalSegCheckHook(Hook):
    """Stops a run whose head has the wrong number of classes, or that would score cases it was trained on.

    The second happens when the split's seed or ratios, or the folder's files, differ between training and scoring.
    Checkpoints record the training cases as checksums, without their names. The names go to `split.json` in the
    run's folder.
    """

    def __init__(self) -> None:
        self.trained_on: set[str] = set()
        self.trained_with: Reading | None = None

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self.trained_on.update(checkpoint.get('meta', {}).get('trained_on', ()))
        if reading := (checkpoint.get('meta', {}).get('dataset_meta') or {}).get('reading'):
            self.trained_with = Reading(**reading)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['meta']['trained_on'] = sorted(self.trained_on)

    def before_train(self, runner: Runner) -> None:
        for module in runner.model.modules():  # a pretrained backbone has seen cases too
            self.trained_on.update(getattr(module, 'trained_on', ()))
        datasets = list(_medical(runner.train_dataloader.dataset))
        for number, dataset in enumerate(datasets, 1):
            classes = dataset.metainfo['classes']
            outputs = getattr(runner.model, 'module', runner.model).num_classes
            if outputs != len(classes):
                raise ValueError(f'the head has num_classes={outputs}, but the dataset has the classes {classes}')
            self.trained_on.update(dataset.checksums())
            if runner.rank == 0 and runner.iter == 0:  # a resumed run keeps its record
                name = 'split.json' if len(datasets) == 1 else f'split_{number}.json'
                save_split(Path(runner.work_dir, name), dataset.collection, dataset.sides())
        self.trained_with = datasets[0].collection.reading if len(datasets) == 1 else None

    def before_val(self, runner: Runner) -> None:
        self._check_unseen(runner, runner.val_dataloader.dataset)

    def before_test(self, runner: Runner) -> None:
        self._check_unseen(runner, runner.test_dataloader.dataset)

    def _check_unseen(self, runner: Runner, scored: object) -> None:
        for dataset in _medical(scored):
            self._check_reading(dataset)
            if seen := [path for checksum, path in dataset.checksums().items() if checksum in self.trained_on]:
                problem = (
                    f'{seen[0]}: the model was trained on {len(seen)} of the cases to be scored, such as this one.'
                )
                if dataset.split in ('val', 'test') and not _officially_shared(dataset, seen):
                    raise DataError(
                        f'{problem} Use the data_root, files, split_seed and split_ratios of the training, '
                        'or its split.json as split_file.'
                    )
                runner.logger.warning(problem)

    def _check_reading(self, dataset: MedicalSegDataset) -> None:
        """Another folder can lead to other decisions, and the model would see what it never saw in training."""
        before, now = self.trained_with, dataset.collection.reading
        for name in ('window', 'slice_axis'):
            value = getattr(before, name) if before and before.deep and now.deep else None
            if dataset.options[name] is None and value not in (None, getattr(now, name)):
                raise DataError(
                    f'{dataset.data_root}: would be read with {name}={getattr(now, name)!r}, but the model was '
                    f'trained with {value!r}. Set {name}={value!r} on the dataset.'
                )


def _officially_shared(dataset: MedicalSegDataset, paths: list[str]) -> bool:
    """Whether the dataset's authors put each of these images into training as well. Their split is kept."""
    checksums = dataset.collection.checksums
    trained = {checksum for case, checksum in checksums.items() if case.split == 'train'}
    held_out = {str(case.image) for case in dataset.cases if case.split == dataset.split and checksums[case] in trained}
    return held_out.issuperset(paths)


def _medical(dataset: object) -> Iterator[MedicalSegDataset]:
    """The medical datasets inside any wrappers, such as RepeatDataset and ConcatDataset."""
    if isinstance(dataset, MedicalSegDataset):
        yield dataset
    elif hasattr(dataset, 'dataset'):
        yield from _medical(dataset.dataset)
    else:
        for part in getattr(dataset, 'datasets', ()):
            yield from _medical(part)
