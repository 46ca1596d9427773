"""The ONNX forms of the three ops, against their references."""

import itertools

import pytest
import torch

from mm_ssm.export.tracing import trace
from mm_ssm.layers import SASS
from mm_ssm.ops import affinity_aggregate, selective_scan, spectral_mix


class Call(torch.nn.Module):
    def __init__(self, op, *options):
        super().__init__()
        self.op, self.options = op, options

    def forward(self, *tensors):
        return self.op(*tensors, *self.options)


@pytest.fixture
def through_onnx(session):
    def run(module, *tensors):
        inputs = {f'x{index}': tensor for index, tensor in enumerate(tensors)}
        graph = trace(module, inputs, ['y'], {})
        return torch.from_numpy(session(graph).run(None, {k: v.numpy() for k, v in inputs.items()})[0]), graph

    torch.manual_seed(0)
    return run


def error(found, right):
    assert found.shape == right.shape
    return (found - right).norm() / right.norm()


def test_the_scan_is_exact_and_one_size_at_every_length_and_step(through_onnx):
    sizes = set()
    # SSR's smallest step remembers the whole sequence, and its largest decays by e^-160 a token.
    for length, step in [(1, 1.0), (7, 1.0), (63, 0.1), (130, 10.0), (4099, 1e-4), (4099, 10.0)]:
        u, delta, B, C = torch.randn(2, length, 6), step * torch.rand(2, length, 6), *torch.randn(2, 2, length, 16)
        tensors = u, delta, -torch.arange(1.0, 17).repeat(6, 1), B, C
        found, graph = through_onnx(Call(selective_scan), *tensors)
        assert error(found, selective_scan(*(tensor.double() for tensor in tensors), 'reference')) < 1e-5
        sizes.add(len(graph.graph.node))
    assert len(sizes) == 1


@pytest.mark.parametrize(('length', 'keep'), [(1, 1), (50, 6), (50, 9), (1031, 6)])
def test_affinity_makes_the_same_cut_among_ties(through_onnx, length, keep):
    query, key = (torch.randint(-1, 2, (2, cells, 3, 4)).float() for cells in (length, 9))
    tensors = query, key, torch.randn(400, 9), torch.randn(2, 400, 3, 4)
    found, _ = through_onnx(Call(affinity_aggregate, keep), *tensors)
    assert error(found, affinity_aggregate(*tensors, keep, 'reference')) < 1e-5


@pytest.mark.parametrize(
    ('size', 'parts'),
    [
        *((size, (True,) * 3) for size in [(1, 1), (1, 2), (1, 13), (7, 7), (6, 9), (14, 14), (61, 67)]),
        *(((4, 6), parts) for parts in itertools.product((False, True), repeat=3)),
    ],
)
def test_sass_as_matrices(through_onnx, size, parts):
    sass, x = SASS(5, (8, 8), *parts).requires_grad_(False), torch.randn(2, *size, 5)
    for parameter in sass.parameters():
        parameter.normal_()
    found, graph = through_onnx(sass, x)
    psi = None if sass.psi is None else sass.kernel(*size)
    right = spectral_mix(x.flatten(1, 2).double(), psi, sass.w_g, sass.b_g, sass.w_1, sass.w_2, 'reference')
    assert error(found, right.reshape(x.shape)) < 1e-5
    assert graph.ByteSize() < 5e6  # one matrix for 61 × 67 tokens would take 6.7e7
