"""The README's commands and the memory limit, on real ultrasound."""

import os
import re
import subprocess
import sys

import pytest

import mm_ssm
from tests.scripts import TOOLS

pytestmark = pytest.mark.slow


def command(tool, config, *arguments):
    return [sys.executable, TOOLS / f'{tool}.py', mm_ssm.config(f'geosemba/{config}.py'), *arguments]


def test_tiny_reaches_72_dice_from_scratch(tmp_path, data_root):
    config, flags = (
        'geosemba-tiny_cpu_busi-96x96',
        ['--work-dir', tmp_path, '--cfg-options', f'data_root={data_root}/busi'],
    )
    subprocess.run(command('train', config, *flags), check=True)
    printed = subprocess.run(
        command('test', config, tmp_path, *flags), check=True, capture_output=True, text=True
    ).stdout
    assert float(re.findall(r'lesion_Dice: (\S+)', printed)[-1]) >= 72


def test_base_trains_on_one_512_px_image_in_under_6_gb(tmp_path, data_root):
    options = [f'data_root={data_root}/busi', 'train_cfg.max_epochs=1', 'train_dataloader.dataset.indices=2']
    options += ['train_dataloader.batch_size=1']
    flags = ['--work-dir', tmp_path, '--no-validate', '--cfg-options', *options]
    process = subprocess.Popen(command('train', 'geosemba-base_1xb8-120e_busi-512x512', *flags))
    _, status, usage = os.wait4(process.pid, 0)
    print(f'peak resident memory: {usage.ru_maxrss * 1024 / 1e9:.1f} GB')
    assert status == 0 and usage.ru_maxrss * 1024 < 6e9
