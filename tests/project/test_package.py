"""The wheel and `pip install git+file://...`, each in an environment of its own and used from outside the checkout."""

import shutil
import subprocess
import sys
from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from mm_ssm.medical.phantoms import write_phantoms
from tests.environments import PACKAGES, Environment

ROOT = Path(__file__).parents[2]
# With no index, pip fails if it wants to add or change any other package.
OFFLINE = '--isolated', '--no-index', '--no-build-isolation', '--no-cache-dir'


@pytest.fixture(scope='module')
def repository(tmp_path_factory):
    """A commit of the files that the project's .gitignore lets in."""
    folder = tmp_path_factory.mktemp('repository')
    for name in 'mm_ssm', 'configs':
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns('__pycache__'))
    for name in 'setup.py', 'pyproject.toml', 'LICENSE', '.gitignore':
        shutil.copy(ROOT / name, folder)
    author = '-c', 'user.name=test', '-c', 'user.email=test@example.invalid', '-c', 'commit.gpgsign=false'
    for command in ['init'], ['add', '.'], [*author, 'commit', '-m', 'All']:
        subprocess.run(['git', *command], cwd=folder, check=True, capture_output=True)
    return folder


@pytest.fixture(scope='module')
def wheel(repository, tmp_path_factory):
    made = Environment(tmp_path_factory.mktemp('wheel'))
    made.run('python', '-m', 'pip', 'wheel', *OFFLINE, '--no-deps', repository)
    made.run('python', '-m', 'pip', 'install', *OFFLINE, f'{next(made.folder.glob("*.whl"))}[medical,export]')
    return made


@pytest.fixture(scope='module')
def git(repository, tmp_path_factory):
    made = Environment(tmp_path_factory.mktemp('git'))
    made.run('python', '-m', 'pip', 'install', *OFFLINE, f'git+file://{repository}')
    return made


def files(folder):
    return {
        path.relative_to(folder) for path in folder.rglob('*') if path.is_file() and '__pycache__' not in path.parts
    }


@pytest.mark.parametrize('way', ['wheel', 'git'])
def test_every_file_ships_and_nothing_else_is_installed(way, repository, request):
    made = request.getfixturevalue(way)
    configs = {'configs' / path for path in files(repository / 'configs')}
    assert files(made.site / 'mm_ssm') == files(repository / 'mm_ssm') | configs
    assert [found.name.replace('-', '_') for found in distributions(path=[str(made.site)])] == ['mm_ssm']


# Each installation compiles the CPU kernels anew, and the two have the same files.
@pytest.mark.parametrize('way', ['wheel', pytest.param('git', marks=pytest.mark.slow)])
def test_it_fits_and_predicts(way, request):
    made = request.getfixturevalue(way)
    write_phantoms(made.folder / 'data', 12)
    made.run('mm-ssm', 'fit', 'data', '--out', 'run', '--steps', 2, '--size', 32)
    made.run('mm-ssm', 'predict', 'run', 'data', '--out', 'masks')
    assert len(list((made.folder / 'masks').rglob('*.png'))) == 12 and (made.folder / 'run/report.html').is_file()


def test_a_users_config_inherits_under_the_hosts_own_script(wheel):
    write_phantoms(wheel.folder / 'mine', 12)
    (wheel.folder / 'mine.py').write_text("""
_base_ = [__import__('mm_ssm').config('geosemba/geosemba-tiny_cpu_busi-96x96.py')]
train_dataloader = dict(batch_size=4, dataset=dict(data_root='mine'))
val_dataloader = test_dataloader = dict(dataset=dict(data_root='mine'))
train_cfg = dict(max_epochs=1)
param_scheduler = None
""")
    script = PACKAGES / 'mmseg/.mim/tools/train.py'
    wheel.run('python', script, 'mine.py', '--work-dir', 'inherited')
    assert (wheel.folder / 'inherited/epoch_1.pth').is_file()


def test_every_shipped_config_opens_and_mmpretrain_finds_our_models(wheel):
    code = """
import pathlib, mm_ssm.classification, mmengine, mmpretrain
root = pathlib.Path(mm_ssm.config('hamsa/metafile.yml')).parents[1]
assert all(mmengine.Config.fromfile(path, import_custom_modules=False).model for path in root.glob('[!_]*/*.py'))
print(root, type(mmpretrain.get_model('plain-hamsa-ti_8xb128_in1k').backbone).__name__)
"""
    assert wheel.run('python', '-c', code).endswith(f'{wheel.site}/mm_ssm/configs PlainHAMSA\n')


@pytest.mark.parametrize(
    ('python', 'need_numpy_2'),
    [('3.10', []), ('3.11', ['nibabel', 'imagecodecs']), ('3.12', ['nibabel', 'imagecodecs', 'tifffile', 'scipy'])],
)
def test_installing_cannot_replace_numpy_torch_mmcv_or_a_fork(wheel, python, need_numpy_2):
    (installed,) = distributions(path=[str(wheel.site)])
    requirements = list(map(Requirement, installed.requires))
    assert not {one.name for one in requirements} & {'torch', 'torchvision', 'mmcv', 'mmcv-lite', 'opencv-python'}
    plain = {one.name for one in requirements if not one.marker or one.marker.evaluate(dict(python_version=python))}
    # Before adding a name, see that its newest release for this Python takes numpy 1.26.
    safe = 'jinja2 matplotlib numba numpy packaging pillow pydicom python-gdcm rich nibabel imagecodecs tifffile scipy'
    assert plain == set(safe.split()) - set(need_numpy_2)


def test_pictures_need_none_of_the_optional_readers(tmp_path):
    made = Environment(tmp_path, ['nibabel*', 'imagecodecs*', 'tifffile*', 'pydicom*', 'torch*'])
    (made.site / 'mm_ssm').symlink_to(ROOT / 'mm_ssm')
    write_phantoms(tmp_path / 'data', 12)
    made.run('python', '-m', 'mm_ssm.cli', 'check', 'data')
    (tmp_path / 'scan.nii.gz').write_bytes(b'never opened')
    assert 'mm-ssm doctor' in made.run('python', '-m', 'mm_ssm.cli', 'score', 'scan.nii.gz', 'scan.nii.gz', code=2)


def test_the_parser_and_the_medical_package_do_not_load_torch():
    code = 'import sys, mm_ssm.cli, mm_ssm.medical; sys.exit("torch" in sys.modules)'
    subprocess.run([sys.executable, '-c', code], cwd=ROOT, check=True)
