"""Inference runs a block as fused kernels, and must not be told apart from calling its layers."""

import copy

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st
from torch import nn
from torch.autograd import forward_ad
from torch.nn.utils import parametrizations, prune

from mm_ssm.layers import HSS, SASS, HAMSABlock, SelfAttention
from mm_ssm.layers.stems import StridedConv
from tests.ops.op_contract import assert_close, quick_property

pytestmark = pytest.mark.skipif(not torch.backends.mkl.is_available(), reason='only then are the kernels used')


def build(width=16, ratio=2, mixer=None, **rates):
    torch.manual_seed(0)
    block = HAMSABlock(width, mixer or HSS(width, SASS(width, (5, 5))), ratio, **rates).eval()
    for norm in block.norm1, block.norm2:
        nn.init.normal_(norm.weight), nn.init.normal_(norm.bias)
    return block


def check(block, x, operator='aten::linear'):
    expected, before = copy.deepcopy(block).double()(x.double()), x.clone()
    with torch.no_grad(), torch.autograd.profiler.profile() as profile:
        assert_close({'out': block(x)}, {'out': expected.detach()}, 1e-5)
    assert torch.equal(x, before)
    return sum(event.name == operator for event in profile.function_events)


@quick_property
@given(
    batch=st.integers(1, 4),
    height=st.integers(1, 40),
    columns=st.integers(1, 40),
    width=st.sampled_from([16, 32, 48]),
    ratio=st.integers(1, 9),
)
@example(batch=2, height=31, columns=61, width=16, ratio=9)  # bands that cross from one image to the next
@example(batch=1, height=16, columns=230, width=16, ratio=1)  # rows longer than a block of tokens
@example(batch=40, height=7, columns=7, width=16, ratio=2)  # several images a band
@example(batch=1, height=3, columns=1, width=336, ratio=1)  # deeper than a panel
def test_the_kernels_equal_the_layers(batch, height, columns, width, ratio):
    block = build(width, ratio)
    assert check(block, torch.randn(batch, width, height, columns).permute(0, 2, 3, 1) + 3) == 0


@pytest.mark.parametrize('count', [2, 3, 7, 64])
def test_any_number_of_threads_and_no_uninitialised_memory(count, monkeypatch):
    monkeypatch.setattr(torch, 'get_num_threads', lambda: count)
    monkeypatch.setattr('mm_ssm.ops.cpu.threads._MIN_PART_SECONDS', 1e-9)
    monkeypatch.setattr('mm_ssm.ops.hamsa_block.numba_backend.empty', lambda *s: torch.full(s, torch.nan).numpy())
    assert check(build(48, 9), torch.randn(2, 31, 33, 48)) == 0
    assert check(StridedConv(16, 32, 3, 2), torch.randn(2, 41, 33, 16), 'aten::conv2d') == 0


@quick_property
@given(batch=st.integers(1, 3), height=st.integers(1, 40), columns=st.integers(1, 40), size=st.integers(2, 3))
def test_the_strided_convolution_equals_torchs(batch, height, columns, size):
    torch.manual_seed(0)
    layer, x = StridedConv(48, 32, size, 2), torch.randn(batch, 48, height, columns).permute(0, 2, 3, 1)
    nn.init.normal_(layer.norm.weight), nn.init.normal_(layer.norm.bias)
    assert check(layer, x, 'aten::conv2d') == 0
    assert check(layer.to(memory_format=torch.channels_last), x, 'aten::conv2d') == 0


@pytest.mark.parametrize('option', [{'stride': (1, 2)}, {'dilation': (2, 2)}, {'padding_mode': 'reflect'}], ids=str)
def test_a_changed_convolution_keeps_its_effect(option):
    layer = StridedConv(16, 16, 3, 2)
    vars(layer.conv).update(option)
    check(layer, torch.randn(2, 9, 8, 16))


@pytest.mark.parametrize(
    ('block', 'linears'),
    [
        (lambda: build(24), 6),
        (lambda: build(ratio=1.5), 2),
        (lambda: build(mixer=SelfAttention(16, 2)), 2),
        (lambda: build(mixer=HSS(16, nn.Identity())), 0),
        (lambda: build(mixer=HSS(16, nn.Identity(), gating_branch=False)), 3),
    ],
    ids=['width', 'hidden', 'attention', 'no-sass', 'no-branch'],
)
def test_a_half_that_the_kernels_do_not_take_calls_its_layers(block, linears):
    block = block()
    assert check(block, torch.randn(2, 5, 6, len(block.norm1.weight))) == linears


@torch.no_grad()
def test_a_nan_stays_in_its_image():
    block, x = build(), torch.randn(3, 4, 5, 16)
    x[1, 0, 0, 0] = x[1, -1, -1, 0] = torch.nan
    assert block(x).isnan().flatten(1).any(1).tolist() == [False, True, False]


def same_with_and_without_gradients(block, x):
    torch.manual_seed(1)
    expected = block(x)
    torch.manual_seed(1)
    with torch.no_grad():
        torch.testing.assert_close(block(x), expected)
    return expected


@pytest.mark.parametrize('name', [name for name, _ in build().named_modules() if name != 'ffn.depthwise'])
@pytest.mark.parametrize('how', ['hook', 'pre-hook', 'forward'])
def test_whatever_intercepts_a_layer_keeps_its_effect(name, how):
    block, x = build(), torch.randn(2, 5, 6, 16)
    before, layer = block(x), block.get_submodule(name)
    if how == 'hook':
        layer.register_forward_hook(lambda _, __, out: out.sin())
    elif how == 'pre-hook':
        layer.register_forward_pre_hook(lambda _, inputs: inputs[0].sin())
    else:
        layer.forward = lambda x, forward=layer.forward: forward(x).sin()
    assert not torch.allclose(same_with_and_without_gradients(block, x), before)


@pytest.mark.parametrize(
    'change',
    [
        lambda block: block.ffn.expand.weight.data.mul_(2),
        lambda block: prune.l1_unstructured(block.mixer.w_y, 'weight', 0.5),
        lambda block: parametrizations.orthogonal(block.mixer.w_o),
        lambda block: setattr(block.ffn, 'reduce', nn.Sequential(block.ffn.reduce, nn.Tanh())),
        lambda block: setattr(block.mixer.w_u, 'bias', None),
        lambda block: setattr(block.norm2, 'eps', 1.0),
        lambda block: block.ffn.drop.train(),
        lambda block: block.drop[0].train(),
        lambda block: block.drop[1].train(),
    ],
    ids=['data', 'prune', 'parametrise', 'wrap', 'no-bias', 'eps', 'ffn-dropout', 'dropout', 'drop-path'],
)
def test_a_changed_layer_keeps_its_effect(change):
    block, x = build(drop_rate=0.5, drop_path_rate=0.5), torch.randn(4, 5, 6, 16)
    before = same_with_and_without_gradients(block, x)
    change(block)
    assert not torch.allclose(same_with_and_without_gradients(block, x), before)


@torch.no_grad()
def test_a_global_hook_sees_every_linear_layer():
    block, seen = build(), []
    with nn.modules.module.register_module_forward_hook(lambda layer, *_: seen.append(type(layer))):
        block(torch.randn(1, 3, 3, 16))
    assert seen.count(nn.Linear) == 6


@torch.no_grad()
def test_a_tangent_is_refused_and_never_dropped():
    block, x = build(), torch.randn(1, 3, 3, 16)
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match='jvp'):
        block(forward_ad.make_dual(x, x))


@torch.no_grad()
def test_a_map_of_the_wrong_width_is_refused():
    with pytest.raises(RuntimeError, match='normalized_shape'):
        build(32)(torch.randn(1, 3, 3, 16))
