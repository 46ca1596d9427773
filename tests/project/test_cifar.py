"""HAMSA learns real images from scratch."""

import json
import subprocess
import sys

import pytest

import mm_ssm
from tests.scripts import TOOLS


@pytest.mark.slow
def test_a_small_hamsa_reaches_65_percent(tmp_path, data_root):
    config, scores = mm_ssm.config('hamsa/hamsa-micro_cpu_cifar10.py'), tmp_path / 'scores.json'
    flags = ['--work-dir', tmp_path, '--cfg-options', f'data_root={data_root}/cifar10']
    subprocess.run([sys.executable, TOOLS / 'train.py', config, *flags], check=True)
    subprocess.run(
        [sys.executable, TOOLS / 'test.py', config, tmp_path, '--out', scores, '--out-item', 'metrics', *flags],
        check=True,
    )
    print(scores.read_text())
    assert json.loads(scores.read_text())['accuracy/top1'] >= 65
