"""What a new process waits for: imports, and a model's first calls with an empty and with a filled Numba cache.

python -m benchmarks.startup
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .recording import write_rows

IMPORTS = ('mm_ssm', 'mm_ssm.backbones', 'mm_ssm.segmentation', 'mm_ssm.classification')
MODELS = {'GeoSemba-tiny': "GeoSemba('tiny')", 'HAMSA-S': "HAMSA('s')"}

_IMPORT = """
import time
start = time.perf_counter()
import {}
print(time.perf_counter() - start)
"""
_CALLS = """
import time, torch
from mm_ssm.backbones import HAMSA, GeoSemba
model, images, seconds = {}, torch.randn(1, 3, 224, 224), []
for training in False, False, True, True:
    start = time.perf_counter()
    with torch.set_grad_enabled(training):
        out = model.train(training)(images)[-1]
    if training:
        out.square().sum().backward()
    seconds.append(time.perf_counter() - start)
print(seconds)
"""


def _run(code: str, **environment: str):
    """What a new Python prints last."""
    output = subprocess.check_output([sys.executable, '-c', code], env=os.environ | environment, text=True)
    return json.loads(output.splitlines()[-1])


def _row(work: str, *seconds: float | None) -> dict[str, object]:
    columns = zip(('cold_s', 'warm_s', 'again_s'), seconds, strict=True)
    return {'work': work} | {name: '' if value is None else f'{value:.3g}' for name, value in columns}


def measure(repeats: int) -> Iterator[dict[str, object]]:
    for module in IMPORTS:  # none of them loads Numba
        seconds = statistics.median(_run(_IMPORT.format(module)) for _ in range(repeats))
        yield _row(f'import {module}', None, seconds, None)
    for name, model in MODELS.items():
        with tempfile.TemporaryDirectory() as cache:
            cold, warm = (_run(_CALLS.format(model), NUMBA_CACHE_DIR=cache) for _ in range(2))
        yield _row(f'{name}, first inference', cold[0], warm[0], warm[1])
        yield _row(f'{name}, then first gradients', cold[2], warm[2], warm[3])


if __name__ == '__main__':
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument('--repeats', type=int, default=3, help='of each import')
    parser.add_argument('--out', type=Path, default=Path('work_dirs/startup.csv'))
    arguments = parser.parse_args()
    write_rows(arguments.out, measure(arguments.repeats), 'cpu')
