"""The benchmarks run and check what they time. No test looks at how long anything takes."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks.measure import peak_bytes
from benchmarks.run import check
from mm_ssm.medical.phantoms import write_phantoms

ROOT = Path(__file__).parents[2]


def test_the_gpu_script_rehearses_on_a_cpu(tmp_path):
    pytest.importorskip('triton', '3.6')
    write_phantoms(tmp_path / 'data', 20, size=40)
    environment = {**os.environ, 'PYTHON': sys.executable, 'REHEARSE': '1', 'DATA': str(tmp_path / 'data')}
    result = subprocess.run(['bash', ROOT / 'benchmarks/gpu.sh', tmp_path], env=environment, capture_output=True)
    assert result.returncode == 0, (result.stdout + result.stderr).decode()
    rows = [row for part in ('ops', 'models') for row in csv.DictReader((tmp_path / f'{part}.csv').open())]
    assert {row['work'] for row in rows} == {'scan', 'affinity', 'spectral', 'inference', 'training'}
    for row in rows:
        assert float(row['speedup']) == pytest.approx(float(row['peer_ms']) / float(row['ours_ms']), abs=0.01, rel=0.01)
        assert row['device'] and torch.__version__ in row['versions']
    assert 0 <= json.loads((tmp_path / 'train.log').read_text().splitlines()[-1])['test_dice'] <= 100


@pytest.mark.parametrize('wrong', [1.1, torch.nan])
def test_a_peer_that_disagrees_is_not_timed(wrong):
    with pytest.raises(AssertionError, match='result 1 differs from that of peer'):
        check({'ours': lambda: torch.ones(2, 3), 'peer': lambda: torch.tensor([[1.0], [wrong]])}, 1e-2)


def test_peak_memory_counts_what_is_held_at_once_in_torch_and_numpy():
    def step():
        for _ in range(3):
            torch.ones(10**6).numpy().copy()

    assert peak_bytes(step, 'cpu') == pytest.approx(8e6, rel=0.01)
