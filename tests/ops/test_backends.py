"""A back end's library that is absent or broken costs only that back end."""

import importlib
import sys

import pytest
import torch

from mm_ssm.ops import BackendUnavailableError, backends, selective_scan

PACKAGE = 'mm_ssm.ops.selective_scan'


@pytest.fixture
def inputs():
    torch.manual_seed(0)
    return torch.randn(1, 5, 3), torch.rand(1, 5, 3), -torch.rand(3, 2), torch.randn(1, 5, 2), torch.randn(1, 5, 2)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put a module with this source in front of the installed one, as a bad installation would."""

    def install(library, source, backend):
        (tmp_path / f'{library}.py').write_text(source)
        for name in list(sys.modules):
            if name == library or name.startswith((f'{PACKAGE}.{backend}_', 'mm_ssm.ops.cpu.')):
                monkeypatch.delitem(sys.modules, name)
        importlib.invalidate_caches()

    monkeypatch.syspath_prepend(tmp_path)
    backends._load.cache_clear()
    yield install
    backends._load.cache_clear()


@pytest.mark.parametrize('error', ['ModuleNotFoundError', 'ImportError', 'OSError', 'AttributeError'])
def test_a_broken_mamba_ssm_says_what_broke_and_how_to_get_it(install, error):
    install('selective_scan_cuda', f'raise {error}("undefined symbol")', 'mamba_ssm')
    with pytest.raises(BackendUnavailableError, match=f'{error}: undefined symbol.*pip install .*mamba-ssm'):
        backends.select_backend(PACKAGE, 'mamba_ssm', torch.device('cuda'), {})


def test_mamba_ssm_refuses_cpu_tensors(inputs):
    with pytest.raises(BackendUnavailableError, match='tensors are on cpu.*CUDA'):
        selective_scan(*inputs, backend='mamba_ssm')


def test_auto_survives_a_broken_numba_and_says_that_it_is_slow(install, inputs):
    install('numba', 'raise ImportError("Numba needs NumPy 2.3 or less")', 'numba')
    with pytest.warns(UserWarning, match='slower.*NumPy 2.3 or less'):
        y = selective_scan(*inputs)
    torch.testing.assert_close(y, selective_scan(*inputs, backend='reference'))
    with pytest.raises(BackendUnavailableError, match='pip install numba'):
        selective_scan(*inputs, backend='numba')


def test_an_old_triton_is_refused_before_it_can_fail_to_compile(install):
    install('triton', "__version__ = '2.1.0'", 'triton')
    with pytest.raises(BackendUnavailableError, match='Triton is 2.1.0'):
        backends.select_backend(PACKAGE, 'triton', torch.device('cuda'), {})


def test_a_device_with_no_kernels_gets_the_portable_path():
    assert backends.select_backend(PACKAGE, 'auto', torch.device('mps'), {}).__name__ == f'{PACKAGE}.torch_backend'
