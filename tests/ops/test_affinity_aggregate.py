import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mm_ssm.ops import BackendUnavailableError, affinity_aggregate
from mm_ssm.ops.affinity_aggregate.dispatch import BACKENDS
from tests.ops.op_contract import TOLERANCE, OpContract, assert_close, quick_property


class TestAffinityAggregate(OpContract):
    op = staticmethod(affinity_aggregate)
    backends = BACKENDS
    small, medium, expansive = (2, 37, 2, 6, 11, 21), (3, 331, 3, 8, 49, 150), (1, 8192, 2, 8, 9, 1024)

    @staticmethod
    def inputs(batch, length, groups, d, s2, r2, keep=None, seed=0):
        generator = torch.Generator().manual_seed(seed)
        # Queries and keys lie on a grid, so scores are exact in float32 and rounding never moves the cut.
        return {
            'query': (torch.randn(batch, length, groups, d, generator=generator) * 64).round() / 64,
            'key': (torch.randn(batch, s2, groups, d, generator=generator) * 64).round() / 64,
            'remap': torch.randn(r2, s2, generator=generator) * 2 / s2**0.5,
            'value': torch.randn(batch, r2, groups, d, generator=generator),
            'keep': keep or max(2 * s2 // 3, 1),
        }

    def test_reference_follows_the_equation(self):
        """Of the scores 1, -1 and -2 the last becomes 0, not -inf, and so outweighs the second."""
        query, key = torch.full((1, 1, 1, 4), 0.5), torch.tensor([1.0, -1, -2]).view(1, 3, 1, 1).expand(1, 3, 1, 4)
        out = affinity_aggregate(query, key, torch.eye(3), torch.eye(3, 4).view(1, 3, 1, 4), 2, 'reference')
        weights = [math.e, 1 / math.e, 1, 0]
        assert out.flatten().tolist() == pytest.approx([weight / sum(weights) for weight in weights])

    @pytest.mark.parametrize(
        'shape',
        [
            (1, 1, 1, 1, 1, 1),
            (2, 1, 3, 8, 49, 64),
            (1, 67, 1, 8, 49, 64),
            (1, 64, 2, 16, 25, 100),
            (1, 17, 1, 32, 64, 9),
            (1, 19, 1, 64, 49, 169),
            (1, 131, 1, 5, 33, 49),
            (2, 13, 1, 27, 4, 257),
        ],
        ids=str,
    )
    def test_awkward_shapes(self, backend, shape):
        self.check(backend, self.inputs(*shape))

    @pytest.mark.parametrize('dtype', [torch.float32, torch.bfloat16], ids=['fp32', 'bf16'])
    @pytest.mark.parametrize(('length', 'd', 'r2'), [(509, 8, 1024), (256, 16, 64), (101, 32, 256), (64, 64, 1024)])
    def test_model_sized_shapes(self, backend, length, d, r2, dtype):
        backend.skip_if_interpreted()
        self.check(backend, self.cast(self.inputs(2, length, 3, d, 49, r2), dtype), TOLERANCE[dtype])

    @pytest.mark.parametrize('shape', [(1, 21, 2, 8, 65, 20), (1, 21, 1, 4, 169, 30), (1, 21, 1, 72, 9, 16)], ids=str)
    def test_more_than_64_scores_or_channels(self, backend, shape):
        if backend.name == 'triton':
            with pytest.raises(BackendUnavailableError, match='up to 64'):
                self.run(backend, self.inputs(*shape))
        else:
            self.check(backend, self.inputs(*shape))

    @quick_property
    @given(
        shape=st.tuples(*(st.integers(1, most) for most in (2, 70, 2, 20, 40, 80))),
        share=st.floats(0.01, 1),
    )
    def test_any_shape_and_keep(self, backend, shape, share):
        inputs = self.inputs(*shape, keep=math.ceil(share * shape[4]))
        self.check(backend, inputs, 1e-4)  # a result of one number can lose digits to cancellation

    @pytest.mark.parametrize('keep', [1, 48, 49])
    def test_extreme_keep(self, backend, keep):
        self.check(backend, self.inputs(1, 23, 1, 8, 49, 20, keep))

    def test_many_ties(self, backend):
        inputs = self.inputs(1, 45, 2, 8, 49, 20)
        self.check(backend, {**inputs, 'query': inputs['query'].round(), 'key': inputs['key'].round()})

    @pytest.mark.parametrize('sign', [1, -1], ids=['positive', 'negative'])
    def test_equal_scores_keep_the_lowest_indices(self, backend, sign):
        inputs = self.inputs(1, 19, 1, 8, 49, 20)
        inputs.update(query=sign * inputs['query'].abs(), key=inputs['key'][:, :1].abs().repeat(1, 49, 1, 1))
        reached = self.check(backend, inputs)['dkey'].ne(0).any(-1).flatten()
        assert reached.tolist() == [True] * 32 + [False] * 17

    def test_zero_scores_tie_whatever_their_sign(self, backend):
        """A zero query times keys of either sign gives 0.0 and -0.0. Its gradient shows which were kept."""
        inputs = self.inputs(1, 4, 1, 16, 12, 20)
        inputs['query'] = torch.tensor([0.0, -0.0, 0.0, -0.0]).view(1, 4, 1, 1).repeat(1, 1, 1, 16)
        inputs['key'] = (inputs['key'].abs() + 1) * torch.tensor([-1, 1] * 6).view(1, 12, 1, 1)
        self.check(backend, inputs)

    def test_all_scores_negative(self, backend):
        inputs = self.inputs(1, 23, 1, 8, 49, 20)
        self.check(backend, {**inputs, 'query': -inputs['query'].abs(), 'key': inputs['key'].abs()})

    def test_nearly_equal_scores_are_no_tie(self, backend):
        inputs = self.inputs(1, 1, 1, 4, 8, 20, keep=3)
        inputs['query'] = torch.eye(1, 4).view(1, 1, 1, 4)
        inputs['key'][0, :, 0, 0] = 1 + torch.arange(8) * 2.0**-20
        reached = self.run(backend, inputs)['dkey'].ne(0).any(-1).flatten()
        assert reached.tolist() == [False] * 5 + [True] * 3

    def test_gradients_reach_kept_scores_only(self, backend):
        """Supplement eq. 33-34. With one token an image, row s of dkey is the gradient of score s times the query."""
        inputs = self.inputs(3, 1, 2, 8, 49, 20)
        scores = (inputs['query'] * inputs['key']).sum(-1)
        kept = scores >= scores.topk(32, dim=1).values[:, -1:]
        assert torch.equal(self.run(backend, inputs)['dkey'].ne(0).any(-1).cpu(), kept)

    def test_large_logits(self, backend):
        """Logits reach the hundreds: exp overflows unless shifted, and most weights underflow."""
        inputs = self.inputs(1, 70, 1, 8, 49, 150)
        self.check(backend, {**inputs, 'remap': 40 * inputs['remap']}, 5e-4)  # a logit's own rounding is 3e-5

    def test_logits_that_are_all_far_below_zero(self, backend):
        inputs = self.inputs(1, 23, 1, 8, 9, 21)
        inputs.update(query=inputs['query'].abs(), key=inputs['key'].abs(), remap=inputs['remap'] - 15)
        self.check(backend, inputs, 5e-3)  # the shared -15 cancels in dquery and dkey, and takes digits with it

    def test_weights_sum_to_one(self, backend):
        inputs = self.inputs(*self.small)
        results = self.run(backend, {**inputs, 'value': torch.ones_like(inputs['value'])})
        assert_close(results, {'out': torch.ones_like(inputs['query'])}, TOLERANCE[torch.float32])

    def test_quarter_of_a_million_tokens(self, backend):
        backend.skip_if_interpreted()
        self.check(backend, self.inputs(1, 262_144, 1, 4, 6, 9), 1e-4)

    @pytest.mark.parametrize(
        ('name', 'axis', 'size'),
        [('key', 0, 'batch'), ('key', 3, 'd'), ('remap', 1, 'S²'), ('value', 1, 'R²'), ('value', 2, 'G')],
    )
    def test_mismatched_size_is_named(self, name, axis, size):
        inputs = self.inputs(*self.small)
        with pytest.raises(ValueError, match=f'^{name} must have shape .* with {size} = '):
            affinity_aggregate(**{**inputs, name: inputs[name].narrow(axis, 0, 1)})

    @pytest.mark.parametrize(
        ('keep', 'error'), [(0, ValueError), (12, ValueError), (2 / 3, TypeError), (True, TypeError)]
    )
    def test_wrong_keep_is_named(self, keep, error):
        with pytest.raises(error, match='^keep must be'):
            affinity_aggregate(**{**self.inputs(*self.small), 'keep': keep})
