"""Any mmpretrain classifier as a source of logits for each part of an image."""

import itertools
from pathlib import Path

import torch
import torch.nn.functional as F
from mmengine.runner.checkpoint import _load_checkpoint_to_model
from mmpretrain import get_model
from mmpretrain.apis import ModelHub
from mmpretrain.models import ConvNeXt, ImageClassifier, LinearClsHead, StackedLinearClsHead
from torch import Tensor, nn

from ..engine import CheckpointError, ConfigError, find_checkpoint, load_config, read_checkpoint
from .head import HAMSAClsHead, TokenLabelingHead

WINDOW_GRID = 7
WINDOW_CELLS = 3  # a window's side; one cell alone shows too little to classify


def load_teacher(teacher: str, checkpoint: str, device: str = 'cpu') -> ImageClassifier:
    """Build a config file or a name in mmpretrain's index, with every weight from a checkpoint that is only data."""
    config = load_config(teacher) if Path(teacher).suffix == '.py' else None
    try:
        model = get_model(config or ModelHub.get(teacher).config, device=device)
    except Exception as error:  # the host reports a wrong config with any kind of error
        raise ConfigError(f'{teacher}: {error}') from error
    if not (isinstance(model, ImageClassifier) and model.with_head):
        raise ConfigError(f'{teacher}: is not an ImageClassifier with a head.')
    if 'pipeline' not in (model._config.get('test_dataloader') or {}).get('dataset', {}):
        raise ConfigError(f'{teacher}: has no test_dataloader.dataset.pipeline to say how it reads images.')
    loaded = read_checkpoint(find_checkpoint(checkpoint))
    try:
        _load_checkpoint_to_model(model, loaded, strict=True)
    except RuntimeError as error:
        raise CheckpointError(f'{checkpoint}: does not fit {teacher}: {" ".join(str(error).split())[:300]}') from error
    model._dataset_meta = loaded['meta'].get('dataset_meta', model._dataset_meta)
    return model


def reads_cells(model: ImageClassifier) -> bool:
    """Whether the head was trained on the mean of a map, so that it can classify that map's cells too."""
    if model.with_neck:
        pooled = isinstance(getattr(model.neck, 'gap', None), nn.AdaptiveAvgPool2d)
    else:
        pooled = isinstance(model.backbone, ConvNeXt)
    return isinstance(model.head, HAMSAClsHead) or (
        pooled and isinstance(model.head, LinearClsHead | StackedLinearClsHead)
    )


def cell_logits(model: ImageClassifier, images: Tensor) -> Tensor:
    """(batch, classes, h, w) in one pass: the head on each cell of the backbone's last map."""
    if isinstance(model.backbone, ConvNeXt):
        model.backbone.gap_before_final_norm = False
    maps = model.backbone(images)
    last = maps if isinstance(maps, Tensor) else maps[-1]
    if isinstance(model.head, TokenLabelingHead):
        return model.head.split_logits([last])[1].permute(0, 3, 1, 2)
    cells = last.permute(0, 2, 3, 1).flatten(0, 2)  # (batch · h · w, width)
    logits = model.head((cells[..., None, None] if isinstance(model.head, HAMSAClsHead) else cells,))
    return logits.unflatten(0, (len(last), *last.shape[2:])).permute(0, 3, 1, 2)


def window_logits(model: ImageClassifier, images: Tensor) -> Tensor:
    """(batch, classes, 7, 7) in 49 passes: the whole classifier on an enlarged window around each cell."""
    size, reach = images.shape[2:], WINDOW_CELLS // 2
    rows, columns = (
        [
            slice(max(cell - reach, 0) * side // WINDOW_GRID, (cell + reach + 1) * side // WINDOW_GRID)
            for cell in range(WINDOW_GRID)
        ]
        for side in size
    )
    logits = [
        model(F.interpolate(images[..., row, column], size, mode='bilinear'), mode='tensor')
        for row, column in itertools.product(rows, columns)
    ]
    return torch.stack(logits, 2).unflatten(2, (WINDOW_GRID, WINDOW_GRID))
