import math
import sys

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mm_ssm.ops import BackendUnavailableError, selective_scan
from mm_ssm.ops.selective_scan.dispatch import BACKENDS
from tests.ops.op_contract import TOLERANCE, OpContract, assert_close, quick_property


class TestSelectiveScan(OpContract):
    op = staticmethod(selective_scan)
    backends = BACKENDS
    small, medium, expansive = (2, 37, 11, 5), (3, 523, 72, 16), (1, 4096, 64, 64)

    @pytest.fixture(autouse=True)
    def smaller_when_interpreted(self, request):
        """Triton's interpreter takes seconds for each chunk of a scan, and more for each channel and state."""
        if 'backend' in request.fixturenames and request.getfixturevalue('backend').interpreted:
            self.small = (2, 9, 3, 2)

    @staticmethod
    def inputs(batch, length, width, n, steps=(1e-3, 0.5), seed=0):
        generator = torch.Generator().manual_seed(seed)
        return {
            'u': torch.randn(batch, length, width, generator=generator),
            'delta': torch.empty(batch, length, width).uniform_(*map(math.log, steps), generator=generator).exp(),
            'A': -torch.arange(1, n + 1) * (0.5 + torch.rand(width, n, generator=generator)),
            'B': torch.randn(batch, length, n, generator=generator),
            'C': torch.randn(batch, length, n, generator=generator),
        }

    def test_reference_follows_the_equation(self):
        u, delta = torch.tensor([[[1.0], [2.0]]]), torch.tensor([[[0.5], [2.0]]])
        A, B, C = (
            torch.tensor([[-1.0, -2.0]]),
            torch.tensor([[[1.0, 2.0], [3.0, 4.0]]]),
            torch.tensor([[[1.0, 1.0]] * 2]),
        )
        expected = [0.5 + 1, (0.5 * math.exp(-2) + 12) + (math.exp(-4) + 16)]
        assert selective_scan(u, delta, A, B, C, 'reference').flatten().tolist() == pytest.approx(expected)

    @pytest.mark.parametrize(
        'shape', [(1, 1, 1, 1), (1, 1, 24, 8), (1, 32, 8, 4), (2, 37, 11, 5), (1, 3, 7, 17)], ids=str
    )
    def test_awkward_shapes(self, backend, shape):
        self.check(backend, self.inputs(*shape))

    @pytest.mark.parametrize(
        'shape',
        [
            (1, 33, 16, 16),
            (2, 67, 13, 3),
            (1, 131, 7, 17),
            (1, 1021, 96, 16),
            (4, 256, 48, 8),
            (2, 64, 768, 16),
            (1, 63, 500, 16),
            (5, 211, 37, 64),
        ],
        ids=str,
    )
    def test_larger_shapes(self, backend, shape):
        backend.skip_if_interpreted()
        self.check(backend, self.inputs(*shape))

    @quick_property
    @given(shape=st.tuples(st.integers(1, 3), st.integers(1, 70), st.integers(1, 20), st.integers(1, 9)))
    def test_any_shape(self, backend, shape):
        if backend.interpreted:
            shape = map(min, shape, (1, 40, 5, 3))
        self.check(backend, self.inputs(*shape), 1e-4)  # a result of one number can lose digits to cancellation

    @pytest.mark.parametrize('chunk', [1, 16, 128])
    def test_any_chunk_length(self, backend, chunk, monkeypatch):
        """A GPU's depends on the size of the job. One token a chunk makes the carry take several tiles."""
        monkeypatch.setattr(sys.modules[selective_scan.__module__], '_chunk_length', lambda u: chunk)
        self.check(backend, self.inputs(1, 131, 2, 2))

    def test_large_steps(self, backend):
        """One step decays by as much as exp(-240), so any product of decays underflows."""
        self.check(backend, self.inputs(1, 70, 3, 4, steps=(2, 40)))

    def test_huge_steps_forget_everything(self, backend):
        inputs = self.inputs(1, 40, 8, 4, steps=(1e4, 1e9))
        results = self.run(backend, inputs)
        expected = inputs['delta'] * inputs['u'] * (inputs['B'] * inputs['C']).sum(-1, keepdim=True)
        assert_close(results, {'out': expected}, TOLERANCE[torch.float32])
        assert all(result.isfinite().all() for result in results.values())

    def test_tiny_steps(self, backend):
        self.check(backend, self.inputs(1, 130, 3, 2, steps=(1e-7, 1e-4)))

    def test_state_that_decays_through_the_denormals(self, backend):
        inputs = self.inputs(1, 130, 3, 2, steps=(0.5, 1))
        inputs['u'][:, 3:] = 0
        self.check(backend, inputs)

    def test_state_that_grows(self, backend):
        inputs = self.inputs(1, 70, 3, 2)
        self.check(backend, {**inputs, 'A': -0.2 * inputs['A']})

    def test_quarter_of_a_million_tokens(self, backend):
        """The oracle is the torch back end in float64, which another test holds to the reference within 1e-12."""
        backend.skip_if_interpreted()
        self.check(backend, self.inputs(1, 262_144, 3, 4, steps=(1e-4, 1e-2)), 1e-4, oracle='torch')

    def test_state_is_float32_for_bfloat16_input(self, backend):
        """In bfloat16 a sum of ones stops growing at 256."""
        ones = torch.ones(1, 320, 1, dtype=torch.bfloat16, device=backend.device)
        y = selective_scan(ones, ones, torch.zeros_like(ones[0, :1]), ones, ones, backend.name)
        assert y[0, -1].item() == 320

    def test_output_may_be_changed_in_place(self, backend):
        inputs = self.inputs(1, 3, 8, 4)
        doubled = self.run(backend, inputs, lambda **arguments: selective_scan(**arguments).mul_(2))
        assert_close(doubled, {name: 2 * result for name, result in self.run(backend, inputs).items()}, 1e-6)

    def test_later_tokens_do_not_reach_earlier_outputs(self, backend):
        inputs = self.inputs(1, 70, 3, 2)
        before = self.run(backend, inputs)['out']
        inputs['u'][:, 41:] += 1
        after = self.run(backend, inputs)['out']
        assert torch.equal(after[:, :41], before[:, :41])
        assert (after[:, 41] != before[:, 41]).all()

    @pytest.mark.parametrize(
        ('name', 'axis', 'size'),
        [('delta', 0, 'batch'), ('delta', 2, 'width'), ('A', 0, 'width'), ('B', 1, 'L'), ('B', 2, 'N'), ('C', 2, 'N')],
    )
    def test_mismatched_size_is_named(self, name, axis, size):
        inputs = self.inputs(*self.small)
        with pytest.raises(ValueError, match=f'^{name} must have shape .* with {size} = '):
            selective_scan(**{**inputs, name: inputs[name].narrow(axis, 0, 1)})

    def test_absent_backend_says_how_to_get_it(self):
        with pytest.raises(BackendUnavailableError, match="'mamba_ssm' is unavailable.*pip install"):
            selective_scan(**self.inputs(*self.small), backend='mamba_ssm')
