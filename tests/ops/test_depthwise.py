import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mm_ssm.ops.depthwise.dispatch import depthwise, depthwise_reference
from tests.ops.op_contract import assert_close, quick_property
from tests.ops.test_depthwise_gelu import run


def check(batch, height, width, channels, size):
    torch.manual_seed(0)
    x = torch.randn(batch, channels, height, width).permute(0, 2, 3, 1)
    inputs = x, torch.randn(channels, 1, size, size), torch.randn(channels)
    actual = run(depthwise, inputs)
    assert ('Depthwise' in actual['out'].grad_fn.name()) == (channels % 8 == 0)
    assert_close(actual, run(depthwise_reference, [tensor.double() for tensor in inputs]), 1e-5)


@quick_property
@given(st.integers(1, 3), st.integers(1, 11), st.integers(1, 11), st.sampled_from([8, 12, 24]), st.sampled_from([3, 7]))
def test_the_gradients_equal_those_of_torch(batch, height, width, channels, size):
    check(batch, height, width, channels, size)


@pytest.mark.parametrize('count', [2, 7, 64])
def test_any_number_of_threads_and_no_uninitialised_memory(count, monkeypatch, deterministic):
    monkeypatch.setattr(torch, 'get_num_threads', lambda: count)
    monkeypatch.setattr('mm_ssm.ops.cpu.threads._MIN_PART_SECONDS', 1e-9)
    check(3, 5, 9, 24, 7)
