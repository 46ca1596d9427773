"""Counts against sums worked out by hand."""

import copy

import pytest
import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from mm_ssm.analysis import count_model
from mm_ssm.backbones import HAMSA, GeoSemba
from mm_ssm.layers import CAR, SASS, SelfAttention


class Call(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


@pytest.mark.parametrize(
    ('layer', 'shape', 'kind', 'macs'),
    [
        (nn.Conv2d(4, 6, 3, stride=2, padding=1, groups=2), (2, 4, 10, 8), 'convolution', 2 * 6 * 5 * 4 * 2 * 9),
        (nn.ConvTranspose2d(4, 6, 2, stride=2), (1, 4, 5, 3), 'convolution', 5 * 3 * 4 * 6 * 4),
        (nn.Linear(5, 7), (2, 3, 5), 'matrix product', 6 * 5 * 7),
        (Call(lambda x: x @ x.mT), (2, 3, 5), 'matrix product', 2 * 3 * 3 * 5),
        (Call(lambda x: x.cfloat() @ x.cfloat().T), (3, 5), 'matrix product', 4 * 3 * 3 * 5),
        (Call(torch.fft.rfft), (3, 16), 'fft', 3 * 16 * 4),
        (Call(lambda x: torch.fft.ifft(x.cfloat())), (3, 16), 'fft', 3 * 2 * 16 * 4),
        (Call(lambda x: torch.fft.irfft2(torch.fft.rfft2(x))), (3, 4, 8), 'fft', 2 * 3 * 32 * 5),
    ],
)
def test_plain_operators(layer, shape, kind, macs):
    assert count_model(layer, shape).kinds == {kind: macs}


@pytest.mark.parametrize(
    ('off', 'fft', 'rows'),
    [
        ({}, 2 * 16 * 4 + 4 * 16, 9 + 32 + 16),
        (dict(kernel=False), 2 * 16 * 4, 9 + 32 + 16),
        (dict(pulse_gate=False), 2 * 16 * 4 + 4 * 16, 32 + 16),
        (dict(sagu_gate=False), 2 * 16 * 4 + 4 * 16, 9 + 32),
    ],
)
def test_sass_on_16_tokens_of_6_channels(off, fft, rows):
    cost = count_model(SASS(6, (7, 7), **off), (3, 2, 8, 6))
    assert cost.kinds == {'fft': 3 * 6 * fft, 'spectral gates': 3 * 6 * 6 * rows}


def test_attention_on_15_tokens_of_8_channels():
    cost = count_model(SelfAttention(8, heads=2), (1, 3, 5, 8))
    assert cost.kinds == {'attention': 2 * 15 * 15 * 8, 'matrix product': 15 * 8 * 8 * 4}


def test_affinity_of_30_tokens_in_2_groups_with_9_keys_and_16_values():
    cost = count_model(CAR(8, groups=2, key_size=3, support=4, keep=6), (1, 5, 6, 8))
    assert cost.kinds['affinity'] == 30 * 2 * (9 * 4 + 9 * 16 + 16 * 4)


@pytest.mark.parametrize('backend', ['auto', 'reference', 'mamba_ssm'])
def test_the_scan_counts_the_same_on_every_back_end(backend):
    for arch, numbers in ('tiny-0.2', 64 * 24 + 16 * 48 + 4 * 96 + 1 * 192), ('tiny', 4 * 96 + 1 * 192):
        assert count_model(GeoSemba(arch, scan_backend=backend), (1, 3, 32, 32)).kinds['scan'] == 4 * 8 * numbers


def test_a_whole_hamsa():
    arch = dict(stem_width=4, widths=(8, 8, 8, 8), depths=(1, 0, 0, 0), ffn_ratios=(2, 2, 2, 2))
    cost = count_model(HAMSA(arch, img_size=32), (1, 3, 32, 32))
    stem = 256 * 4 * (3 * 49 + 2 * 4 * 9) + 64 * 8 * 4 * 9
    assert cost.kinds == {
        'convolution': stem + 64 * 16 * 9 + (16 + 4 + 1) * 8 * 8 * 9,
        'matrix product': 64 * (4 * 8 * 8 + 2 * 8 * 16),
        'spectral gates': (33 + 3 * 64) * 8 * 8,
        'fft': 8 * (2 * 64 * 6 + 4 * 64),
    }
    assert cost.macs == sum(cost.kinds.values()) == sum(part['macs'] for part in cost.parts.values())
    assert cost.parts['stem']['macs'] == stem and not cost.unused


def test_torchs_own_counter_agrees_where_it_knows_the_operators():
    model = HAMSA(dict(widths=(8, 16, 24, 32), depths=(1, 2, 1, 1)), spectral=False).eval()
    with FlopCounterMode(display=False) as counter:
        model(torch.randn(2, 3, 45, 70))
    assert 2 * count_model(model, (2, 3, 45, 70)).macs == counter.get_total_flops()


def test_what_is_left_out_is_listed():
    model = Call(lambda x: x.cumsum(0).relu().relu().T.clone())
    model.spare = nn.Linear(2, 3)
    cost = count_model(model, (4, 4))
    assert (cost.macs, cost.parameters, cost.uncounted, cost.unused) == (0, 9, {'relu': 2, 'cumsum': 1}, ['spare'])


def test_the_model_is_left_as_it_was_and_its_mode_does_not_matter():
    model = HAMSA(dict(widths=(8, 8, 8, 8), depths=(1, 1, 1, 1)), img_size=32, with_cp=True, drop_path_rate=0.5)
    weights = copy.deepcopy(model.state_dict())
    cost = count_model(model, (1, 3, 64, 64))
    torch.testing.assert_close(model.state_dict(), weights, rtol=0, atol=0)
    assert model.training
    with torch.inference_mode():
        model.eval()(torch.randn(1, 3, 64, 64))  # fills the caches
        assert count_model(model, (1, 3, 64, 64)) == cost
