import dataclasses

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten
from torch.utils.flop_counter import FlopCounterMode

from mm_ssm.layers import CAR, CPMBlock, GeoSembaArch
from mm_ssm.layers.maps import average_pool, from_patches, to_nchw, to_nhwc, to_patches
from mm_ssm.ops import affinity_aggregate, selective_scan
from tests.ops.op_contract import needs_dynamo

ARCH = GeoSembaArch(width=8, states=4, groups=2, support=4, key_size=3)  # base's equations
quick = settings(max_examples=25, derandomize=True, database=None, deadline=None)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@quick
@given(height=st.integers(1, 150), width=st.integers(1, 150), size=st.integers(1, 32))
def test_average_pool_is_torchs_adaptive_pool(height, width, size):
    x = torch.randn(2, height, width, 3)
    torch.testing.assert_close(average_pool(x, size), to_nhwc(F.adaptive_avg_pool2d(to_nchw(x), size)))


@quick
@given(height=st.integers(1, 20), width=st.integers(1, 20), size=st.integers(1, 4))
def test_patches_keep_every_cell_in_its_place(height, width, size):
    x = torch.randn(2, height, width, 3)
    assert torch.equal(from_patches(to_patches(x, size), size)[:, :height, :width], x)


def test_car_follows_the_equations():
    car, z = CAR(8, groups=2, key_size=3, support=4, keep=6).double(), torch.randn(2, 8, 5, 7).double()

    def heads(x):
        return x.flatten(2).mT.unflatten(2, (2, 4))

    macro = z + F.leaky_relu(car.macro.norm(car.macro.conv(z)))
    local = car.local.norm(car.local.conv(macro))
    local = local * car.channel_attention.excite(local.mean((2, 3)))[..., None, None]
    query = to_nchw(car.query(to_nhwc(local)))
    key = to_nchw(car.key(to_nhwc(F.adaptive_avg_pool2d(local, 3))))
    value = car.value(F.adaptive_avg_pool2d(local, 4))
    gathered = affinity_aggregate(heads(query), heads(key), car.remap, heads(value), 6, 'reference')
    torch.testing.assert_close(to_nchw(car(to_nhwc(z))), macro * (gathered.flatten(2).mT.reshape(z.shape) + local))


@pytest.mark.parametrize('ssr', [True, False])
@pytest.mark.parametrize('car', [True, False])
def test_block_follows_the_equations(ssr, car):
    block, x = CPMBlock(8, ARCH, ssr=ssr, car=car).double().eval(), torch.randn(2, 3, 5, 8).double()
    names = [name for name, _ in block.named_parameters()]
    assert (any('nexus' in name for name in names), any('remap' in name for name in names)) == (ssr, car)
    z = block.norm(x)
    (delta, B, C), u = block.ssr(z), block.car(z).flatten(1, 2)
    A, h, y = -torch.arange(1, 5), 0, []
    for i in range(15):
        h = torch.exp(delta[:, i, :, None] * A) * h + (delta[:, i] * u[:, i])[..., None] * B[:, i, None]
        y.append((h * C[:, i, None]).sum(-1))
    mixed = x + torch.stack(y, 1).view_as(x) + z
    torch.testing.assert_close(block(x), mixed + block.mlp(mixed))


@quick
@given(seed=st.integers(0, 2**31), spread=st.floats(0.01, 3))
def test_the_transition_contracts_for_any_weights(seed, spread):
    """Eq. 19-25: after an impulse, the scan's state shrinks by at least η < 1 a token."""
    torch.manual_seed(seed)
    block = CPMBlock(8, dataclasses.replace(ARCH, states=1)).double()
    for parameter in block.parameters():
        parameter.data.normal_(0, spread)
    delta = block.ssr(block.norm(torch.randn(1, 6, 6, 8).double()))[0]
    eta = torch.exp(1e-4 * block.A).max()
    assert eta < 1
    impulse, ones = F.pad(torch.ones(1, 1, 8), (0, 0, 0, 35)).double(), torch.ones(1, 36, 1).double()
    h = selective_scan(impulse, delta, block.A, ones, ones)
    assert (h[:, 0] > 0).all() and (h[:, 1:] <= eta * h[:, :-1] * (1 + 1e-12)).all()


class CountElements(TorchDispatchMode):
    total = 0

    def __torch_dispatch__(self, operator, types, arguments=(), keywords=None):
        result = operator(*arguments, **(keywords or {}))
        self.total += sum(leaf.numel() for leaf in tree_flatten(result)[0] if torch.is_tensor(leaf))
        return result


def test_cost_is_linear_in_the_number_of_tokens(monkeypatch):
    """Eq. 28-29, counted on the references, since a counter cannot see inside a kernel."""
    monkeypatch.setattr('mm_ssm.layers.car.affinity_aggregate', lambda *args: affinity_aggregate(*args, 'reference'))
    block, costs = CPMBlock(8, ARCH, scan_backend='reference'), []
    for height in 8, 16, 24, 32:
        with FlopCounterMode(display=False) as flops, CountElements() as elements:
            block(torch.randn(1, height, 5, 8)).sum().backward()
        costs.append([flops.get_total_flops(), elements.total])
        block.zero_grad()
    growth = torch.tensor(costs).diff(dim=0)
    assert (growth > 0).all() and (growth == growth[0]).all()


@needs_dynamo
def test_a_block_compiles_to_one_graph():
    block, x = CPMBlock(8, ARCH), torch.randn(2, 3, 5, 8)
    block(x)
    expected = block.eval()(x)
    compiled = torch.compile(block, fullgraph=True, backend='aot_eager')
    torch.testing.assert_close(compiled(x), expected)
    block.train()
    compiled(x).sum().backward()
    assert block.ssr.grouping.updates == 2


@needs_dynamo
@torch.no_grad()
def test_a_block_compiled_for_any_size_does_not_compile_again():
    torch.compiler.reset()
    block, graphs = CPMBlock(8, ARCH).eval(), []
    compiled = torch.compile(
        block, fullgraph=True, dynamic=True, backend=lambda graph, _: graphs.append(graph) or graph
    )
    for size in (9, 11), (13, 10), (17, 23):
        x = torch.randn(2, *size, 8)
        torch.testing.assert_close(compiled(x), block(x))
    assert len(graphs) == 1


@pytest.mark.parametrize('kind', ['forward', 'forward_pre', 'full_backward', 'full_backward_pre'])
@pytest.mark.parametrize('for_all', [False, True])
@pytest.mark.filterwarnings('ignore:Full backward hook')
def test_a_hook_on_any_layer_runs(kind, for_all):
    block, x = CPMBlock(8, dataclasses.replace(ARCH, project=True)), torch.randn(2, 6, 6, 8, requires_grad=True)
    for name, layer in block.named_modules():
        if not isinstance(layer, torch.nn.Linear | torch.nn.Conv2d | torch.nn.LayerNorm):
            continue
        owner, verb = (torch.nn.modules.module, 'register_module') if for_all else (layer, 'register')
        called = []
        with getattr(owner, f'{verb}_{kind}_hook')(lambda module, *_, called=called: called.append(module)):
            block(x).sum().backward()
        assert layer in called, name
