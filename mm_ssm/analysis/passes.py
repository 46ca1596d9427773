"""What one pass through each kind of model is. Hosts' models are told apart by their parts, and never imported."""

from typing import Any

from mmengine.model import BaseModel
from mmengine.structures import BaseDataElement
from torch import Tensor, nn


def run_network(model: Any, images: Tensor) -> list[str]:
    """Run the layers that a prediction runs, and name the steps between them that had to be left out."""
    if getattr(model, 'roi_head', None) is not None:
        model.rpn_head(model.extract_feat(images))
        return _run_roi_head(model.roi_head, model.test_cfg, images)
    if isinstance(model, BaseModel):
        size = tuple(images.shape[2:])
        sample = BaseDataElement(metainfo=dict(img_shape=size, batch_input_shape=size))
        model(images, [sample] * len(images), mode='tensor')
    else:
        model(images)
    return []


def _run_roi_head(head: Any, test_cfg: Any, images: Tensor) -> list[str]:
    """As many boxes as the config lets through. The host's own count depends on the image and the weights."""
    skipped = ['proposal NMS']
    for branch, boxes in (('bbox', test_cfg.rpn.max_per_img), ('mask', test_cfg.rcnn.max_per_img)):
        for index, stage in enumerate(_stages(getattr(head, f'{branch}_head', None))):
            extractor = _stages(getattr(head, f'{branch}_roi_extractor'))[index]
            layer = extractor.roi_layers[0]
            crops = images.new_empty(len(images) * boxes, extractor.out_channels, *layer.output_size)
            stage(head.shared_head(crops) if head.with_shared_head else crops)
            skipped.append(type(layer).__name__)
    return skipped


def _stages(module: nn.Module | None) -> list[Any]:
    return list(module) if isinstance(module, nn.ModuleList) else [module] if module is not None else []
