import pytest
import torch
import torch.nn.functional as F
from mmengine.logging import MMLogger

from mm_ssm.backbones import HAMSA, PlainHAMSA
from mm_ssm.engine import CheckpointError
from mm_ssm.layers import HSS, SASS, SelfAttention
from mm_ssm.ops import spectral_mix

PYRAMID = dict(stem_width=8, widths=(8, 16, 16, 24), depths=(1, 1, 1, 1), heads=(1, 2, 2, 2))
PLAIN = dict(width=16, layers=3, heads=2, patch_size=8)


@pytest.fixture(params=[(HAMSA, PYRAMID), (PlainHAMSA, PLAIN)], ids=['pyramid', 'plain'])
def build(request):
    torch.manual_seed(0)
    kind, arch = request.param
    return lambda **options: kind(**{'arch': arch, **options}).eval()


def test_a_block_follows_the_equations():
    torch.manual_seed(0)
    block, x = HAMSA(PYRAMID, img_size=(20, 24)).stages[0][0].eval(), torch.randn(2, 5, 6, 8)
    hss, ffn, z = block.mixer, block.ffn, block.norm1(x).flatten(1, 2)
    sass = hss.sass
    # At the stored size, the taps are the length-L kernel, turned so that offset 0 comes first.
    psi = sass.psi.flatten(1, 2).roll(-(2 * 6 + 3), 1) / 30**0.5
    mixed = spectral_mix(F.silu(hss.w_u(z)), psi, sass.w_g, sass.b_g, sass.w_1, sass.w_2, 'reference')
    middle = x + hss.w_o(hss.w_y(mixed) * F.silu(hss.w_v(z))).view_as(x)
    hidden = ffn.depthwise(ffn.expand(block.norm2(middle)).permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
    expected = middle + ffn.reduce(F.gelu(hidden))
    for training in True, False:
        with torch.set_grad_enabled(training):
            torch.testing.assert_close(block(x), expected)


def test_attention_equals_torchs_own():
    ours, theirs, x = (
        SelfAttention(12, 3),
        torch.nn.MultiheadAttention(12, 3, batch_first=True),
        torch.randn(2, 3, 5, 12),
    )
    theirs.in_proj_weight, theirs.in_proj_bias, theirs.out_proj = ours.qkv.weight, ours.qkv.bias, ours.project
    torch.testing.assert_close(ours(x).flatten(1, 2), theirs(*[x.flatten(1, 2)] * 3)[0])


def test_attention_stands_where_it_is_asked_for():
    for backbone, expected in (
        (HAMSA(PYRAMID, attention_stages=(2, 3)), [HSS, HSS, SelfAttention, SelfAttention]),
        (PlainHAMSA(PLAIN, attention_layers=(1,)), [HSS, SelfAttention, HSS]),
    ):
        assert [type(stage[0].mixer) for stage in backbone.stages] == expected


@pytest.mark.parametrize(
    ('switch', 'gone'),
    [
        ('pulse_gate', {'w_g', 'b_g'}),
        ('kernel', {'psi'}),
        ('sagu_gate', {'w_2'}),
        ('gating_branch', {'w_v'}),
        ('spectral', {'sass', 'psi', 'w_g', 'b_g', 'w_1', 'w_2'}),
    ],
)
def test_an_ablation_removes_its_weights_and_the_rest_still_learn(build, switch, gone):
    full, ablated = build(), build(**{switch: False}).train()
    parts = [{part for name in model.state_dict() for part in name.split('.')} for model in (full, ablated)]
    assert parts[0] - parts[1] == gone
    sum(map_.sin().sum() for map_ in ablated(torch.randn(2, 3, 64, 64))).backward()
    assert all(p.grad.any() for p in ablated.parameters() if p.requires_grad)


@pytest.mark.parametrize('img_size', [64, 65, (96, 200)], ids=str)
@pytest.mark.parametrize('how', ['init_cfg', 'load_state_dict'])
@torch.no_grad()
def test_a_larger_img_size_loads_and_computes_the_same(build, tmp_path, img_size, how):
    source = build(img_size=(48, 64))
    for module in source.modules():
        if isinstance(module, SASS):
            module.psi.normal_()
    torch.save({'state_dict': source.state_dict(prefix='backbone.')}, path := tmp_path / 'weights.pth')
    backbone = build(img_size=img_size, init_cfg=dict(type='Pretrained', checkpoint=str(path)))
    backbone.init_weights() if how == 'init_cfg' else backbone.load_state_dict(source.state_dict())
    for size in (48, 64), (33, 40), (130, 70):
        images = torch.randn(1, 3, *size)
        torch.testing.assert_close(backbone(images), source(images), atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_a_smaller_img_size_computes_the_same_on_images_of_that_size(build):
    source, backbone, images = build(img_size=128), build(img_size=(40, 64)), torch.randn(1, 3, 40, 64)
    with pytest.warns(UserWarning, match='outer taps are dropped'):
        backbone.load_state_dict(source.state_dict())
    torch.testing.assert_close(backbone(images), source(images), atol=1e-4, rtol=1e-4)


def test_the_log_says_what_was_adapted(build, tmp_path, caplog, monkeypatch):
    monkeypatch.setattr(MMLogger.get_current_instance(), 'handlers', [caplog.handler])
    torch.save(build(img_size=64).state_dict(), path := tmp_path / 'weights.pth')
    build(img_size=128, in_channels=1, init_cfg=dict(type='Pretrained', checkpoint=str(path))).init_weights()
    log = caplog.text
    assert 'Loaded all' in log and 'from 3 input channels to 1' in log and 'kernels were padded' in log


def test_another_patch_size_is_not_mistaken_for_other_channels(tmp_path):
    torch.save(PlainHAMSA(PLAIN | dict(patch_size=16)).state_dict(), path := tmp_path / 'weights.pth')
    with pytest.raises(CheckpointError, match='stem.conv.weight has shape'):
        PlainHAMSA(PLAIN, init_cfg=dict(type='Pretrained', checkpoint=str(path))).init_weights()


@pytest.mark.parametrize('dtype', [torch.bfloat16, torch.float16, torch.float64], ids=str)
@torch.no_grad()
def test_a_converted_model_agrees_with_float32(build, dtype):
    if dtype == torch.float16 and torch.__version__ < '2.2':
        pytest.skip('this torch has no float16 layers on a CPU')
    backbone, images = build(img_size=64), torch.randn(1, 3, 56, 72)
    expected = backbone(images)[-1]
    actual = backbone.to(dtype)(images.to(dtype))[-1]
    assert actual.dtype == dtype and (actual - expected).norm() < expected.norm() * max(
        10 * torch.finfo(dtype).eps, 1e-5
    )
