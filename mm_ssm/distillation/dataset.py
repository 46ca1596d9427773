"""Any folder of images as a dataset of views."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import all_gather_object, get_dist_info
from mmengine.logging import print_log
from mmengine.registry import DATASETS
from torch import Tensor
from torch.utils.data import Dataset

from mm_ssm.medical import DataError, Reading, Source
from mm_ssm.medical.duplicates import thumbnail
from mm_ssm.medical.masks import MaskValues
from mm_ssm.medical.survey import checksum, read_all

from .pictures import Viewer, read_pictures
from .selection import HeldOut, select, unread_pictures
from .targets import FRESH

CHUNK = 16  # scans that are read between two looks at the memory


@dataclass(frozen=True)
class _Surveyed:
    checksum: str
    count: int
    held_out: bool
    pictures: np.ndarray | None


@DATASETS.register_module()
class UnlabelledImages(Dataset):
    """Random crops of a folder's pictures and of its volumes' slices. Every file is checked first; none is written.

    Args:
        size: Of a view, as one side or (width, height).
        views: The number of fixed views, which the pictures share evenly, so that the teacher sees each only once.
            Each picture has at least one. With None, every view is new.
        least_area: The smallest share of a picture in a view.
        split: 'train' keeps to the training side, where the folder has masks or val and test folders; 'all' does not.
        split_file, split_seed, split_ratios, fold: The split, as for `MedicalSegDataset`, with the same defaults.
        held_out: `split.json` files of other folders. Their validation and test images are left out of this one.
        skip_broken: Log the files that cannot be read, and go on without them.
        cache_gb: The most memory for decoded pictures. The others are decoded for each view.
        window, slice_axis, group_by, mask_values, mask_frame, data_prefix: As for `MedicalSegDataset`.
    """

    def __init__(
        self,
        data_root: str,
        size: int | Sequence[int] = 224,
        views: int | None = None,
        least_area: float = 0.25,
        flips: Sequence[str] = ('horizontal',),
        split: str = 'train',
        split_file: str | None = None,
        split_seed: int | None = None,
        split_ratios: Sequence[float] | None = None,
        fold: Sequence[int] | None = None,
        held_out: str | Sequence[str] = (),
        skip_broken: bool = False,
        cache_gb: float = 1.0,
        window: Sequence[float] | None = None,
        slice_axis: str | None = None,
        group_by: str | None = None,
        mask_values: MaskValues = None,
        mask_frame: str | None = None,
        data_prefix: dict[str, str] | None = None,
    ) -> None:
        if split not in ('train', 'all') or (views is not None and views < 1):
            raise ValueError(f"split={split!r} must be 'train' or 'all', and views={views} None or at least 1")
        root, self.views, self.metainfo = Path(str(data_root)).expanduser(), views, dict[str, Any]()
        self._viewer = Viewer((size, size) if isinstance(size, int) else size, least_area, flips)
        self._held_out = [HeldOut(file) for file in ([held_out] if isinstance(held_out, str) else held_out)]
        sides: dict[str, Any] = dict(split_file=split_file, seed=split_seed, ratios=split_ratios, fold=fold)
        options: dict[str, Any] = dict(window=window, slice_axis=slice_axis, group_by=group_by, mask_values=mask_values)
        options.update(mask_frame=mask_frame, data_prefix=data_prefix)
        if unread := unread_pictures(root):
            counts = ', '.join(f'{count} {suffix}' for suffix, count in unread.items())
            print_log(f'{root}: {counts} files are not read. Save them as PNG or JPEG.', 'current', logging.WARNING)
        self.selection = select(root, split == 'all', {k: v for k, v in sides.items() if v is not None}, options)
        own = Reading(window=list(window) if window else None, slice_axis=slice_axis or 'axial')
        self._reading = self.selection.collection.reading if self.selection.collection else own

        results = list(zip(self.selection.sources, self._survey(cache_gb * 1e9), strict=True))
        broken = [str(result) for _, result in results if isinstance(result, DataError)]
        if broken and not skip_broken:
            raise DataError(f'{root}: {len(broken)} files cannot be used. Mend them, or set skip_broken=True.', *broken)
        for problem in broken:
            print_log(f'Left out: {problem}', 'current', logging.WARNING)
        self._scans = [(source, s) for source, s in results if isinstance(s, _Surveyed) and not s.held_out]
        notes = [self.selection.note]
        if self._held_out:
            notes.append(f'{len(results) - len(broken) - len(self._scans)} scans are left out for held_out.')
        if not self._scans:
            raise DataError(' '.join([f'{root}: no image is left to learn from.', *filter(None, notes)]))
        self._starts = np.cumsum([0, *(scan.count for _, scan in self._scans)])
        self.pictures = int(self._starts[-1])
        print_log(' '.join([f'{root}: learning from {self.pictures} pictures.', *filter(None, notes)]), 'current')

    @property
    def checksums(self) -> list[str]:
        """Of each scan's pixels, as `MedicalSegDataset` has them."""
        if data := self.selection.collection:  # it takes them from axial slices, however the volumes are cut
            by_source = {case.source: value for case, value in data.checksums.items()}
            return [by_source[source] for source, _ in self._scans]
        return [scan.checksum for _, scan in self._scans]

    def __len__(self) -> int:
        return max(self.pictures, self.views or 0)

    def __getitem__(self, index: int) -> dict[str, Any]:
        if not 0 <= index < len(self):
            raise IndexError(index)
        # mmengine seeds numpy's global generator, in each loader worker too.
        seed = index if self.views else np.random.randint(2**62, dtype=np.int64)
        return dict(inputs=self._view(index % self.pictures, seed), views=index if self.views else FRESH)

    def spread(self, count: int) -> Tensor:
        """Views from all over the dataset, always the same, as (count, height, width, 3)."""
        return torch.stack([self._view(number * self.pictures // count, number) for number in range(count)])

    def _view(self, picture: int, seed: Any) -> Tensor:
        at = int(np.searchsorted(self._starts, picture, side='right')) - 1
        source, scan = self._scans[at]
        place = picture - self._starts[at]
        if scan.pictures is None:
            pixels = self._viewer.shrink(read_pictures(source, self._reading)[1][place : place + 1])[0]
        else:
            pixels = scan.pictures[place]
        return torch.from_numpy(self._viewer.view(pixels, np.random.default_rng(seed)))

    def _survey(self, room: float) -> list[_Surveyed | DataError]:
        """Every rank reads the scans that fit into memory. They share the checking of the others."""
        sources, results = self.selection.sources, list[_Surveyed | DataError]()
        while room > 0 and len(results) < len(sources):
            for result in read_all(lambda source: self._inspect(source, True), sources[len(results) :][:CHUNK]):
                if isinstance(result, _Surveyed) and result.pictures is not None:
                    room -= result.pictures.nbytes
                    result = result if room >= 0 else replace(result, pictures=None)
                results.append(result)
        (rank, ranks), rest = get_dist_info(), sources[len(results) :]
        own = rest[len(rest) * rank // ranks : len(rest) * (rank + 1) // ranks]
        shares = all_gather_object(read_all(lambda source: self._inspect(source, False), own))
        return [*results, *(result for share in shares for result in share)]

    def _inspect(self, source: Source, keep: bool) -> _Surveyed:
        raw, pictures = read_pictures(source, self._reading)
        held_out = any(split.has(thumbnail(raw.pixels[len(raw.pixels) // 2])) for split in self._held_out)
        kept = self._viewer.shrink(pictures) if keep and not held_out else None
        return _Surveyed(checksum(raw.pixels), len(pictures), held_out, kept)
