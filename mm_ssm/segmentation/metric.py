"""Per-image foreground Dice and IoU for mmseg."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmengine.logging import print_log
from mmengine.registry import METRICS
from PIL import Image

from mm_ssm.medical import DataError, overlap_counts, summarise


@METRICS.register_module()
class MedicalSegMetric(BaseMetric):
    """Scores each image at its original size, in percent, then takes the mean.

    Gives `lesion_Dice`, `lesion_IoU` and `lesion_cases` for the cases whose truth has foreground, and `Dice`, `IoU`
    and `cases` for all, where an empty truth scores 100 with an empty prediction and 0 with any other.

    Args:
        output_dir: Where to save each prediction, as `<image stem>.png` of class ids.
        keep_results: Has no effect; mmseg's own test script passes it with `--out`.
    """

    default_prefix = ''

    def __init__(
        self,
        ignore_index: int = 255,
        output_dir: str | None = None,
        keep_results: bool = False,
        collect_device: str = 'cpu',
        prefix: str | None = None,
    ) -> None:
        super().__init__(collect_device=collect_device, prefix=prefix)
        self.ignore_index = ignore_index
        self.output_dir = output_dir
        self._saved: dict[Path, Path] = {}

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        classes = self.dataset_meta['classes']
        for sample in data_samples:
            prediction, truth = (sample[key]['data'][0].cpu().numpy() for key in ('pred_sem_seg', 'gt_sem_seg'))
            if prediction.shape != truth.shape:
                raise DataError(
                    f'{sample["img_path"]}: its truth was resized from {prediction.shape} to {truth.shape}. '
                    'Put LoadAnnotations after Resize in the test pipeline.'
                )
            if 'seg_logits' in sample and (outputs := max(len(sample['seg_logits']['data']), 2)) != len(classes):
                raise ValueError(f'the head has num_classes={outputs}, but the dataset has the classes {classes}')
            self.results.append(overlap_counts(prediction, truth, len(classes), self.ignore_index))
            if self.output_dir is not None:
                self._save(prediction, sample, Path(self.output_dir))

    def compute_metrics(self, results: list[np.ndarray]) -> dict[str, float]:
        scores = summarise(results)
        print_log(
            'Dice {lesion_Dice:.2f}, IoU {lesion_IoU:.2f} on the {lesion_cases} cases with a lesion; '
            'Dice {Dice:.2f}, IoU {IoU:.2f} on all {cases} cases'.format(**scores),
            logger='current',
        )
        return scores

    def _save(self, prediction: np.ndarray, sample: dict, folder: Path) -> None:
        image = Path(sample['img_path'])
        target = folder / f'{image.stem}.png'
        if folder.resolve() in {Path(sample.get(key, image)).parent.resolve() for key in ('img_path', 'seg_map_path')}:
            raise DataError(f'{folder}: holds the data, which predictions could overwrite. Choose another folder.')
        if self._saved.setdefault(target, image) != image:
            raise DataError(f'{target}: would hold the predictions of both {self._saved[target]} and {image}.')
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(prediction.astype(np.uint8)).save(target)
