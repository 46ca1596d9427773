"""A backbone that learns to predict a teacher's four feature maps."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch.nn.functional as F
from mmengine.model import BaseModel
from mmengine.registry import MODELS
from torch import Tensor, nn

from .targets import Targets
from .teacher import STRIDES, Teacher


@MODELS.register_module()
class FeatureDistiller(BaseModel):
    """A stage's loss is the share of its targets' variance that a linear adapter on the student's map misses.

    Args:
        backbone: The student, with maps at strides 4, 8, 16 and 32.
        teacher: The arguments of `Teacher`. A checkpoint's description has none, and builds the student alone.
        stage_weights: Of the four losses, finest first. They are scaled to add up to 1.
        cache_gb: The most memory for the teacher's maps of a dataset's fixed `views`.
    """

    def __init__(
        self,
        backbone: dict[str, Any],
        data_preprocessor: dict[str, Any],
        teacher: Mapping[str, Any] | None = None,
        stage_weights: Sequence[float] = (1.0, 1.0, 1.0, 1.0),
        cache_gb: float = 1.0,
        init_cfg: dict[str, Any] | None = None,
    ) -> None:
        super().__init__(data_preprocessor, init_cfg)
        if len(stage_weights) != len(STRIDES) or min(stage_weights) < 0 or not sum(stage_weights):
            raise ValueError(f'stage_weights={stage_weights} must be four numbers from 0 up, not all 0')
        if not (teacher is None or isinstance(teacher, Mapping)):
            raise ValueError(f'teacher={teacher!r} must be a dict: set model.teacher.name={teacher}')
        self.stage_weights = [weight / sum(stage_weights) for weight in stage_weights]
        self.backbone = MODELS.build(backbone)
        widths = self.backbone.out_channels
        if len(widths) != len(STRIDES) or self.backbone.in_channels != 3:
            raise ValueError(
                'the student needs all four out_indices and in_channels=3. Its weights then load with any others'
            )
        self.targets = None if teacher is None else Targets(Teacher(**teacher), cache_gb)
        self.adapters = nn.ModuleList(map(nn.Linear, widths, self.targets.teacher.channels) if self.targets else ())
        # They start by predicting the mean. Random ones first have to unlearn their noise: 0.78 against 0.73 on unseen
        # views, after 200 steps of GeoSemba-tiny on Kvasir at 64 px.
        for parameter in self.adapters.parameters():
            nn.init.zeros_(parameter)

    def forward(
        self, inputs: Tensor, images: Tensor | None = None, views: Sequence[int] = (), mode: str = 'tensor'
    ) -> Any:
        """The student's maps of `inputs`, or with mode='loss' how far they are from the teacher's of `images`."""
        maps = self.backbone(inputs)
        if mode != 'loss':
            return maps
        if self.targets is None or images is None:
            raise ValueError('distillation needs model.teacher, and the images that it is to see')
        logged = {}
        for stride, own, adapter, target in zip(STRIDES, maps, self.adapters, self.targets(images, views), strict=True):
            if abs(own.shape[2] * stride - inputs.shape[2]) >= stride:
                raise ValueError(f"the student's maps must have the strides {STRIDES}, as GeoSemba's and HAMSA's do")
            own, target = shared_cells(own.permute(0, 2, 3, 1), target)
            logged[f'stride{stride}'] = F.mse_loss(adapter(own).float(), target.float())
        # mmengine adds up the entries with 'loss' in their names, and only logs the others.
        total = sum(weight * error for weight, error in zip(self.stage_weights, logged.values(), strict=True))
        return dict(loss=total, **logged)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        if self.targets is None:
            for name in [name for name in state_dict if name.startswith(f'{prefix}adapters.')]:
                del state_dict[name]
        super()._load_from_state_dict(state_dict, prefix, *args)


def shared_cells(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Crop two channels-last maps of one stride to the cells that both have. Resizing would shift them.

    A map that rounds its size down lacks the last cell, and one without padding lacks as many at either end.
    """
    for axis in (1, 2):
        count = min(first.shape[axis], second.shape[axis])
        first, second = (item.narrow(axis, (item.shape[axis] - count) // 2, count) for item in (first, second))
    return first, second
