"""`mm-ssm doctor` in environments that are really broken."""

import importlib
import re
from pathlib import Path

import pytest

import mm_ssm
from mm_ssm.cli import main
from mm_ssm.doctor import PARTS, Findings, backends, problems
from mm_ssm.doctor.probe import Result
from tests.environments import PACKAGES, Environment, link_all

FORKS = 'onedl-mmcv' in PARTS['mmcv'].installed()
MMCV = 'onedl-mmcv==2.3.6' if FORKS else 'mmcv==2.1.0'


def environment(folder, *without):
    made = Environment(folder, without)
    (made.site / 'mm_ssm').symlink_to(Path(mm_ssm.__file__).parent)
    return made


def diagnose(made):
    """Each problem's cause, with its command."""
    report = made.run('python', '-m', 'mm_ssm.cli', 'doctor', '--quick', code=1)
    assert 'Traceback' not in report
    return dict(re.findall(r'Problem \d+: (.+)\n +(.+)', report))


def test_this_environment_is_sound_and_every_back_end_is_tried(capsys, monkeypatch):
    monkeypatch.delenv('TRITON_INTERPRET', raising=False)
    assert main(['doctor']) == 0, capsys.readouterr().out
    report = capsys.readouterr().out
    assert re.search(r'^torch +ok +torch 2\.', report, re.M) and re.search(r'^cpu +\w+, \d+ threads', report, re.M)
    for op in 'selective_scan', 'affinity_aggregate', 'spectral_mix':
        for backend in set(importlib.import_module(f'mm_ssm.ops.{op}.dispatch').BACKENDS) - {'reference'}:
            state = 'absent' if backend in ('triton', 'mamba_ssm') else r'ok +error \de-0[5-9]'
            assert re.search(rf'^{op} {backend} cpu +{state}', report, re.M), report


@pytest.mark.parametrize(('half', 'factor'), [('forward', 1.01), ('backward', 1.01), ('backward', float('nan'))])
def test_a_back_end_that_is_a_little_wrong_is_found(monkeypatch, half, factor):
    from mm_ssm.ops.selective_scan import torch_backend

    right = getattr(torch_backend, half)
    monkeypatch.setattr(torch_backend, half, lambda *given: (factor * right(*given)[0], *right(*given)[1:]))
    assert backends.check('selective_scan', 'torch', 'cpu')[0] == 'broken'


def test_it_runs_with_nothing_of_openmmlab_and_no_torch(tmp_path):
    made = environment(tmp_path, 'torch*', 'mm*', 'onedl*')
    found = diagnose(made)
    assert found['torch is not installed'].startswith(f'{made.bin}/python -m pip install torch==')
    assert 'install mmengine numpy==' in found['mmengine is not installed']
    assert 'mmsegmentation ftfy regex' in found['none of mmseg, mmpretrain and mmdet is installed']


def test_mmcv_without_ops_and_a_mamba_that_crashes_python(tmp_path):
    made = environment(tmp_path, 'mmcv', 'mamba_ssm*')
    link_all(PACKAGES / 'mmcv', made.links / 'mmcv', ['_ext*'])
    (made.site / 'mamba_ssm.py').write_text('import os; print("a line that is no answer"); os.abort()')
    (ops, rebuild), (crash, mend) = diagnose(made).items()
    assert 'no compiled ops' in ops and '--no-build-isolation' in rebuild and rebuild.endswith(f' {MMCV}')
    assert crash.startswith('mamba_ssm: it crashed Python') and 'mamba-ssm' in mend


def test_a_host_that_lacks_an_undeclared_package(tmp_path):
    made = environment(tmp_path, 'ftfy*', 'mmdet', 'mmpretrain')
    link_all(PACKAGES / 'nibabel', made.site / 'nibabel', ['nifti1.py'])
    found = diagnose(made)
    assert 'install --force-reinstall --no-deps nibabel==' in found.pop(next(c for c in found if 'nibabel' in c))
    assert FORKS or ' install ftfy numpy==' in found["mmseg: ModuleNotFoundError: No module named 'ftfy'"]


def commands(results=None, gpu=False, need_numpy_2=(), **installed):
    """For faults that take another torch, mmcv or a GPU: the versions and messages that they give."""
    versions = dict(numpy='1.26.4', torch='2.1.2+cu121', mmcv='2.1.0', mmsegmentation='1.2.2', mmdet='3.3.0')
    versions |= {name.replace('_', '-'): version for name, version in installed.items()}
    by_part = {
        name: {one: versions[one] for one in part.distributions if versions.get(one)} for name, part in PARTS.items()
    }
    states = dict.fromkeys(PARTS, Result('ok')) | dict(devices=Result('ok', value={'cuda:0': ''} if gpu else {}))
    states |= {step: Result('broken', *text) for step, text in (results or {}).items()}
    return [problem.command for problem in problems(Findings(states, by_part, need_numpy_2))]


def test_the_command_fits_the_fault():
    assert commands() == []
    refusal = ['AssertionError: MMCV==2.2.0 is used but incompatible.']
    (command,) = commands(dict(mmseg=refusal, mmdet=refusal), mmcv='2.2.0')
    assert command.endswith('--no-cache-dir --force-reinstall --no-deps mmcv==2.1.0') and 'FORCE_CUDA' not in command
    assert commands(mmcv=None, mmsegmentation=None, mmdet=None, onedl_mmcv='2.3.6', onedl_mmdetection='3.5.1') == []

    (command,) = commands(dict(torch=['Numpy is not available']), numpy='2.2.6', need_numpy_2=('opencv-python',))
    assert command.endswith("install 'numpy<2' opencv-python")
    (command,) = commands(dict(torch=['cannot import numpy']))
    assert command.endswith('--no-deps torch==2.1.2')

    no_ops = dict(mmcv=["No module named 'mmcv._ext'", 'mmcv._ext'])
    assert 'uninstall -y mmcv-lite && ' in commands(no_ops, mmcv=None, mmcv_lite='2.1.0')[0]
    assert 'torch==2.11.0' in commands(no_ops, torch='2.14.1')[0] and 'torch==' not in commands(no_ops)[0]
    assert 'FORCE_CUDA=1' in commands({'mmcv on cuda': ['implementation for device cuda:0 not found']}, gpu=True)[0]

    symbol = ['ImportError: undefined symbol']
    assert commands(dict(mamba_ssm=symbol))[0].endswith('uninstall -y mamba-ssm')
    assert commands(dict(mamba_ssm=symbol), gpu=True)[0].endswith('--no-deps mamba-ssm==2.3.1')
    assert commands(dict(torchvision=symbol))[0].endswith('torchvision==0.16.2')
    desktop = commands(dict(cv2=['ImportError: libGL.so.1: cannot open']), opencv_python='4.11.0.86')[0]
    assert 'uninstall -y opencv-python && ' in desktop and desktop.endswith('opencv-python-headless numpy==1.26.4')
