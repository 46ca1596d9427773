"""A loaded model of any host, as something that takes a slice of a scan. Hosts are never imported."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dataset import pseudo_collate
from torch import Tensor

from ...backbones.base import BaseBackbone
from ...engine import CheckpointError, LoadedModel, find_checkpoint, load_model, read_checkpoint
from ...medical import Reading, Scan
from .frames import Box, Frame, follow

LOADERS = ('LoadImageFromFile', 'LoadAnnotations')
BACKBONES = ('GeoSemba', 'HAMSA', 'PlainHAMSA')
MASK_SIDE = 1024  # logits are enlarged to the picture's size, as in `predict`, but no further than this


@dataclass(frozen=True)
class Prepared:
    """One slice after the test pipeline, and where its pixels lie in the picture."""

    item: dict[str, Any]
    frame: Frame

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.item['inputs'].shape[1:])


@dataclass(frozen=True)
class Prediction:
    """A segmentor's class ids, which cover `box`; a detector's best box; or only a classifier's words."""

    text: str
    labels: np.ndarray | None = None
    box: Box | None = None


def load_subject(source: str | Path, device: str, config: str | Path | None) -> LoadedModel:
    try:
        return load_model(source, device, config)
    except CheckpointError:
        # A foreign backbone is not built without its config, which it would be pointless to ask for.
        node: Any = read_checkpoint(path := find_checkpoint(source))['meta']
        for key in ('description', 'model', 'backbone', 'type'):
            node = node.get(key) if isinstance(node, dict) else None
        if config is None and isinstance(node, str) and node.rpartition('.')[2] not in BACKBONES:
            raise _foreign(path, node) from None
        raise


def _foreign(path: str, backbone: str | None) -> CheckpointError:
    found = f'its backbone is {backbone}' if backbone else 'has no image backbone'
    return CheckpointError(f'{path}: {found}, and explain draws only {", ".join(BACKBONES[:-1])} and {BACKBONES[-1]}.')


class Subject:
    def __init__(self, loaded: LoadedModel) -> None:
        self.model, self.path, self.scope = loaded.model, loaded.path, loaded.description['scope']
        backbone = getattr(self.model, 'backbone', None)
        if not isinstance(backbone, BaseBackbone):
            raise _foreign(self.path, None if backbone is None else type(backbone).__name__)
        steps = {step['type'].rpartition('.')[2]: step for step in loaded.description['test_pipeline']}
        predicts = self.scope in ('mmseg', 'mmdet') or (
            self.scope == 'mmpretrain' and getattr(self.model, 'head', None) is not None
        )
        if not predicts or LOADERS[0] not in steps:
            raise CheckpointError(
                f'{self.path}: is not a segmentor, classifier or detector whose test pipeline has {LOADERS[0]}.'
            )
        self.loader, self.steps = steps[LOADERS[0]], loaded.pipeline(skip=LOADERS).transforms
        self.reading: Reading = loaded.reading(Reading)
        self.classes = dict(enumerate(loaded.dataset_meta.get('classes') or ()))
        slides = self.scope == 'mmseg' and self.model.test_cfg.get('mode') == 'slide'
        self.windows = (self.model.test_cfg['crop_size'], self.model.test_cfg['stride']) if slides else None

    def prepare(self, scan: Scan, index: int) -> Prepared:
        image = scan.slice(index, grey=self.loader.get('color_type') == 'grayscale')
        image = image.astype(np.float32) if self.loader.get('to_float32') else image
        item, frame = dict(img=image, img_shape=image.shape[:2], ori_shape=image.shape[:2]), Frame()
        for step in self.steps:
            before = item['img'].shape
            item = step(item)
            after = item['img'].shape if 'img' in item else getattr(item.get('inputs'), 'shape', ())[1:]
            if len(after) < 2 or item.get('flip') or not (moved := follow(frame, step, before, after)):
                raise CheckpointError(
                    f'{self.path}: its test pipeline has {type(step).__name__}, which moves pixels in a way that '
                    'explain cannot follow. Give a --config that only resizes, pads and crops the centre.'
                )
            frame = moved
        if 'inputs' not in item:
            raise CheckpointError(f'{self.path}: its test pipeline does not pack its inputs.')
        return Prepared(item, frame)

    @torch.no_grad()
    def inputs(self, prepared: Prepared) -> Tensor:
        """The normalised and padded (1, C, H, W) that the network takes."""
        return self.model.data_preprocessor(_batch(prepared), False)['inputs']

    @torch.no_grad()
    def predict(self, prepared: Prepared) -> Prediction:
        shape = np.array(prepared.shape)
        if self.scope == 'mmseg':
            zoom = np.minimum(np.flip(prepared.frame.cell), max(MASK_SIDE / shape.max(), 1))
            shape = np.maximum(shape * zoom, 1).round().astype(int)
        (sample,) = self.model.test_step(_batch(prepared, ori_shape=tuple(shape.tolist()), scale_factor=(1.0, 1.0)))
        if self.scope == 'mmseg':
            labels = sample.pred_sem_seg.data[0].short().cpu().numpy()
            text = 'outline: the predicted mask' if labels.any() else 'the predicted mask is empty'
            return Prediction(text, labels, prepared.frame.box(prepared.shape))
        if self.scope == 'mmpretrain':
            return Prediction(f'predicted: {self._named(sample.pred_score.argmax(), sample.pred_score.max())}')
        if not len(found := sample.pred_instances):
            return Prediction('nothing detected')
        best = found.scores.argmax()
        corners = prepared.frame.to_picture(found.bboxes[best].view(2, 2).tolist())
        text = f'box: the best detection, {self._named(found.labels[best], found.scores[best])}'
        return Prediction(text, box=Box(*corners.ravel().tolist()))

    def decision(self, inputs: Tensor, row: int, column: int) -> Tensor | None:
        """Run the network, and give the lead of the highest logit over the next, at a pixel if it segments.

        A detector has no such number, so only its backbone is run.
        """
        if self.scope == 'mmdet':
            self.model.backbone(inputs)
            return None
        if self.scope == 'mmseg':
            logits = self.model.encode_decode(inputs, [dict(img_shape=inputs.shape[2:])])[0, :, row, column]
        else:
            logits = self.model(inputs, mode='tensor')[0]
        return logits[0] if len(logits) == 1 else torch.sub(*logits.topk(2).values)

    def _named(self, label: Tensor, score: Tensor) -> str:
        return f'{self.classes.get(int(label), f"class {int(label)}")} ({float(score):.2f})'


def _batch(prepared: Prepared, **meta: Any) -> dict[str, Any]:
    sample = prepared.item['data_samples'].clone()
    sample.set_metainfo(meta)
    return pseudo_collate([dict(prepared.item, data_samples=sample)])
