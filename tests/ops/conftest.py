"""Runs each test that takes `backend` once for every back end and device of its op."""

import importlib.util

import pytest
import torch

pytest.register_assert_rewrite('tests.ops.op_contract')

from tests.ops.op_contract import Backend  # noqa: E402


def _as_param(backend):
    marks = []
    if backend.device == 'cuda' and not torch.cuda.is_available():
        marks.append(pytest.mark.skip(reason='no CUDA device'))
    elif backend.name in ('triton', 'mamba_ssm') and importlib.util.find_spec(backend.name) is None:
        marks.append(pytest.mark.skip(reason=f'{backend.name} is not installed'))
    return pytest.param(backend, id=f'{backend.name}-{backend.device}', marks=marks)


def pytest_generate_tests(metafunc):
    if 'backend' in metafunc.fixturenames and hasattr(metafunc.cls, 'backends'):
        backends = [
            Backend('numba', 'cpu'),
            Backend('torch', 'cpu'),
            Backend('torch', 'cuda'),
            Backend('triton', 'cuda' if torch.cuda.is_available() else 'cpu'),
            Backend('mamba_ssm', 'cuda'),
        ]
        params = [_as_param(backend) for backend in backends if backend.name in metafunc.cls.backends]
        metafunc.parametrize('backend', params)


@pytest.fixture
def deterministic():
    """Deterministic algorithms, under which torch also fills every `empty` tensor with NaN."""
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(True)
    yield
    torch.use_deterministic_algorithms(before)
