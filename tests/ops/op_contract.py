"""What every op must do on every back end. Each op's test class inherits these tests and adds its own."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
import torch
from hypothesis import HealthCheck, settings
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.measure import peak_bytes
from mm_ssm.ops import BackendUnavailableError

# Relative RMS error against float64. Rounding the result alone costs 1.7e-3 in bfloat16 and 2.1e-4 in float16.
TOLERANCE = {torch.float64: 1e-12, torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 1.5e-2}

quick_property = settings(
    max_examples=10, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
needs_dynamo = pytest.mark.skipif(torch.__version__ < '2.4', reason="this torch's compiler cannot trace our code")


class Backend(NamedTuple):
    name: str
    device: str

    @property
    def interpreted(self):
        return self == ('triton', 'cpu')

    def skip_if_interpreted(self):
        if self.interpreted:
            pytest.skip("too large for Triton's interpreter")


def assert_close(actual, expected, tolerance):
    """Compare two dicts of tensors by relative RMS error, or by absolute error where the truth is all zeros."""
    errors = {}
    for name, truth in expected.items():
        assert actual[name].shape == truth.shape, name
        truth = truth.double().cpu()
        errors[name] = ((actual[name].double().cpu() - truth).norm() / (truth.norm() or truth.numel() ** 0.5)).item()
    assert all(error < tolerance for error in errors.values()), errors


def assert_identical(actual, expected):
    assert [name for name in expected if not torch.equal(actual[name], expected[name])] == []


class CompareWithMeta(TorchDispatchMode):
    """Runs each of our operators on meta tensors too, as torch.compile does."""

    count = 0

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        results = operator(*arguments, **(keywords or {}))
        if operator.namespace == 'mm_ssm':
            promised = operator(*(value.to('meta') if torch.is_tensor(value) else value for value in arguments))
            assert [(x.shape, x.dtype, True) for x in promised] == [
                (x.shape, x.dtype, x.is_contiguous()) for x in results
            ]
            self.count += 1
        return results


class OpContract:
    """Subclasses give `op`, its `backends`, `inputs(*shape)` as a dict of its arguments, and these shapes.

    `small` suits Triton's interpreter, `medium` is worth several threads, and `expansive` gives the tensor that
    the op must never build 2²⁴ elements.
    """

    shared = ()  # the arguments with three axes or more that have no batch axis

    def run(self, backend, inputs, op=None):
        """The output and every gradient, by name, for a fixed random output gradient."""
        leaves = {
            name: value.detach().to(backend.device).requires_grad_()
            for name, value in inputs.items()
            if torch.is_tensor(value)
        }
        out = (op or self.op)(**{**inputs, **leaves}, backend=backend.name)
        # Exact in every float type, so that all precisions see the same numbers.
        dout = torch.randint(-64, 65, out.shape, generator=torch.Generator().manual_seed(1)) / 32
        grads = torch.autograd.grad(out, list(leaves.values()), dout.to(out))
        assert out.dtype == next(iter(leaves.values())).dtype
        return {'out': out.detach(), **{f'd{name}': grad for name, grad in zip(leaves, grads, strict=True)}}

    def check(self, backend, inputs, tolerance=TOLERANCE[torch.float32], oracle='reference'):
        actual = self.run(backend, inputs)
        assert_close(actual, self.run(Backend(oracle, 'cpu'), self.cast(inputs, torch.float64)), tolerance)
        return actual

    @staticmethod
    def cast(inputs, target, names=None):
        return {
            name: value.to(target) if torch.is_tensor(value) and name in (names or inputs) else value
            for name, value in inputs.items()
        }

    def busy_inputs(self, backend, seed=0):
        return self.inputs(*(self.small if backend.interpreted else self.medium), seed=seed)

    @pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16], ids=['bf16', 'fp16'])
    def test_half_precision(self, backend, dtype):
        self.check(backend, self.cast(self.inputs(*self.small), dtype), TOLERANCE[dtype])

    @pytest.mark.parametrize('first_is_half', [True, False])
    def test_mixed_types(self, backend, first_is_half):
        # Values that bfloat16 holds exactly, since a back end may round the others to the first argument's type.
        inputs = self.cast(self.inputs(*self.small), torch.bfloat16)
        names = list(inputs)[1::2] if first_is_half else list(inputs)[::2]
        self.check(backend, self.cast(inputs, torch.float32, names), TOLERANCE[torch.bfloat16])

    def test_float64_is_honoured_or_refused(self, backend):
        inputs = self.cast(self.inputs(*self.medium), torch.float64)
        if backend.name == 'torch':
            self.check(backend, inputs, TOLERANCE[torch.float64])
        else:
            with pytest.raises(BackendUnavailableError, match='float64'):
                self.run(backend, inputs)

    def test_non_contiguous_arguments(self, backend):
        inputs = self.cast(self.inputs(*self.small), backend.device)
        for name, value in inputs.items():
            if torch.is_tensor(value):
                axes = -1, -min(value.ndim, 2)
                inputs[name] = torch.stack([value.transpose(*axes)] * 2, dim=-1)[..., 1].transpose(*axes)
        self.check(backend, inputs)

    def test_unaligned_arguments(self, backend):
        inputs = self.cast(self.inputs(*self.small), backend.device)
        for name, value in inputs.items():
            if torch.is_tensor(value):
                inputs[name] = torch.cat([value.new_zeros(1), value.flatten()])[1:].view_as(value)
        self.check(backend, inputs)

    def test_broadcast_output_gradient(self, backend):
        def summed(**arguments):
            return self.op(**arguments).sum(1)

        inputs = self.inputs(*self.small)
        expected = self.run(Backend('reference', 'cpu'), self.cast(inputs, torch.float64), summed)
        assert_close(self.run(backend, inputs, summed), expected, TOLERANCE[torch.float32])

    def test_arguments_are_left_unchanged(self, backend):
        inputs, copies = (self.cast(self.inputs(*self.small), backend.device) for _ in range(2))
        self.run(backend, inputs)
        assert_identical(inputs, {name: value for name, value in copies.items() if torch.is_tensor(value)})

    def test_empty_batch(self, backend):
        inputs = self.inputs(0, *self.small[1:])
        assert self.run(backend, inputs)['out'].shape == next(iter(inputs.values())).shape

    def test_nan_in_any_argument_reaches_the_output(self, backend):
        for name, value in self.inputs(*self.small).items():
            if torch.is_tensor(value):
                value.view(-1)[0] = torch.nan
                results = self.run(backend, {**self.inputs(*self.small), name: value})
                assert results['out'][0].isnan().any(), name
                if value.ndim > 2 and name not in self.shared:
                    per_image = [key for key in results if results[key].ndim > 2 and key[1:] not in self.shared]
                    spoilt = [key for key in per_image if results[key][1].isnan().any()]
                    assert spoilt == [], f'{name} reached another image'

    def test_uninitialised_memory_is_never_read(self, backend, deterministic):
        assert torch.empty(1, device=backend.device).isnan().all()
        self.check(backend, self.inputs(*self.small))

    def test_autocast_changes_nothing(self, backend):
        inputs = self.inputs(*self.small)
        with torch.autocast(backend.device, torch.bfloat16):
            actual = self.run(backend, inputs)
        assert_close(actual, self.run(backend, inputs), 1e-6)

    @needs_dynamo
    def test_compiles_to_one_graph(self, backend):
        if backend.name == 'mamba_ssm':
            pytest.skip("torch.compile cannot trace mamba-ssm's extension")
        torch.compiler.reset()
        # Inductor needs a C++ compiler and many seconds on a CPU, and treats the op as opaque all the same.
        compiler = 'inductor' if backend.device == 'cuda' else 'aot_eager'
        compiled = torch.compile(self.op, fullgraph=True, backend=compiler)
        batch, length, *rest = self.small
        for inputs in self.inputs(batch, length, *rest), self.inputs(batch, length - 7, *rest):
            assert_close(self.run(backend, inputs, compiled), self.run(backend, inputs), 1e-6)

    def test_the_compiler_is_told_the_true_shapes_strides_and_types(self, backend):
        if backend.name == 'mamba_ssm':
            pytest.skip('it has no operator of ours')
        with CompareWithMeta() as compared:
            self.run(backend, self.cast(self.inputs(*self.small), torch.bfloat16))
        assert compared.count == 2

    def test_gradients_repeat_bit_for_bit(self, backend, deterministic):
        if backend.name == 'mamba_ssm':
            pytest.skip('mamba-ssm sums its gradients with atomics')
        inputs = self.busy_inputs(backend)
        first = self.run(backend, inputs)
        for _ in range(2):
            assert_identical(self.run(backend, inputs), first)

    def test_expanded_tensor_is_neither_saved_nor_built(self, backend):
        backend.skip_if_interpreted()
        # A GPU kernel's scratch grows with the card, so it gets a longer sequence.
        stretch = 8 if backend.device == 'cuda' else 1
        batch, length, *rest = self.expansive
        inputs = self.cast(self.inputs(batch, length * stretch, *rest), backend.device)
        self.run(backend, self.inputs(*self.small))  # compiles
        assert peak_bytes(lambda: self.run(backend, inputs), backend.device) < 4 * 2**24 * stretch * 0.6

    @pytest.mark.parametrize('count', [1, 2, 4, 7, 64])
    def test_numba_shares_work_among_any_number_of_threads(self, count, monkeypatch):
        monkeypatch.setattr(torch, 'get_num_threads', lambda: count)
        monkeypatch.setattr('mm_ssm.ops.cpu.threads._MIN_PART_SECONDS', 1e-9)
        self.check(Backend('numba', 'cpu'), self.inputs(*self.medium), oracle='torch')

    def test_two_threads_at_once(self, backend):
        if backend.interpreted:
            pytest.skip("Triton's interpreter keeps global state")
        cases = [self.busy_inputs(backend, seed) for seed in range(6)]
        expected = [self.run(backend, inputs) for inputs in cases]
        with ThreadPoolExecutor(2) as pool:
            for actual, truth in zip(pool.map(lambda x: self.run(backend, x), cases), expected, strict=True):
                assert_close(actual, truth, 1e-5)

    @pytest.mark.skipif('fork' not in multiprocessing.get_all_start_methods(), reason='no fork')
    @pytest.mark.filterwarnings('ignore:.*fork.*:DeprecationWarning')
    def test_in_a_forked_worker_after_the_parent_ran_it(self, backend):
        if backend.device == 'cuda':
            pytest.skip('CUDA does not survive a fork')
        inputs = self.busy_inputs(backend)
        expected = self.run(backend, inputs)['out']
        loader = torch.utils.data.DataLoader(
            [0],
            collate_fn=lambda _: self.op(**inputs, backend=backend.name),
            num_workers=1,
            multiprocessing_context='fork',
            timeout=60,
        )
        assert_close({'out': next(iter(loader))}, {'out': expected}, 1e-6)

    def test_auto_picks_numba_on_the_cpu_and_torch_for_float64(self):
        for name, dtype in ('numba', torch.float32), ('torch', torch.float64):
            inputs = self.cast(self.inputs(*self.small), dtype)
            assert_identical(self.run(Backend('auto', 'cpu'), inputs), self.run(Backend(name, 'cpu'), inputs))

    @pytest.mark.parametrize(
        ('spoil', 'error', 'message'),
        [
            (lambda tensor: tensor[None], ValueError, 'must have shape'),
            (lambda tensor: tensor.long(), TypeError, 'must be a floating-point tensor, got torch.int64'),
            (lambda tensor: tensor.numpy(), TypeError, 'must be a floating-point tensor, got ndarray'),
        ],
        ids=['rank', 'integer', 'array'],
    )
    def test_wrong_argument_is_named(self, spoil, error, message):
        inputs = self.inputs(*self.small)
        for name, value in inputs.items():
            if torch.is_tensor(value):
                with pytest.raises(error, match=f'^{name} {message}'):
                    self.op(**{**inputs, name: spoil(value)})

    def test_argument_on_another_device_is_named(self):
        inputs = self.inputs(*self.small)
        first, second, *_ = inputs
        with pytest.raises(ValueError, match=f'^{second} is on meta but {first} is on cpu'):
            self.op(**self.cast(inputs, 'meta', [second]))

    def test_empty_sequence_is_refused(self):
        inputs = self.inputs(2, 0, *self.small[2:])
        with pytest.raises(ValueError, match=f'^{next(iter(inputs))} must have L >= 1'):
            self.op(**inputs)

    def test_unknown_backend_lists_the_choices(self):
        with pytest.raises(ValueError, match="^backend must be one of auto, .*numba.*got 'cuda'"):
            self.op(**self.inputs(*self.small), backend='cuda')
