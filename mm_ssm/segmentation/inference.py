"""A trained model as a function from a scan to its mask."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from torch import Tensor

from mm_ssm.engine import CheckpointError, load_model, usable_device
from mm_ssm.medical import DataError, Reading, Scan, list_inputs, read_scan

from .loading import step_name

LOADERS = ('LoadImageFromFile', 'LoadAnnotations')
# A volume's slices run together, up to this many pixels of the scan or of the network's input.
PIXELS_AT_ONCE = 2**18


class Predictor:
    """Reads scans as the training did, and runs the model's own test pipeline on them.

    Args:
        model: A run's folder, a checkpoint or a zoo name.
        config: The model's config, for a checkpoint that does not describe its model.
        tta: Average the probabilities with those of the mirror image.
        device: By default a GPU, if torch sees one.
    """

    def __init__(
        self, model: str | Path, config: str | Path | None = None, tta: bool = False, device: str | None = None
    ) -> None:
        loaded = load_model(model, usable_device(device), config)
        steps = {step_name(step): step for step in loaded.description['test_pipeline']}
        if loaded.description['scope'] != 'mmseg' or LOADERS[0] not in steps:
            raise CheckpointError(f'{loaded.path}: is not an mmseg model whose test pipeline has {LOADERS[0]}.')
        self.model, self.pipeline, self.tta = loaded.model, loaded.pipeline(skip=LOADERS), tta
        self.classes = tuple(loaded.dataset_meta.get('classes', ()))
        self.reading = loaded.reading(Reading)
        self._loader = steps[LOADERS[0]]

    def __call__(self, path: str | Path) -> np.ndarray:
        """The class ids of one scan: a file, with its other channels if it has any, or a DICOM series."""
        sources = list_inputs(path, self.reading)
        if len(sources) != 1:
            raise DataError(f'{path}: holds {len(sources)} scans. Name one, or call predict for a folder.')
        return self.segment(read_scan(sources[0], self.reading))

    @torch.no_grad()
    def segment(self, scan: Scan) -> np.ndarray:
        """uint8 class ids, (H, W) for a picture and (slices, H, W) for a volume."""
        labels = np.empty(scan.pixels.shape[:3], np.uint8)
        batch = []
        for index in range(len(labels)):
            batch.append(item := self._prepare(scan, index))
            pixels = len(batch) * max(labels[0].size, item['inputs'][0].numel())
            if pixels >= PIXELS_AT_ONCE or index == len(labels) - 1:
                labels[index + 1 - len(batch) : index + 1] = self._classify(batch).byte().cpu().numpy()
                batch = []
        return labels.reshape(scan.shape)

    def _prepare(self, scan: Scan, index: int) -> dict[str, Any]:
        image = scan.slice(index, grey=self._loader.get('color_type') == 'grayscale')
        image = image.astype(np.float32) if self._loader.get('to_float32') else image
        return self.pipeline(dict(img=image, img_shape=image.shape[:2], ori_shape=image.shape[:2]))

    def _classify(self, batch: list[dict[str, Any]]) -> Tensor:
        views = [batch, [_mirrored(item) for item in batch]] if self.tta else [batch]
        results = [self.model.test_step(pseudo_collate(view)) for view in views]
        if not self.tta:
            return torch.cat([sample.pred_sem_seg.data for sample in results[0]])
        scores = [torch.stack([sample.seg_logits.data for sample in samples]) for samples in results]
        if self.model.out_channels == 1:  # mmseg has applied the sigmoid, which its SegTTAModel would do again
            return (scores[0] + scores[1])[:, 0] / 2 > self.model.decode_head.threshold
        return (scores[0].softmax(1) + scores[1].softmax(1)).argmax(1)


def _mirrored(item: dict[str, Any]) -> dict[str, Any]:
    sample = item['data_samples'].clone()
    sample.set_metainfo(dict(flip=True, flip_direction='horizontal'))  # the model mirrors its result back
    return dict(inputs=item['inputs'].flip(-1), data_samples=sample)
