"""GeoSemba for OpenMMLab. Importing this package registers its backbones and does not load torch."""

__version__ = '0.1.0'
