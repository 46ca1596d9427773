"""The backbones. They need mmengine and no host library."""

from .geosemba import GeoSemba

__all__ = ['GeoSemba']
