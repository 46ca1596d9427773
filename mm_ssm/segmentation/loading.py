"""The steps that `MedicalSegDataset` puts in the place of mmseg's 8-bit loaders."""

from typing import Any

import numpy as np
from mmcv.transforms import BaseTransform
from mmengine.registry import TRANSFORMS

from mm_ssm.medical.scans import as_loaded

# Configs keep the stock names, since mmseg's inference functions find these steps by them.
SUBSTITUTES = {'LoadImageFromFile': 'LoadMedicalImage', 'LoadAnnotations': 'LoadMedicalMask'}


def step_name(step: dict[str, Any]) -> str:
    """The class name of a pipeline step, whether its type is a class or a name with or without a scope."""
    kind = step.get('type', '')
    return getattr(kind, '__name__', kind).rpartition('.')[2]


def substitute_loaders(node: Any, names: set[str]) -> Any:
    """Copy a pipeline with our loaders in it, at any depth, and add the name of each of its steps to `names`."""
    if isinstance(node, list | tuple):
        return type(node)(substitute_loaders(item, names) for item in node)
    if not isinstance(node, dict):
        return node
    step = {key: substitute_loaders(value, names) for key, value in node.items()}
    names.add(name := step_name(step))
    return {**step, 'type': SUBSTITUTES[name]} if name in SUBSTITUTES else step


@TRANSFORMS.register_module()
class LoadMedicalImage(BaseTransform):
    """Gives the dataset's image as `LoadImageFromFile` would: BGR, or one channel for `color_type='grayscale'`.

    A scan of several modalities keeps them all, in their order.
    """

    def __init__(self, color_type: str = 'color', to_float32: bool = False, backend_args: None = None) -> None:
        if color_type not in ('color', 'grayscale') or backend_args is not None:
            raise ValueError("MedicalSegDataset reads local files with color_type 'color' or 'grayscale'")
        self.grey = color_type == 'grayscale'
        self.to_float32 = to_float32

    def transform(self, results: dict) -> dict:
        image = as_loaded(np.atleast_3d(results.pop('decoded_image')), self.grey, results.get('modalities', 0))
        results['img'] = image.astype(np.float32) if self.to_float32 else image
        results['img_shape'] = results['ori_shape'] = image.shape[:2]
        return results


@TRANSFORMS.register_module()
class LoadMedicalMask(BaseTransform):
    """Gives the dataset's labels as `LoadAnnotations` would."""

    def __init__(self, reduce_zero_label: bool | None = None) -> None:
        if reduce_zero_label:
            raise ValueError('MedicalSegDataset keeps class 0 as the background: remove reduce_zero_label')

    def transform(self, results: dict) -> dict:
        results['gt_seg_map'] = results.pop('decoded_labels').copy()
        results['seg_fields'].append('gt_seg_map')
        return results
