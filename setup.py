import re
from pathlib import Path

from setuptools import find_namespace_packages, find_packages, setup

HERE = Path(__file__).parent
CONFIG_PACKAGES = [
    'mm_ssm.configs',
    *(f'mm_ssm.configs.{name}' for name in find_namespace_packages('configs', exclude=['*__pycache__'])),
]
# From this Python on, the newest release needs numpy 2, and pip would upgrade numpy under a torch that cannot take it.
# So up to 3.12, the last Python with a numpy 1, these come only with an extra.
NEEDS_NUMPY_2 = {'nibabel>=4': '3.11', 'imagecodecs': '3.11', 'tifffile': '3.12', 'scipy': '3.12'}

setup(
    name='mm_ssm',
    version=re.findall(r"__version__ = '(.+)'", (HERE / 'mm_ssm/__init__.py').read_text(encoding='utf-8'))[0],
    description='State-space models for OpenMMLab: GeoSemba for medical image segmentation, and the HAMSA backbones',
    license='Apache-2.0',
    python_requires='>=3.10',
    packages=[*find_packages(include=['mm_ssm', 'mm_ssm.*']), *CONFIG_PACKAGES],
    package_dir={'mm_ssm.configs': 'configs'},
    package_data={'': ['*.yml', '*.html'], 'mm_ssm': ['zoo/*']},
    # torch and mmcv are built for each other and for a CUDA version, and the onedl-* forks share the hosts' import
    # names. Requiring any of them could overwrite a working environment, so the hosts are extras and those two absent.
    install_requires=[
        'jinja2',
        'matplotlib',
        'numba>=0.59',
        'numpy',
        'packaging',
        'pillow>=9.5',
        'pydicom',
        'python-gdcm',
        'rich',
        *(f'{name}; python_version < "{first}" or python_version > "3.12"' for name, first in NEEDS_NUMPY_2.items()),
    ],
    extras_require={
        'medical': [*NEEDS_NUMPY_2],
        'export': ['onnx>=1.16', 'onnxruntime>=1.17'],
        # mmseg imports ftfy and regex without declaring them.
        'seg': ['mmengine>=0.10', 'mmsegmentation>=1.2', 'ftfy', 'regex', *NEEDS_NUMPY_2],
        'cls': ['mmengine>=0.10', 'mmpretrain>=1.2'],
        'det': ['mmengine>=0.10', 'mmdet>=3.3'],
        'distil': ['mmengine>=0.10', 'timm>=1.0.15'],
        'mamba': ['mamba-ssm>=2.2,<2.3.2'],  # 2.3.2 pulls in tilelang
    },
    entry_points={'console_scripts': ['mm-ssm = mm_ssm.cli:main']},
)
