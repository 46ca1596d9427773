"""Classification on mmpretrain. Importing this registers the parts below, `SafeRunner`, and our models' names."""

from pathlib import Path

from mmpretrain.apis import ModelHub

import mm_ssm.engine

from .cifar import CIFAR10Images, CIFAR100Images
from .head import HAMSAClsHead, TokenLabelingHead
from .hooks import RequireWeightsHook, SameClassesHook
from .map_writer import write_label_maps
from .pad_crop_flip import PadCropFlip
from .teacher import load_teacher
from .token_labeling import TokenLabelingClassifier
from .transforms import WithLabelMap

__all__ = [
    'CIFAR10Images',
    'CIFAR100Images',
    'HAMSAClsHead',
    'PadCropFlip',
    'RequireWeightsHook',
    'SameClassesHook',
    'TokenLabelingClassifier',
    'TokenLabelingHead',
    'WithLabelMap',
    'load_teacher',
    'write_label_maps',
]

# The metafile's paths start with configs/, whether that folder is in a checkout or in the installed package.
_METAFILE = Path(mm_ssm.config('hamsa/metafile.yml'))
ModelHub.register_model_index(_METAFILE, config_prefix=_METAFILE.parents[2])
