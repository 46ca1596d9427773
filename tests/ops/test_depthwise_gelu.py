import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from mm_ssm.ops.depthwise_gelu import depthwise_gelu, torch_backend
from tests.ops.op_contract import assert_close, quick_property


def run(op, inputs):
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]
    out = op(*leaves)
    dout = torch.randn(out.shape, generator=torch.Generator().manual_seed(1))
    return dict(
        zip(('out', 'dx', 'dweight', 'dbias'), (out, *torch.autograd.grad(out, leaves, dout.to(out))), strict=True)
    )


def check(batch, height, width, channels):
    torch.manual_seed(0)
    x = torch.randn(batch, channels, height, width).permute(0, 2, 3, 1)
    inputs = x, torch.randn(channels, 1, 3, 3).to(memory_format=torch.channels_last), torch.randn(channels)
    actual = run(depthwise_gelu, inputs)
    assert 'DepthwiseGELU' in actual['out'].grad_fn.name()
    tolerance = 1e-5 if x.numel() > 1 else 1e-4  # a lone value may lie in GELU's tail, where the error is absolute
    assert_close(actual, run(torch_backend.depthwise_gelu, [tensor.double() for tensor in inputs]), tolerance)


@quick_property
@given(batch=st.integers(1, 3), height=st.integers(1, 9), width=st.integers(1, 9), channels=st.integers(1, 40))
@example(batch=2, height=56, width=56, channels=64)
def test_the_kernel_equals_the_two_steps(batch, height, width, channels):
    check(batch, height, width, channels)


@pytest.mark.parametrize('count', [2, 7, 64])
def test_any_number_of_threads_and_no_uninitialised_memory(count, monkeypatch, deterministic):
    monkeypatch.setattr(torch, 'get_num_threads', lambda: count)
    monkeypatch.setattr('mm_ssm.ops.cpu.threads._MIN_PART_SECONDS', 1e-9)
    check(3, 5, 7, 24)


def test_gelu_is_the_exact_one_over_the_whole_range():
    z = torch.cat([torch.linspace(-12, 12, 4001), torch.tensor([-1e30, 1e30, torch.nan])])
    centre = torch.zeros(len(z), 1, 3, 3)
    centre[..., 1, 1] = 1
    out = depthwise_gelu(z.view(1, 1, 1, -1), centre, torch.zeros(len(z))).flatten()
    torch.testing.assert_close(out, torch.nn.functional.gelu(z.double()).float(), atol=5e-7, rtol=5e-7, equal_nan=True)
