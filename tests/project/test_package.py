import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parents[2]


def python(*arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope='module')
def installed(tmp_path_factory):
    """The unpacked wheel of a copy of the checkout."""
    source, site = tmp_path_factory.mktemp('source'), tmp_path_factory.mktemp('site')
    for name in ('mm_ssm', 'configs'):
        shutil.copytree(ROOT / name, source / name)
    for name in ('setup.py', 'pyproject.toml', 'LICENSE'):
        shutil.copy(ROOT / name, source)
    python('-c', 'from setuptools.build_meta import build_wheel; build_wheel("dist")', cwd=source)
    shutil.unpack_archive(next(source.glob('dist/*.whl')), site, 'zip')
    return site


def test_configs_ship_in_the_wheel(installed):
    code = """
import mm_ssm, mmengine
path = mm_ssm.config('geosemba/geosemba-tiny_cpu_busi-96x96.py')
print(path, mmengine.Config.fromfile(path, import_custom_modules=False).model.type)
"""
    path, model = python('-c', code, cwd=installed).split()
    assert Path(path).is_relative_to(installed / 'mm_ssm/configs') and model == 'EncoderDecoder'


def test_installing_cannot_replace_torch_mmcv_or_a_fork(installed):
    (wheel,) = distributions(path=[str(installed)])
    requirements = list(map(Requirement, wheel.requires))
    assert {requirement.name for requirement in requirements if not requirement.marker} == {'numba', 'numpy', 'pillow'}
    assert not {requirement.name for requirement in requirements} & {'torch', 'torchvision', 'mmcv', 'mmcv-lite'}


def test_the_parser_and_the_medical_package_do_not_load_torch():
    assert python('-c', 'import sys, mm_ssm.cli, mm_ssm.medical; print("torch" in sys.modules)', cwd=ROOT) == 'False\n'
