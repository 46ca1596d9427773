import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

DEMO = Path(__file__).parents[2] / 'tools/demo.py'


def demo(work_dir, *flags):
    done = subprocess.run([sys.executable, DEMO, '--work-dir', work_dir, *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, float(re.findall(r'Dice (\S+) on the \d+ test cases', done.stdout)[0])


def test_demo_says_that_it_uses_phantoms_and_draws_the_truth(tmp_path):
    printed, _ = demo(tmp_path, '--samples', '1')
    assert 'generated lesion phantoms' in printed
    picture = np.asarray(Image.open(tmp_path / 'predictions.png').convert('RGB'))
    assert (picture == (0, 255, 0)).all(axis=2).sum() > 100


@pytest.mark.slow
def test_demo_learns_real_dermoscopy(tmp_path, data_root):
    printed, dice = demo(tmp_path, '--data', data_root / 'isic2016')
    assert 'phantoms' not in printed and dice > 80
