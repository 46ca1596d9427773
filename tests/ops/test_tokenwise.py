import copy

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from mm_ssm.layers import GeoSembaArch
from mm_ssm.layers.cpm import CPMBlock
from mm_ssm.ops.tokenwise import tokenwise
from tests.ops.op_contract import assert_close, quick_property


class Chain(nn.Module):
    """Every kind of step, with values that are used twice and a result that is not used."""

    def __init__(self, width, hidden):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.up, self.down = nn.Linear(width, hidden + 3), nn.Linear(hidden, width, bias=False)
        self.scale, self.by_image = nn.Parameter(torch.randn(width)), nn.Parameter(torch.randn(3, 1, 1, 1))
        nn.init.normal_(self.norm.weight), nn.init.normal_(self.norm.bias)

    def forward(self, x, y):
        hidden, side, _ = self.up(self.norm(torch.addcmul(x, y, self.scale))).split([self.down.in_features, 2, 1], -1)
        out = x + self.down(F.gelu(hidden)) * self.by_image[: len(x)]
        return out * (out.tanh().softmax(-1) * 3), F.softplus(side * 4).clamp(0.1, 2.0), y * y


def results(function, module, maps):
    leaves = {f'map {n}': x.detach().requires_grad_() for n, x in enumerate(maps)}
    torch.manual_seed(1)
    outs = function(*leaves.values())
    leaves |= dict(module.named_parameters())
    generator = torch.Generator().manual_seed(2)
    douts = [torch.randn(out.shape, generator=generator).to(out) for out in outs]
    return dict(enumerate(outs)) | dict(zip(leaves, torch.autograd.grad(outs, [*leaves.values()], douts), strict=True))


def is_fused(out):
    return 'Tokenwise' in out.grad_fn.name()


def check(batch, height, width, channels, hidden):
    torch.manual_seed(0)
    chain = Chain(channels, hidden)
    maps = [torch.randn(batch, channels, height, width).permute(0, 2, 3, 1) for _ in range(2)]
    actual = results(lambda *maps: tokenwise(chain, [chain], *maps), chain, maps)
    exact = copy.deepcopy(chain).double()
    assert is_fused(actual[0])
    assert_close(actual, results(exact, exact, [x.double() for x in maps]), 2e-5)


@quick_property
@given(st.integers(1, 3), st.integers(6, 11), st.integers(6, 11), st.integers(3, 70), st.integers(1, 70))
def test_a_chain_gives_what_it_gives_in_torch(batch, height, width, channels, hidden):
    check(batch, height, width, channels, hidden)


@pytest.mark.parametrize('count', [1, 2, 7, 64])
def test_any_number_of_threads_and_no_uninitialised_memory(count, monkeypatch, deterministic):
    monkeypatch.setattr(torch, 'get_num_threads', lambda: count)
    monkeypatch.setattr('mm_ssm.ops.cpu.threads._MIN_PART_SECONDS', 1e-9)
    check(3, 5, 9, 48, 56)


@pytest.mark.parametrize('function', [F.gelu, F.softplus, lambda x: x.tanh(), lambda x: x.clamp(-1.0, 2.0)])
def test_activations_are_exact_over_the_whole_range(function):
    ends = torch.tensor([-1e30, -200, 200, 1e30, torch.nan])
    x = torch.cat([torch.linspace(-30, 30, 6001), ends])[None, :, None].requires_grad_()
    out, exact = tokenwise(function, [], x), function(x.double())
    assert is_fused(out)
    torch.testing.assert_close(out, exact.float(), atol=5e-7, rtol=1e-6, equal_nan=True)
    slopes = (torch.autograd.grad(y.sum(), x)[0][0, :-1] for y in (out, exact))
    torch.testing.assert_close(*slopes, atol=1e-6, rtol=1e-6)


@pytest.mark.parametrize(
    'function',
    [
        torch.sin,
        lambda x: x.cumsum(1),
        lambda x: x - 1,
        lambda x: 2 * x,
        lambda x: x + 1,
        lambda x: x[..., :2],
        lambda x: x.softmax(1),
        lambda x: x.clamp(min=0),
        lambda x: x.clamp(None, 0.5),
        lambda x: x * torch.ones(8, dtype=torch.float64),
        lambda x: x * torch.full((1,), 2.0),
        lambda x: x + torch.ones(2, 40, 8),
        lambda x: F.gelu(x, approximate='tanh'),
        lambda x: F.softplus(x, 2),
        lambda x: F.layer_norm(x, (8,)),
        lambda x: F.layer_norm(x, (40, 8), torch.ones(40, 8)),
        lambda x: F.linear(torch.ones(1, 40, 8), torch.ones(3, 8)),
    ],
)
def test_what_the_kernels_cannot_do_runs_as_written(function):
    x = torch.randn(1, 40, 8, generator=torch.Generator().manual_seed(0))
    assert torch.equal(tokenwise(function, [], x), function(x))


def test_a_weight_of_the_wrong_shape_is_an_error():
    layer = nn.Linear(9, 8)
    with pytest.raises(RuntimeError, match='shapes cannot be multiplied'):
        tokenwise(layer, [layer], torch.randn(1, 40, 8))


def test_hooks_see_tensors():
    chain, seen = Chain(8, 8), []
    chain.up.register_forward_hook(lambda module, inputs, out: seen.append(out))
    tokenwise(chain, [chain], *torch.randn(2, 1, 8, 8, 8))
    assert [type(out) for out in seen] == [torch.Tensor]


def test_a_token_that_is_not_finite_spoils_no_other():
    chain, (x, y) = Chain(8, 8), torch.randn(2, 1, 7, 7, 8)
    x[0, 6, 6, 0] = torch.nan
    assert tokenwise(chain, [chain], x, y)[0].isnan().any(-1).nonzero().tolist() == [[0, 6, 6]]


@pytest.mark.parametrize('arch', ['tiny', 'base'])
@pytest.mark.parametrize('ssr', [True, False])
def test_a_block_is_fused_and_drops_the_same_paths(arch, ssr, monkeypatch):
    torch.manual_seed(0)
    block, x = CPMBlock(24, GeoSembaArch.parse(arch), 0.4, ssr=ssr), torch.randn(6, 5, 7, 24)
    plain = copy.deepcopy(block)
    actual = results(lambda x: [block(x)], block, [x])
    assert is_fused(actual[0]) and all(map(is_fused, block.ssr(x)))
    monkeypatch.setattr('mm_ssm.ops.tokenwise.dispatch.find_cpu_kernels', lambda *_: None)
    assert_close(actual, results(lambda x: [plain(x)], plain, [x]), 2e-3)
