import re
from pathlib import Path

from setuptools import find_namespace_packages, find_packages, setup

HERE = Path(__file__).parent
CONFIG_PACKAGES = [
    'mm_ssm.configs',
    *(f'mm_ssm.configs.{name}' for name in find_namespace_packages('configs', exclude=['*__pycache__'])),
]

setup(
    name='mm_ssm',
    version=re.findall(r"__version__ = '(.+)'", (HERE / 'mm_ssm/__init__.py').read_text(encoding='utf-8'))[0],
    description='State-space models for OpenMMLab: GeoSemba for medical image segmentation',
    license='Apache-2.0',
    python_requires='>=3.10',
    packages=[*find_packages(include=['mm_ssm', 'mm_ssm.*']), *CONFIG_PACKAGES],
    package_dir={'mm_ssm.configs': 'configs'},
    package_data={name: ['*.yml'] for name in CONFIG_PACKAGES},
    # torch and mmcv are built for each other and for a CUDA version, and the onedl-* forks share the hosts' import
    # names. Requiring any of them could overwrite a working environment, so the hosts are extras and those two absent.
    install_requires=['numba>=0.59', 'numpy', 'pillow>=9.5'],
    extras_require={
        'seg': ['mmengine>=0.10', 'mmsegmentation>=1.2', 'ftfy', 'regex'],  # mmseg imports the last two undeclared
        'cls': ['mmengine>=0.10', 'mmpretrain>=1.2'],
        'det': ['mmengine>=0.10', 'mmdet>=3.3'],
        'mamba': ['mamba-ssm>=2.2,<2.3.2'],  # 2.3.2 pulls in tilelang
    },
    entry_points={'console_scripts': ['mm-ssm = mm_ssm.cli:main']},
)
