"""The backbones. They need mmengine and no host library."""

from .geosemba import GeoSemba
from .hamsa import HAMSA, PlainHAMSA

__all__ = ['HAMSA', 'GeoSemba', 'PlainHAMSA']
