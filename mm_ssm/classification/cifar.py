"""CIFAR with its pixels in BGR order, like every image that OpenMMLab reads from a file.

mmpretrain's own CIFAR datasets give RGB, so a model trained on them gets swapped colours from the inferencer.
"""

from pathlib import Path
from typing import Any

from mmcv.transforms import LoadImageFromFile
from mmengine.registry import DATASETS
from mmpretrain.datasets import CIFAR10, CIFAR100, CustomDataset

_MAX_BYTES = 32 * 32 * 3  # 154 MB for the training set


@DATASETS.register_module()
class CIFAR10Images(CIFAR10):
    """Reads `<data_root>/<split>/<class>/` folders of images if they are there, or else the official archive.

    The pipeline starts with `LoadImageFromFile` for either. Files of CIFAR's own size are decoded only once.
    """

    def load_data_list(self) -> list[dict[str, Any]]:
        folder = Path(self.data_prefix['root'], self.split)
        if folder.is_dir():
            images = CustomDataset(data_root=str(folder), serialize_data=False)
            if len(images.CLASSES) != len(self.CLASSES):
                raise ValueError(f'{folder}: expected {len(self.CLASSES)} class folders, found {len(images.CLASSES)}')
            self._metainfo['classes'] = images.CLASSES
            return self._decoded(images.data_list)
        self.pipeline.transforms = [
            step for step in self.pipeline.transforms if not isinstance(step, LoadImageFromFile)
        ]
        return [{**item, 'img': item['img'][..., ::-1].copy()} for item in super().load_data_list()]

    def _decoded(self, items: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Take the loader out of the pipeline and run it now, unless an image is larger or does not load."""
        steps = self.pipeline.transforms
        if not (steps and isinstance(steps[0], LoadImageFromFile)):
            return items
        loaded = []
        for item in items:
            result = steps[0](dict(item))
            if result is None or result['img'].nbytes > _MAX_BYTES:
                return items
            loaded.append(result)
        del steps[0]
        return loaded


@DATASETS.register_module()
class CIFAR100Images(CIFAR10Images, CIFAR100):
    """The same for CIFAR-100."""
