"""CIFAR with its pixels in BGR order, like every image that OpenMMLab reads from a file.

mmpretrain's own CIFAR datasets give RGB, so a model trained on them gets swapped colours from the inferencer.
"""

from pathlib import Path
from typing import Any

from mmcv.transforms import LoadImageFromFile
from mmengine.registry import DATASETS
from mmpretrain.datasets import CIFAR10, CIFAR100, CustomDataset


@DATASETS.register_module()
class CIFAR10Images(CIFAR10):
    """Reads `<data_root>/<split>/<class>/` folders of images if they are there, or else the official archive.

    The pipeline starts with `LoadImageFromFile` for either.
    """

    def load_data_list(self) -> list[dict[str, Any]]:
        folder = Path(self.data_prefix['root'], self.split)
        if folder.is_dir():
            images = CustomDataset(data_root=str(folder), serialize_data=False)
            if len(images.CLASSES) != len(self.CLASSES):
                raise ValueError(f'{folder}: expected {len(self.CLASSES)} class folders, found {len(images.CLASSES)}')
            self._metainfo['classes'] = images.CLASSES
            return images.data_list
        self.pipeline.transforms = [
            step for step in self.pipeline.transforms if not isinstance(step, LoadImageFromFile)
        ]
        return [{**item, 'img': item['img'][..., ::-1].copy()} for item in super().load_data_list()]


@DATASETS.register_module()
class CIFAR100Images(CIFAR10Images, CIFAR100):
    """The same for CIFAR-100."""
