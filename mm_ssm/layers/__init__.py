"""The models' parts in plain PyTorch. Maps are channels-last, (batch, H, W, width), unless a docstring says NCHW."""

from .arch import GEOSEMBA_ARCHS, GeoSembaArch
from .attention import SelfAttention
from .car import CAR
from .cpm import CPMBlock
from .decoder import GeoSembaDecoder
from .dice_bce import dice_bce
from .hss import HSS, HAMSABlock
from .sass import SASS
from .ssr import SSR

__all__ = [
    'CAR',
    'GEOSEMBA_ARCHS',
    'HSS',
    'SASS',
    'SSR',
    'CPMBlock',
    'GeoSembaArch',
    'GeoSembaDecoder',
    'HAMSABlock',
    'SelfAttention',
    'dice_bce',
]
