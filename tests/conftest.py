import os
from pathlib import Path

import pytest
import torch

# Triton reads this when a kernel is defined, so it comes before any test imports one.
if not torch.cuda.is_available():
    os.environ['TRITON_INTERPRET'] = '1'


@pytest.fixture(scope='session')
def data_root():
    """The folder of real datasets. CI has it, so a skip there would hide a failure."""
    root = Path(os.environ.get('MM_SSM_DATA', Path(__file__).resolve().parents[2] / 'shared' / 'data'))
    if not root.is_dir():
        stop = pytest.fail if os.environ.get('CI') == 'true' else pytest.skip
        stop(f'no real data at {root}; set MM_SSM_DATA')
    return root.resolve()
