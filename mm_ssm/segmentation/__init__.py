"""Medical segmentation on mmseg. Importing this registers the parts below and `SafeRunner`."""

import mm_ssm.engine  # noqa: F401

from .dataset import MedicalSegDataset
from .fitting import fit
from .head import GeoSembaHead
from .hooks import MedicalSegCheckHook
from .inference import Predictor
from .loading import LoadMedicalImage, LoadMedicalMask
from .loss import DiceBCELoss
from .metric import MedicalSegMetric
from .predicting import predict
from .preprocessor import MedicalDataPreProcessor
from .segmentor import BatchedEncoderDecoder
from .timed_loop import TimedTrainLoop
from .transforms import RandomIntensity, RandomPatch, RandomWarp

__all__ = [
    'BatchedEncoderDecoder',
    'DiceBCELoss',
    'GeoSembaHead',
    'LoadMedicalImage',
    'LoadMedicalMask',
    'MedicalDataPreProcessor',
    'MedicalSegCheckHook',
    'MedicalSegDataset',
    'MedicalSegMetric',
    'Predictor',
    'RandomIntensity',
    'RandomPatch',
    'RandomWarp',
    'TimedTrainLoop',
    'fit',
    'predict',
]
