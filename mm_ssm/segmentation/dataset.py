"""A folder of medical images and masks as an mmseg dataset."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmengine.registry import DATASETS

from mm_ssm.medical import DataError, open_collection, read_image, to_byte_range
from mm_ssm.medical.masks import MaskValues

from .loading import substitute_loaders

EIGHT_BIT_STEPS = {'PhotoMetricDistortion', 'CLAHE', 'AdjustGamma'}
COLOURS = ([230, 60, 60], [60, 180, 75], [0, 130, 200], [255, 225, 25], [145, 30, 180], [70, 240, 240], [245, 130, 48])


@DATASETS.register_module()
class MedicalSegDataset(BaseDataset):
    """One split of a folder. Every file in the folder is checked first, and nothing is written to it.

    Args:
        data_root: Holds `images/` and `masks/`, or images beside their `*_mask` files, as BUSI does.
        split: 'train', 'val', 'test', or 'all' for a folder that is one split already.
        split_ratios: Shares of train, val and test. Like `split_seed`, it must be the same for all three.
        skip_empty: Leave out this split's cases without foreground.
        mask_values: Each class's value in the masks, or 'threshold'; inferred from all masks by default.
        window: The range of deep images that maps to [0, 255]; by default each image's own.
        cache: Keep the decoded split in memory.
        data_prefix: `img_path` and `seg_map_path`, for folders with other names.
        metainfo: `classes`, background first, and optionally `palette`.
    """

    METAINFO = dict(classes=('background', 'lesion'))

    def __init__(
        self,
        data_root: str,
        split: str,
        pipeline: Sequence[dict | Callable] = (),
        split_ratios: Sequence[float] = (0.7, 0.1, 0.2),
        split_seed: int = 0,
        skip_empty: bool = False,
        mask_values: MaskValues = None,
        window: Sequence[float] | None = None,
        cache: bool = False,
        data_prefix: dict[str, str] | None = None,
        metainfo: dict[str, Any] | None = None,
        indices: int | Sequence[int] | None = None,
        test_mode: bool = False,
        lazy_init: bool = False,
    ) -> None:
        if window is not None and not (len(window) == 2 and window[0] < window[1]):
            raise ValueError(f'window={window} must be (low, high)')
        if data_prefix is not None and set(data_prefix) != {'img_path', 'seg_map_path'}:
            raise ValueError(f'data_prefix={data_prefix} must have the keys img_path and seg_map_path')
        self.split, self.split_ratios, self.split_seed, self.skip_empty = split, split_ratios, split_seed, skip_empty
        self.mask_values, self.window, self.cache = mask_values, window, cache
        self.folders = (data_prefix['img_path'], data_prefix['seg_map_path']) if data_prefix else (None, None)
        self._step_names: set[str] = set()
        self._decoded: dict[int, tuple[np.ndarray, np.ndarray]] = {}

        classes = (metainfo or {}).get('classes', self.METAINFO['classes'])
        palette = [[0, 0, 0], *(COLOURS[index % len(COLOURS)] for index in range(len(classes) - 1))]
        super().__init__(
            data_root=str(data_root),
            metainfo={'palette': palette, **(metainfo or {})},
            pipeline=substitute_loaders(list(pipeline), self._step_names),
            indices=indices,
            serialize_data=False,
            test_mode=test_mode,
            lazy_init=lazy_init,
        )

    def load_data_list(self) -> list[dict]:
        found = open_collection(self.data_root, len(self.metainfo['classes']), self.mask_values, *self.folders)
        if self.split == 'train' and not any(found.positive):
            raise DataError(f'{self.data_root}: every mask is empty, so there is nothing to learn.')
        if found.deep_images and (clipping := self._step_names & EIGHT_BIT_STEPS):
            raise DataError(
                f'{found.deep_images[0]}: has more than 8 bits, which {min(clipping)} would cut. Use RandomIntensity.'
            )
        self.collection = found
        self.cases = found.split(self.split, self.split_ratios, self.split_seed, self.skip_empty)

        note = f'{self.data_root}: {len(self.cases)} of {len(found.cases)} cases in {self.split!r}.'
        note += f' Masks: {found.encoding}.'
        if found.deep_images:
            note += (
                f' {len(found.deep_images)} deep images are scaled to [0, 255] from {self.window or "their own range"}.'
            )
        print_log(note, logger='current')
        if self.cache:  # filled here, so that loader workers share one copy
            self._decoded = {index: self._read(index) for index in range(len(self.cases))}
        return [
            dict(case_index=index, img_path=str(case.image), seg_map_path=str(case.masks[0]), seg_fields=[])
            for index, case in enumerate(self.cases)
        ]

    def checksums(self) -> dict[str, str]:
        """Each image's path, under a checksum of its pixels."""
        infos = map(self.get_data_info, range(len(self)))
        return {self.collection.checksums[self.cases[info['case_index']]]: info['img_path'] for info in infos}

    def prepare_data(self, idx: int) -> Any:
        info = self.get_data_info(idx)
        index = info['case_index']
        info['decoded_image'], info['decoded_labels'] = self._decoded.get(index) or self._read(index)
        return self.pipeline(info)

    def _read(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        case = self.cases[index]
        return to_byte_range(read_image(case.image), self.window), self.collection.read_labels(case)
