"""The benchmarks run and check what they time. No test looks at how long anything takes."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks import hamsa
from benchmarks.measure import peak_bytes, sample_seconds
from benchmarks.recording import write_rows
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


def test_a_slow_peer_is_called_less_often_and_ours_never_is(monkeypatch):
    monkeypatch.setattr('benchmarks.measure._cpu_seconds', lambda step: step())
    steps = {'ours': lambda: 9, 'slow': lambda: 3, 'middling': lambda: 1.5, 'quick': lambda: 0.1}
    assert [len(times) for times in sample_seconds(steps, 'cpu', 0, patience=2).values()] == [3, 1, 2, 3]


def test_refreshing_a_part_keeps_the_other_rows_in_their_places(tmp_path):
    path = tmp_path / 'rows.csv'
    write_rows(path, [{'work': name, 'ms': 1} for name in 'abc'], 'cpu')
    write_rows(path, [{'work': name, 'ms': 2, 'calls': 3} for name in 'db'], 'cpu', refresh=('work',))
    rows = csv.DictReader(path.read_text().splitlines())
    assert [row['work'] + row['ms'] + row['calls'] for row in rows] == ['a1', 'b23', 'c1', 'd23']


@pytest.mark.parametrize('build', [hamsa.hamsa_sizes_inference, hamsa.hamsa_sizes_training])
def test_the_plain_hamsa_agrees_and_runs_no_kernel_of_ours(build, monkeypatch):
    steps = build('cpu', torch.float32, 'plain ti', 1, (32, 32)).steps
    expected = steps['ours']()
    monkeypatch.setattr('mm_ssm.ops.cpu.threads._on_threads', lambda *_: pytest.fail('a kernel ran'))
    check({'ours': lambda: expected, 'plain': steps['plain']}, 1e-4)


def test_peak_memory_counts_what_is_held_at_once_in_torch_and_numpy():
    def step():
        for _ in range(3):
            torch.ones(10**6).numpy().copy()

    assert peak_bytes(step, 'cpu') == pytest.approx(8e6, rel=0.01)
