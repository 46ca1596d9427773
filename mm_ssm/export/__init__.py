"""ONNX export of segmentors and classifiers. It needs the extra `export`."""

from .exporting import Exported, export_onnx
from .steps import ExportError

__all__ = ['ExportError', 'Exported', 'export_onnx']
