import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.measure import peak_bytes
from mm_ssm.ops import BackendUnavailableError, spectral_mix
from mm_ssm.ops.spectral_mix.dispatch import BACKENDS
from tests.ops.op_contract import TOLERANCE, Backend, OpContract, assert_close, quick_property


class TestSpectralMix(OpContract):
    op = staticmethod(spectral_mix)
    backends = BACKENDS
    small, medium, expansive = (2, 37, 6), (3, 330, 40), (4, 4096, 16)
    shared = ('psi',)

    @staticmethod
    def inputs(batch, length, width, seed=0):
        generator = torch.Generator().manual_seed(seed)

        def random(*shape):
            return torch.randn(shape, generator=generator)

        return {
            'u': random(batch, length, width) + 0.3,
            'psi': random(2, length, width) / max(length, 1) ** 0.5,
            'w_g': random(width, width) / width**0.5,
            'b_g': random(width),
            'w_1': random(width, width) / width**0.5,
            'w_2': random(width, width) / width**0.5,
        }

    @pytest.mark.parametrize('length', [1, 2, 12, 15, 17])
    def test_reference_is_a_circular_convolution_where_its_gates_are_constant(self, length):
        u, psi, w_g, b_g, w_1, w_2 = self.cast(self.inputs(2, length, 3), torch.float64).values()
        index = torch.arange(length)
        # The input and w_1 are real, so the kernel's imaginary part never reaches the real output.
        direct = torch.einsum('tsd,bsd->btd', psi[0, (index[:, None] - index) % length], u * b_g.sigmoid()) @ w_1 / 2
        torch.testing.assert_close(spectral_mix(u, psi, 0 * w_g, b_g, w_1, 0 * w_2, 'reference'), direct)

    @pytest.mark.parametrize('length', [12, 13])
    def test_reference_equals_direct_sums_with_its_gates_at_work(self, length):
        u, psi, w_g, b_g, w_1, w_2 = self.cast(self.inputs(2, length, 3), torch.float64).values()
        index = torch.arange(length)
        dft = torch.exp(-2j * torch.pi * torch.outer(index, index).double() / length) / length**0.5
        U = dft @ u.cdouble()
        gated = dft.conj() @ (torch.sigmoid(U.abs() @ w_g + b_g) * U)
        Y = dft @ torch.einsum('tsd,bsd->btd', (psi[0] + 1j * psi[1])[(index[:, None] - index) % length], gated)
        direct = (dft.conj() @ (Y @ w_1.cdouble() * torch.sigmoid(Y.abs() @ w_2))).real
        torch.testing.assert_close(spectral_mix(u, psi, w_g, b_g, w_1, w_2, 'reference'), direct)

    @pytest.mark.parametrize('length', [1, 2, 3, 13, 14, 15, 16, 17, 49, 121, 157, 163, 196, 257, 326, 1050, 10007])
    def test_odd_even_and_prime_lengths(self, backend, length):
        self.check(backend, self.inputs(2, length, 5))

    @pytest.mark.parametrize('shape', [(1, 3136, 64), (3, 49, 448), (1, 30, 1)], ids=str)
    def test_model_sized_shapes(self, backend, shape):
        self.check(backend, self.inputs(*shape))

    def test_every_short_length_with_and_without_gradients(self):
        for length in range(1, 200):
            inputs = self.inputs(2, length, 16)
            out = self.check(Backend('numba', 'cpu'), inputs)['out']
            with torch.no_grad():
                assert torch.equal(spectral_mix(**inputs), out)

    @quick_property
    @given(batch=st.integers(1, 3), length=st.integers(1, 70), width=st.integers(1, 20), shift=st.integers(0, 70))
    def test_a_shifted_input_gives_the_shifted_output(self, backend, batch, length, width, shift):
        inputs = self.inputs(batch, length, width)
        out = self.check(backend, inputs, 1e-4)['out']
        shifted = self.run(backend, {**inputs, 'u': inputs['u'].roll(shift, 1)})
        assert_close(shifted, {'out': out.roll(shift, 1)}, 1e-4)

    @pytest.mark.parametrize('level', [0.0, 0.5])
    @pytest.mark.parametrize('length', [64, 49])
    def test_a_blank_image_has_finite_gradients(self, backend, level, length):
        inputs = self.inputs(2, length, 6)
        inputs['u'].fill_(level)
        self.check(backend, inputs, 1e-4)
        assert all(value.isfinite().all() for value in self.run(Backend('reference', 'cpu'), inputs).values())

    def test_a_zero_kernel_has_finite_gradients(self, backend):
        inputs = self.inputs(*self.small)
        self.check(backend, {**inputs, 'psi': 0 * inputs['psi']})

    @pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16], ids=['bf16', 'fp16'])
    def test_after_a_linear_layer_under_autocast(self, backend, dtype):
        if dtype == torch.float16 and backend.device == 'cpu' and torch.__version__ < '2.2':
            pytest.skip('this torch has no float16 autocast on a CPU')

        def mixed(u, backend, **rest):
            with torch.autocast(u.device.type, dtype):
                half = torch.nn.functional.linear(u, torch.eye(u.shape[-1], device=u.device))
                out = spectral_mix(half, **rest, backend=backend)
            assert out.dtype == dtype
            return out.float()

        inputs = self.inputs(2, 3136, 8)
        expected = self.run(Backend('reference', 'cpu'), self.cast(inputs, torch.float64))
        assert_close(self.run(backend, inputs, mixed), expected, TOLERANCE[dtype])

    @pytest.mark.parametrize('absent', [('psi',), ('w_g', 'b_g'), ('w_2',), ('psi', 'w_g', 'b_g', 'w_2')], ids=str)
    def test_none_leaves_a_factor_out(self, absent):
        inputs = self.inputs(*self.small)
        impulse = torch.zeros_like(inputs['psi'])
        impulse[0, 0] = 1
        neutral = {'psi': impulse, 'w_g': torch.zeros(6, 6), 'b_g': torch.full((6,), 50.0), 'w_2': torch.zeros(6, 6)}
        expected = spectral_mix(**{**inputs, **{name: neutral[name] for name in absent}}) * (1 + ('w_2' in absent))
        ablated = {**inputs, **dict.fromkeys(absent)}
        assert_close(self.check(Backend('auto', 'cpu'), ablated), {'out': expected}, 1e-5)
        with pytest.raises(BackendUnavailableError, match='no factor out'):
            spectral_mix(**ablated, backend='numba')

    def test_autocast_changes_nothing(self, backend):
        if backend.name == 'numba':
            return super().test_autocast_changes_nothing(backend)
        # Only around the forward pass: the torch back end's backward pass is made of torch's own, which obey autocast.
        inputs = self.inputs(*self.small)
        actual = self.run(backend, inputs, torch.autocast(backend.device, torch.bfloat16)(spectral_mix))
        assert_close(actual, self.run(backend, inputs), 1e-6)

    def test_the_compiler_is_told_the_true_shapes_strides_and_types(self):
        super().test_the_compiler_is_told_the_true_shapes_strides_and_types(Backend('numba', 'cpu'))

    def test_wrong_kernels_and_half_a_gate_are_refused(self):
        inputs = self.inputs(*self.small)
        for change, message in ({'psi': inputs['psi'][:1]}, 'psi must have shape'), ({'b_g': None}, 'w_g and b_g'):
            with pytest.raises(ValueError, match=message):
                spectral_mix(**{**inputs, **change})

    def test_expanded_tensor_is_neither_saved_nor_built(self, backend):
        """Nothing is L × L, and the fused path needs less than the equation does."""
        inputs = self.cast(self.inputs(*self.expansive), backend.device)
        self.run(backend, inputs)
        ours, plain = (
            peak_bytes(lambda name=name: self.run(Backend(name, backend.device), inputs), backend.device)
            for name in (backend.name, 'reference')
        )
        assert ours < plain * (1 if backend.name == 'numba' else 2) < 4 * 4096**2
