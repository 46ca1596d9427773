"""Medical segmentation on mmseg. Importing this registers the parts below and `SafeRunner`."""

import mm_ssm.engine  # noqa: F401

from .dataset import MedicalSegDataset
from .head import GeoSembaHead
from .hooks import MedicalSegCheckHook
from .loading import LoadMedicalImage, LoadMedicalMask
from .loss import DiceBCELoss
from .metric import MedicalSegMetric
from .preprocessor import MedicalDataPreProcessor
from .transforms import RandomIntensity, RandomPatch, RandomWarp

__all__ = [
    'DiceBCELoss',
    'GeoSembaHead',
    'LoadMedicalImage',
    'LoadMedicalMask',
    'MedicalDataPreProcessor',
    'MedicalSegCheckHook',
    'MedicalSegDataset',
    'MedicalSegMetric',
    'RandomIntensity',
    'RandomPatch',
    'RandomWarp',
]
