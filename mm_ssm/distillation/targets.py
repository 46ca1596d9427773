"""The teacher's maps as standardised targets, kept for the views that come again."""

import logging
from collections.abc import Iterable, Sequence

import torch
from mmengine.logging import print_log
from torch import Tensor

from mm_ssm.engine import RunError

from .teacher import STRIDES, Teacher

FRESH = -1  # the number of a view that never comes again


class Targets:
    """`calibrate` comes first. At most `cache_gb` of maps are kept, on the device that trains."""

    def __init__(self, teacher: Teacher, cache_gb: float) -> None:
        self.teacher, self.cache_gb = teacher, cache_gb
        self._scalings: list[tuple[Tensor, Tensor]] = []
        self._kept: dict[int, list[Tensor]] = {}
        self._room = 0.0

    def calibrate(self, batches: Iterable[Tensor]) -> None:
        """Fix each channel's mean and scale, so that on these images a stage's targets have mean 0 and variance 1."""
        moments: list[list[Tensor]] = [[] for _ in STRIDES]
        for images in batches:
            for stage, maps in zip(moments, self._try_teacher(images), strict=True):
                stage.append(torch.stack(torch.var_mean(maps, dim=(1, 2), correction=0)))
        self._scalings, self._kept, self._room = [], {}, self.cache_gb * 1e9
        for stride, stage in zip(STRIDES, moments, strict=True):
            within, means = torch.cat(stage, dim=1)  # (images, channels) each
            variance = within.mean(0) + means.var(0, correction=0)
            if not variance.sum() > 0:
                raise RunError(f'The teacher {self.teacher.name} has the same map at stride {stride} for all images.')
            # ConvNeXt has a few huge channels, which must not be all that counts. ResNets have nearly dead ones,
            # which must not be magnified.
            floored = variance.clamp_min(variance[variance > 0].median())
            self._scalings.append((means.mean(0), (floored * (variance / floored).mean()).rsqrt()))

    def __call__(self, images: Tensor, views: Sequence[int]) -> list[Tensor]:
        """Channels-last maps. They are rounded to float16, kept or not, so the limit changes no target."""
        if not self._scalings:
            raise RunError("The teacher is not calibrated. Add dict(type='DistillationHook') to the config's hooks.")
        if FRESH in views:
            return self._compute(images)
        rows = [self._kept.get(view, []) for view in views]
        if missing := [index for index, row in enumerate(rows) if not row]:
            for index, *row in zip(missing, *self._compute(images[missing]), strict=True):
                rows[index] = row
                self._keep(views[index], row)
        return [torch.stack(stage) for stage in zip(*rows, strict=True)]

    def _compute(self, images: Tensor) -> list[Tensor]:
        pairs = zip(self.teacher(images), self._scalings, strict=True)
        return [((maps - mean) * scale).half() for maps, (mean, scale) in pairs]

    def _keep(self, view: int, row: list[Tensor]) -> None:
        if self._room < 0 or view in self._kept:
            return
        self._room -= sum(item.nbytes for item in row)
        if self._room >= 0:
            self._kept[view] = [item.clone() for item in row]  # a slice would hold on to its whole batch
        else:
            note = f'The maps of {len(self._kept)} views fill model.cache_gb={self.cache_gb}.'
            print_log(f'{note} The teacher runs again for the others, which is slower.', 'current', logging.WARNING)

    def _try_teacher(self, images: Tensor) -> list[Tensor]:
        self.teacher.to(images.device)
        try:
            return self.teacher(images)
        except (AssertionError, RuntimeError, ValueError) as error:
            raise RunError(
                f'The teacher {self.teacher.name} fails on views of {images.shape[3]} x {images.shape[2]} ({error}). '
                "Change the dataset's size, or for a teacher of a fixed size set model.teacher.options.img_size."
            ) from error
