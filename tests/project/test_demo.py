import json
import subprocess
import sys
from pathlib import Path

import pytest

DEMO = Path(__file__).parents[2] / 'tools/demo.py'


def demo(work_dir, *flags):
    done = subprocess.run([sys.executable, DEMO, '--work-dir', work_dir, *flags], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout, json.loads((work_dir / 'run/scores.json').read_text())['dice']


def test_demo_says_that_it_uses_phantoms_and_ends_in_a_report(tmp_path):
    printed, _ = demo(tmp_path, '--steps', '1', '--size', '32')
    assert 'generated lesion phantoms' in printed.splitlines()[-1]
    assert str(tmp_path / 'run/report.html') in printed
    assert 'generated_phantoms' in (tmp_path / 'run/report.html').read_text()


@pytest.mark.slow
def test_demo_learns_real_dermoscopy(tmp_path, data_root):
    printed, dice = demo(tmp_path, '--data', data_root / 'isic2016', '--steps', '400', '--minutes', '15')
    assert 'phantoms' not in printed and dice > 80
