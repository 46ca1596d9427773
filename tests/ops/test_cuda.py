"""What only a GPU can show."""

import pytest
import torch

from benchmarks.measure import captured
from mm_ssm.ops import affinity_aggregate, selective_scan
from tests.ops import test_affinity_aggregate, test_selective_scan
from tests.ops.op_contract import TOLERANCE, Backend, assert_close, assert_identical

triton = pytest.importorskip('triton')
pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason='no CUDA device')

SCAN, AFFINITY = test_selective_scan.TestSelectiveScan(), test_affinity_aggregate.TestAffinityAggregate()
each_op = pytest.mark.parametrize('suite', [SCAN, AFFINITY], ids=['scan', 'affinity'])
TRITON = Backend('triton', 'cuda')


@each_op
def test_auto_follows_the_device_at_each_call(suite):
    inputs = suite.inputs(*suite.medium)
    for backend in TRITON, Backend('numba', 'cpu'), TRITON:
        assert_identical(suite.run(Backend('auto', backend.device), inputs), suite.run(backend, inputs))


@each_op
@pytest.mark.parametrize('name', ['triton', 'torch'])
def test_a_cuda_graph_replays_both_passes_on_new_data(suite, name):
    inputs, fresh = (suite.cast(suite.inputs(*suite.medium, seed=seed), 'cuda') for seed in (0, 1))
    leaves = {key: value.requires_grad_() for key, value in inputs.items() if torch.is_tensor(value)}

    def step():
        out = suite.op(**inputs, backend=name)
        return dict(enumerate([out.detach(), *torch.autograd.grad(out.square().sum(), list(leaves.values()))]))

    replay = captured(step)
    for key, leaf in leaves.items():
        leaf.data.copy_(fresh[key])
    assert_close(replay(), step(), 1e-6)


@each_op
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason='one CUDA device')
def test_a_tensor_on_the_second_card_runs_there(suite):
    results = suite.check(Backend('triton', 'cuda:1'), suite.inputs(*suite.medium))
    assert {result.device.index for result in results.values()} == {1}
    assert torch.cuda.current_device() == 0


@each_op
def test_a_new_length_compiles_nothing(suite, monkeypatch):
    batch, _, *rest = suite.small
    suite.run(TRITON, suite.inputs(*suite.small))
    compiled = []
    monkeypatch.setattr(triton.knobs.runtime, 'jit_post_compile_hook', lambda **event: compiled.append(event['repr']))
    for length in 1, 16, 97, 4096, 100_003:
        suite.run(TRITON, suite.inputs(batch, length, *rest))
    assert compiled == []


@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16], ids=['bf16', 'fp16'])
@pytest.mark.parametrize('head', [8, 16, 32, 64])
def test_warpgroup_shapes(head, dtype):
    """A pass here on Hopper is what admits a shape to the back end's WARPGROUP_SHAPES."""
    inputs = AFFINITY.cast(AFFINITY.inputs(2, 1301, 12, head, 49, 1024), dtype)
    expected = AFFINITY.run(Backend('reference', 'cuda'), AFFINITY.cast(inputs, torch.float64))
    first = AFFINITY.run(TRITON, inputs)
    assert_close(first, expected, TOLERANCE[dtype])
    for _ in range(5):
        assert_identical(AFFINITY.run(TRITON, inputs), first)


def _last_image_equals_its_own_run(op, inputs):
    """Offsets that wrapped would read or write another image."""
    if torch.cuda.mem_get_info()[0] < 60e9:
        pytest.skip('needs 60 GB of free GPU memory')

    def last_image(tensors):
        tensors = [tensor.detach().requires_grad_() for tensor in tensors]
        out = op(*tensors)
        results = out, *torch.autograd.grad(out, tensors, tensors[0].detach())
        return {index: result[-1].clone() for index, result in enumerate(results) if result.ndim > 2}

    inputs = inputs()
    assert inputs[0][:-1].numel() > 2**31
    assert_close(last_image(inputs), last_image([x[-1:] if x.ndim > 2 else x for x in inputs]), 5e-3)
    del inputs
    torch.cuda.empty_cache()


def _random(*shape):
    return torch.randn(shape, device='cuda', dtype=torch.bfloat16)


def test_offsets_past_two_to_the_31():
    def scan_inputs():
        u, delta = _random(130, 2**15, 512), _random(130, 2**15, 512).abs_()
        return u, delta, -_random(512, 16).abs().float(), _random(130, 2**15, 16), _random(130, 2**15, 16)

    def affinity_inputs():
        return _random(130, 2**15, 8, 64), _random(130, 49, 8, 64), _random(64, 49) / 7, _random(130, 64, 8, 64)

    _last_image_equals_its_own_run(selective_scan, scan_inputs)
    _last_image_equals_its_own_run(lambda *tensors: affinity_aggregate(*tensors, 32), affinity_inputs)
