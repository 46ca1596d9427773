"""The packages that mm_ssm can use. A part comes after those that it needs."""

from dataclasses import dataclass
from importlib import metadata


@dataclass(frozen=True)
class Part:
    module: str
    distributions: tuple[str, ...]  # any of which provides the module; the usual one, then its fork
    needs: tuple[str, ...] = ()
    only_for: str = ''  # empty if mm_ssm cannot do without it

    def installed(self) -> dict[str, str]:
        """The versions of its distributions that are here, read without importing them."""
        return {name: found.version for name in self.distributions for found in metadata.distributions(name=name)}


_HOST_NEEDS = ('torch', 'mmengine', 'mmcv')
PARTS = {
    part.module: part
    for part in (
        Part('numpy', ('numpy',)),
        Part('torch', ('torch',), ('numpy',)),
        Part('numba', ('numba',), ('numpy',)),
        Part('cv2', ('opencv-python-headless', 'opencv-python', 'opencv-contrib-python'), ('numpy',)),
        Part('mmengine', ('mmengine', 'onedl-mmengine', 'mmengine-lite'), ('torch', 'cv2')),
        Part('torchvision', ('torchvision',), ('torch',), 'the hosts'),
        Part('mmcv', ('mmcv', 'onedl-mmcv', 'mmcv-lite', 'mmcv-full'), ('mmengine',), 'the hosts'),
        Part('mmseg', ('mmsegmentation', 'onedl-mmsegmentation'), _HOST_NEEDS, 'segmentation'),
        Part('mmpretrain', ('mmpretrain', 'onedl-mmpretrain'), _HOST_NEEDS, 'classification'),
        Part('mmdet', ('mmdet', 'onedl-mmdetection'), _HOST_NEEDS, 'detection'),
        Part('pkg_resources', ('setuptools',), (), 'bases like mmseg::x.py on stock mmengine'),
        Part('scipy', ('scipy',), ('numpy',), 'medical data'),
        Part('nibabel', ('nibabel',), ('numpy',), 'NIfTI'),
        Part('pydicom', ('pydicom',), ('numpy',), 'DICOM'),
        Part('tifffile', ('tifffile',), ('numpy',), 'TIFF'),
        Part('imagecodecs', ('imagecodecs',), ('numpy',), 'compressed TIFF and 16-bit colour PNG'),
        Part('onnx', ('onnx',), ('numpy',), 'export'),
        Part('onnxruntime', ('onnxruntime', 'onnxruntime-gpu'), ('numpy',), 'export'),
        Part('triton', ('triton', 'pytorch-triton'), ('torch',), 'fast GPU kernels'),
        Part('mamba_ssm', ('mamba-ssm',), ('torch',), "scan_backend='mamba_ssm'"),
    )
}
HOSTS = ('mmseg', 'mmpretrain', 'mmdet')
