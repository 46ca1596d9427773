import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from mm_ssm.ops.norm_relu.dispatch import norm_relu, norm_relu_reference
from tests.ops.op_contract import assert_close, quick_property
from tests.ops.test_depthwise_gelu import run


def check(x, groups):
    def both(op):
        return lambda x, weight, bias: op(x, groups, weight, bias, 1e-5)

    inputs = x.permute(0, 2, 3, 1), torch.randn(x.shape[1]), torch.randn(x.shape[1])
    actual = run(both(norm_relu), inputs)
    assert ('NormReLU' in actual['out'].grad_fn.name()) == (x.shape[1] % 8 == 0)
    assert_close(actual, run(both(norm_relu_reference), [tensor.double() for tensor in inputs]), 2e-5)


@quick_property
@given(
    st.integers(1, 3), st.sampled_from([12, 16, 24]), st.integers(1, 20), st.integers(1, 20), st.sampled_from([1, 4])
)
@example(2, 24, 1, 1, 4)
def test_the_kernel_equals_the_two_steps(batch, channels, height, width, groups):
    torch.manual_seed(0)
    check(torch.randn(batch, channels, height, width) + 1, groups)


@pytest.mark.parametrize('count', [2, 7])
def test_any_number_of_threads_and_no_uninitialised_memory(count, monkeypatch, deterministic):
    monkeypatch.setattr(torch, 'get_num_threads', lambda: count)
    monkeypatch.setattr('mm_ssm.ops.cpu.threads._MIN_PART_SECONDS', 1e-9)
    torch.manual_seed(0)
    check(torch.randn(5, 16, 13, 11), 4)


def test_a_large_flat_image_keeps_its_precision():
    torch.manual_seed(0)
    x = torch.randn(1, 8, 1, 1).add(20).repeat(1, 1, 400, 400)
    x[..., :9, :9] += torch.randn(8, 9, 9)
    check(x, 2)


def test_nan_stays_in_its_image():
    x = torch.randn(2, 5, 5, 8)
    x[1, 0, 0, 0] = torch.nan
    assert norm_relu(x, 1, torch.ones(8), torch.zeros(8), 1e-5).isnan().flatten(1).all(1).tolist() == [False, True]
