"""GeoSemba's parts in plain PyTorch. Maps are channels-last, (batch, H, W, width), unless a docstring says NCHW."""

from .arch import GEOSEMBA_ARCHS, GeoSembaArch
from .car import CAR
from .cpm import CPMBlock, CPMStage
from .decoder import GeoSembaDecoder
from .dice_bce import dice_bce
from .ssr import SSR

__all__ = ['CAR', 'GEOSEMBA_ARCHS', 'SSR', 'CPMBlock', 'CPMStage', 'GeoSembaArch', 'GeoSembaDecoder', 'dice_bce']
