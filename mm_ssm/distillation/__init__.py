"""Distilling a timm model into a backbone. Needs no host. Importing this registers the parts below and `SafeRunner`."""

import mm_ssm.engine  # noqa: F401

from .dataset import UnlabelledImages
from .distiller import FeatureDistiller
from .hook import DistillationHook
from .preprocessor import DistillationPreprocessor

__all__ = ['DistillationHook', 'DistillationPreprocessor', 'FeatureDistiller', 'UnlabelledImages']
