"""What needs the distiller, the dataset and the checkpoint together."""

from pathlib import Path
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from mmengine.runner import Runner

from mm_ssm.medical import save_split

from .dataset import UnlabelledImages

CALIBRATION_VIEWS = 64


@HOOKS.register_module()
class DistillationHook(Hook):
    """Calibrates the targets, and records the teacher and the images' checksums, so that scoring them is refused."""

    def __init__(self) -> None:
        self.trained_on: set[str] = set()

    def after_load_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        self.trained_on.update(checkpoint.get('meta', {}).get('trained_on', ()))

    def before_train(self, runner: Runner) -> None:
        model, loader = _unwrapped(runner), runner.train_dataloader
        if not isinstance(dataset := loader.dataset, UnlabelledImages) or model.targets is None:
            raise ValueError('distillation needs model.teacher, and one UnlabelledImages as its dataset')
        self.trained_on.update(dataset.checksums, getattr(model.backbone, 'trained_on', ()))
        if dataset.selection.collection and runner.rank == 0 and runner.iter == 0:  # a resumed run keeps its record
            save_split(Path(runner.work_dir, 'split.json'), dataset.selection.collection, dataset.selection.sides)
        # The same views on every rank and after every restart, so the targets need neither sharing nor saving.
        batches = dataset.spread(CALIBRATION_VIEWS).split(loader.batch_size or 1)
        model.targets.calibrate(model.data_preprocessor(dict(inputs=batch, views=()))['images'] for batch in batches)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict[str, Any]) -> None:
        checkpoint['meta'].update(trained_on=sorted(self.trained_on), teacher=_unwrapped(runner).targets.teacher.name)


def _unwrapped(runner: Runner) -> Any:
    return getattr(runner.model, 'module', runner.model)
