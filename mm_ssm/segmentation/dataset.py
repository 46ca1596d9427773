"""A folder of medical images and masks as an mmseg dataset."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from mmengine.dataset import BaseDataset
from mmengine.logging import print_log
from mmengine.registry import DATASETS

from mm_ssm.medical import IGNORE, Case, DataError, open_collection
from mm_ssm.medical.masks import MaskValues
from mm_ssm.medical.split_files import collection_options

from .loading import substitute_loaders
from .stored_cases import Arrays, map_from_disk, shrink

EIGHT_BIT_STEPS = {'PhotoMetricDistortion', 'CLAHE', 'AdjustGamma'}
COLOURS = ([230, 60, 60], [60, 180, 75], [0, 130, 200], [255, 225, 25], [145, 30, 180], [70, 240, 240], [245, 130, 48])
# What each data sample carries, whatever the meta_keys of PackSegInputs.
SAMPLE_KEYS = (
    'case_id',
    'case_name',
    'case_stem',
    'case_files',
    'slice_index',
    'num_slices',
    'volume',
    'deep',
    'spacing',
)


@DATASETS.register_module()
class MedicalSegDataset(BaseDataset):
    """One split of a folder, a sample for each picture or slice. Every file is checked first, and none is written.

    Args:
        data_root: A public dataset as downloaded, or images and masks that pair by name.
        split: 'train', 'val', 'test', or 'all' for a folder that is one split already.
        split_ratios: Shares of train, val and test. Like `split_seed` and `fold`, it must be the same for all three.
        skip_empty: Leave out this split's cases without foreground.
        mask_values: Each class's value in the masks, 'threshold' or 'nonzero'; inferred from all masks by default.
        window: The range of deep images that maps to [0, 255]; by default a standard one for CT, else each image's own.
        cache: Keep the decoded split in memory. Without it, volumes are decoded into a temporary file.
        data_prefix: `img_path` and `seg_map_path`, for folders with other names.
        metainfo: `classes`, background first, and `palette`; both are inferred by default.
        fold: `(k, n)` makes val fold k of n of the train and val cases.
        split_file: A run's `split.json`, in the place of the ratios and the seed.
        group_by: A regular expression that finds the patient in a case's name, or 'duplicates' to group only those.
        slice_axis: 'axial', 'coronal' or 'sagittal'; by default across the coarsest spacing.
        mask_frame: 'upright' or 'stored': what a mask fits where only its image has an EXIF orientation.
        empty_slices: Share of a volume's slices without foreground that the train split keeps.
        max_side: Shrink larger images and their masks to this, once. Scores are then at that size too.
    """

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
        fold: Sequence[int] | None = None,
        split_file: str | None = None,
        group_by: str | None = None,
        slice_axis: str | None = None,
        mask_frame: str | None = None,
        empty_slices: float = 1.0,
        max_side: int | None = None,
    ) -> None:
        if data_prefix is not None and set(data_prefix) != {'img_path', 'seg_map_path'}:
            raise ValueError(f'data_prefix={data_prefix} must have the keys img_path and seg_map_path')
        if not 0 <= empty_slices <= 1 or (max_side is not None and max_side < 1):
            raise ValueError(f'empty_slices={empty_slices} must be from 0 to 1, and max_side={max_side} at least 1')
        self.split, self.split_ratios, self.split_seed, self.skip_empty = split, split_ratios, split_seed, skip_empty
        self.fold, self.split_file, self.cache, self.max_side = fold, split_file, cache, max_side
        self.empty_slices = empty_slices if split == 'train' else 1.0
        options = dict(mask_values=mask_values, window=window, slice_axis=slice_axis, group_by=group_by)
        self.options = collection_options(
            dict(options, mask_frame=mask_frame, data_prefix=data_prefix, metainfo=metainfo)
        )
        self._step_names: set[str] = set()
        self._decoded: list[Arrays] = []
        self._spacings: dict[Case, tuple[float, ...] | None] = {}
        super().__init__(
            data_root=str(data_root),
            metainfo=metainfo,
            pipeline=substitute_loaders(list(pipeline), self._step_names),
            indices=indices,
            serialize_data=False,
            test_mode=test_mode,
            lazy_init=lazy_init,
        )

    def load_data_list(self) -> list[dict]:
        self.collection = found = open_collection(self.data_root, **self.options)
        if self.split == 'train':
            found.check_learnable()
        if found.reading.deep and (clipping := self._step_names & EIGHT_BIT_STEPS):
            deep = (case for case, fact in zip(found.cases, found.facts, strict=True) if fact.dtype != np.uint8)
            raise DataError(
                f'{next(deep, found.cases[0]).image}: has more than 8 bits, which {min(clipping)} would cut. '
                'Use RandomIntensity.'
            )
        self.cases = found.split(
            self.split, self.split_ratios, self.split_seed, self.skip_empty, self.fold, self.split_file
        )
        palette = [[0, 0, 0], *(COLOURS[index % len(COLOURS)] for index in range(len(found.classes) - 1))]
        given: dict[str, Any] = self.metainfo
        self._metainfo = {'classes': found.classes, 'palette': palette, **given, 'reading': found.reading.to_dict()}
        note = f'{self.data_root}: {len(self.cases)} of {len(found.cases)} cases in {self.split!r}.'
        print_log(' '.join([note, *found.notes]), logger='current')

        if self.cache or found.reading.volume:  # filled here, so that loader workers share one copy
            self._decoded = (list if self.cache else map_from_disk)(map(self._read, self.cases))
        return [info for index in range(len(self.cases)) for info in self._describe(index)]

    def sides(self) -> list[str]:
        """The split of each case of the folder."""
        if self.split == 'all':
            return ['train'] * len(self.collection.cases)
        return self.collection.sides(self.split_ratios, self.split_seed, self.fold, self.split_file)

    def checksums(self) -> dict[str, str]:
        """Each image's path, under a checksum of its pixels."""
        cases = (self.cases[index] for index in dict.fromkeys(info['case_index'] for info in self.data_list))
        return {self.collection.checksums[case]: str(case.image) for case in cases}

    def prepare_data(self, idx: int) -> Any:
        info = self.get_data_info(idx)
        case = self.cases[info['case_index']]
        pixels, labels = self._decoded[info['case_index']] if self._decoded else self._read(case)
        info.update(case_files=case.source.channels, spacing=self._spacings[case])
        meta = {key: info[key] for key in SAMPLE_KEYS}
        info['decoded_image'], info['decoded_labels'] = pixels[info['slice_index']], labels[info['slice_index']]
        packed = self.pipeline(info)
        samples = (packed or {}).get('data_samples', [])
        for sample in samples if isinstance(samples, list) else [samples]:  # a list under test-time augmentation
            sample.set_metainfo(meta)
        return packed

    def _describe(self, index: int) -> Iterator[dict]:
        case, reading = self.cases[index], self.collection.reading
        if reading.volume:
            marked = [bool(((mask > 0) & (mask != IGNORE)).any()) for mask in self._decoded[index][1]]
        else:
            marked = [bool(self.collection.counts[case][1:].any())]
        owed = 0.5
        for position, positive in enumerate(marked):
            owed += 1 if positive or not reading.volume else self.empty_slices
            if owed >= 1:
                owed -= 1
                yield dict(
                    img_path=str(case.image),
                    seg_map_path=str(case.masks[0]),
                    seg_fields=[],
                    case_index=index,
                    case_id=str(case.image),
                    case_name=case.name,
                    case_stem=case.stem,
                    slice_index=position,
                    num_slices=len(marked),
                    positive=positive,
                    volume=reading.volume,
                    deep=reading.deep,
                    modalities=reading.modalities,
                )

    def _read(self, case: Case) -> Arrays:
        scan = self.collection.read_scan(case)
        pixels, labels = shrink(
            scan.pixels, self.collection.read_labels(case).reshape(scan.pixels.shape[:3]), self.max_side
        )
        factors = np.divide(scan.pixels.shape[:3], labels.shape)[-len(scan.shape) :]
        self._spacings[case] = scan.spacing and tuple((factors * scan.spacing).tolist())
        return pixels, labels
