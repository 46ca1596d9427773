"""What every backbone promises."""

import copy
import math

import pytest
import torch
from mmengine.model import BaseModule
from mmengine.registry import MODELS

import mm_ssm  # noqa: F401
from mm_ssm.engine import CheckpointError

PYRAMID = dict(stem_width=8, widths=(8, 16, 16, 24), depths=(1, 2, 1, 1), heads=(1, 2, 2, 2))
PLAIN = dict(width=16, layers=4, heads=2)
SMALL = {
    'geosemba-tiny': dict(type='GeoSemba', arch='tiny'),
    'geosemba-tiny-0.2': dict(type='GeoSemba', arch='tiny-0.2'),
    'geosemba-narrow-base': dict(
        type='GeoSemba', arch=dict(width=8, groups=2, states=4, support=4, depths=(1, 2, 1, 1))
    ),
    'hamsa': dict(type='HAMSA', arch=PYRAMID, img_size=64),
    'hamsa-hybrid': dict(type='HAMSA', arch=PYRAMID, img_size=64, attention_stages=(2, 3)),
    'plain-hybrid': dict(type='PlainHAMSA', arch=PLAIN, img_size=64, attention_layers=(3,), out_indices=range(4)),
}
SHIPPED = {
    **{f'geosemba-{arch}': dict(type='GeoSemba', arch=arch) for arch in ('tiny', 'small', 'base')},
    **{f'hamsa-{arch}': dict(type='HAMSA', arch=arch) for arch in 'sbl'},
    **{f'plain-{arch}': dict(type='PlainHAMSA', arch=arch) for arch in ('ti', 'xs', 's', 'b')},
    **{f'hamsa-{arch}-hybrid': dict(type='HAMSA', arch=arch, attention_stages=(2, 3)) for arch in 'sbl'},
    **{
        f'plain-{arch}-hybrid': dict(type='PlainHAMSA', arch=arch, attention_layers=range(4, layers))
        for arch, layers in (('ti', 12), ('xs', 12), ('s', 19), ('b', 19))
    },
}


@pytest.fixture(params=SMALL.values(), ids=SMALL)
def build(request):
    torch.manual_seed(0)
    return lambda **options: MODELS.build(request.param | options)


def load(build, path, **options):
    backbone = build(**options, init_cfg=dict(type='Pretrained', checkpoint=str(path)))
    backbone.init_weights()
    return backbone


def train_once(backbone, images):
    sum(map_.sin().sum() for map_ in backbone(images)).backward()


def assert_same_state(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize('config', SHIPPED.values(), ids=SHIPPED)
def test_every_size_gives_maps_of_ceil_size_over_stride_cells_and_trains(config):
    backbone = MODELS.build(config)
    assert backbone.train() is backbone
    strides = (16,) if config['type'] == 'PlainHAMSA' else (4, 8, 16, 32)
    for size, training in ((32, 32), True), ((33, 67), False):
        with torch.set_grad_enabled(training):
            maps = backbone.train(training)(torch.randn(1, 3, *size))
        assert isinstance(maps, tuple)
        for map_, width, stride in zip(maps, backbone.out_channels, strides, strict=True):
            assert map_.shape == (1, width, *(math.ceil(side / stride) for side in size))
            assert map_.is_contiguous() and map_.isfinite().all()
        if training:
            sum(map_.sin().sum() for map_ in maps).backward()
    for name, parameter in backbone.named_parameters():
        assert parameter.requires_grad == (parameter.grad is not None), name
        assert not parameter.is_complex() and 0 <= backbone.get_layer_depth(name)[0] < sum(backbone.depths) + 2


@pytest.mark.parametrize('out_indices', [(0, 1, 2, 3), (3,), (-1, 0), 1])
def test_each_trainable_parameter_gets_a_gradient(build, out_indices):
    backbone = build(out_indices=out_indices, in_channels=1, drop_path_rate=0.1)
    train_once(backbone, torch.randn(2, 1, 40, 36))
    assert [name for name, p in backbone.named_parameters() if p.requires_grad != (p.grad is not None)] == []
    assert backbone.state_dict().keys() == build().state_dict().keys()


@pytest.mark.parametrize('fill', [torch.randn, torch.zeros], ids=['noise', 'blank'])
@pytest.mark.parametrize('autocast', [False, True])
def test_trains_on_one_smallest_image(build, fill, autocast):
    backbone = build()
    with torch.autocast('cpu', enabled=autocast):
        train_once(backbone, fill(1, 3, 32, 32))
    assert all(p.grad.isfinite().all() for p in backbone.parameters())


def test_in_eval_an_image_depends_on_nothing_else(build):
    backbone, images = build(drop_path_rate=0.5), torch.randn(3, 3, 48, 40)
    assert backbone.train() is backbone
    backbone(images)
    before = copy.deepcopy(backbone.eval())
    torch.testing.assert_close([map_[1:2] for map_ in backbone(images)], backbone(images[1:2]), atol=1e-4, rtol=1e-4)
    assert_same_state(backbone, before)


def test_frozen_stages_keep_their_weights_and_buffers(build):
    backbone = build(frozen_stages=1)
    before, optimizer = copy.deepcopy(backbone.state_dict()), torch.optim.SGD(backbone.parameters(), 0.1)
    train_once(backbone.train(), torch.randn(2, 3, 64, 64))
    optimizer.step()
    moved = {name.split('.')[1] for name, value in backbone.state_dict().items() if not value.equal(before[name])}
    assert moved == {'2', '3'}


def test_norm_eval_fixes_batch_statistics_only(build):
    backbone = build(norm_eval=True).train()
    before = copy.deepcopy(backbone.state_dict())
    backbone(torch.randn(2, 3, 64, 64))
    moved = {name.split('.')[-1] for name, value in backbone.state_dict().items() if not value.equal(before[name])}
    assert moved == {name.split('.')[-1] for name in before} & {'centres', 'updates'}


def test_with_cp_changes_neither_gradients_nor_buffers_and_saves_less(build):
    plain, recomputed, saved = build(drop_path_rate=0.3), build(drop_path_rate=0.3, with_cp=True), []
    recomputed.load_state_dict(plain.state_dict())
    for backbone in plain, recomputed:
        torch.manual_seed(1)
        saved.append([])
        with torch.autograd.graph.saved_tensors_hooks(lambda x: saved[-1].append(x.numel()) or x, lambda x: x):
            for _ in range(2):
                train_once(backbone, torch.randn(2, 3, 64, 48))
    assert_same_state(plain, recomputed)
    torch.testing.assert_close(*([p.grad for p in backbone.parameters()] for backbone in (plain, recomputed)))
    assert sum(saved[1]) < sum(saved[0]) / 2


def test_layer_depths_rise_from_the_stem_to_the_head(build):
    backbone = build()
    names = [name for name, _ in backbone.named_parameters() if name.startswith(('stem', 'stages'))]
    depths = [backbone.get_layer_depth(f'backbone.{name}', 'backbone.')[0] for name in names]
    count = sum(backbone.depths) + 2
    assert depths == sorted(depths) and set(depths) == set(range(count - 1))
    assert backbone.get_layer_depth('head.stem.weight', 'backbone.') == (count - 1, count)
    assert backbone.get_layer_depth('downsamples.0.norm.weight') == (backbone.depths[0], count)


def test_a_blanket_linear_init_leaves_the_steps_and_the_spectral_weights_alone(build):
    model = BaseModule(init_cfg=dict(type='Constant', layer='Linear', val=0))
    model.backbone = build()
    model.init_weights()
    assert not any(module.weight.any() for module in model.modules() if isinstance(module, torch.nn.Linear))
    special = [p for name, p in model.named_parameters() if name.endswith(('.delta_bias', '.psi', '.w_1'))]
    assert special and all(p.any() for p in special)


def test_other_input_channels_give_the_same_maps_for_a_grey_image(build, tmp_path):
    grey = torch.randn(2, 1, 48, 40)
    for saved, wanted in (3, 1), (3, 2), (3, 7), (1, 3):
        source = build(in_channels=saved).eval()
        torch.save(source.state_dict(), tmp_path / 'weights.pth')
        backbone = load(build, tmp_path / 'weights.pth', in_channels=wanted).eval()
        maps = [model.embed(grey.repeat(1, model.in_channels, 1, 1)) for model in (source, backbone)]
        torch.testing.assert_close(*maps, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    ('stored', 'prefix'), [('', None), ('backbone.', None), ('backbone.', 'backbone'), ('module.student.', 'student.')]
)
def test_pretrained_weights_load_from_a_backbone_or_a_whole_model(build, tmp_path, stored, prefix):
    source = build()
    source(torch.randn(2, 3, 64, 64))
    weights = source.state_dict(prefix=stored) | ({'head.weight': torch.ones(1)} if stored else {})
    torch.save({'state_dict': weights}, tmp_path / 'weights.pth')
    model = BaseModule()
    model.backbone = build(init_cfg=dict(type='Pretrained', checkpoint=str(tmp_path / 'weights.pth'), prefix=prefix))
    model.init_weights()
    assert_same_state(model.backbone, source)


@pytest.mark.parametrize(
    ('spoil', 'cause'),
    [
        (lambda weights: weights.popitem(), 'is missing'),
        (lambda weights: weights.update(extra=torch.ones(1)), 'extra is not in'),
        (lambda weights: weights.update({'norms.0.weight': torch.ones(3)}), r'norms.0.weight has shape \(3,\)'),
        (lambda weights: weights.update({f'teacher.{key}': weights.pop(key) for key in list(weights)}), 'with teacher'),
    ],
    ids=['missing', 'extra', 'shape', 'prefix'],
)
def test_pretrained_weights_that_do_not_fit_are_an_error(build, tmp_path, spoil, cause):
    spoil(weights := build().state_dict())
    torch.save(weights, tmp_path / 'weights.pth')
    with pytest.raises(CheckpointError, match=f'weights.pth.*{cause}'):
        load(build, tmp_path / 'weights.pth')


def test_a_run_folder_stands_for_its_best_checkpoint(build, tmp_path):
    source = build()
    torch.save({'state_dict': source.state_dict(prefix='backbone.')}, tmp_path / 'best_epoch_1.pth')
    assert_same_state(load(build, tmp_path), source)


def test_the_weights_of_every_other_backbone_are_refused(build, tmp_path):
    own = build().state_dict()
    others = [
        weights for config in SMALL.values() if (weights := MODELS.build(config).state_dict()).keys() != own.keys()
    ]
    assert len(others) == len(SMALL) - 1
    for weights in others:
        torch.save(weights, tmp_path / 'weights.pth')
        with pytest.raises(CheckpointError, match='weights.pth'):
            load(build, tmp_path / 'weights.pth')


@pytest.mark.parametrize(
    ('options', 'named'),
    [
        ({'arch': 'huge'}, 'tiny, small, base'),
        ({'arch': {'widht': 8}}, 'widht'),
        ({'arch': {'width': 10}}, 'groups'),
        ({'arch': {'depths': (1, 1)}}, 'depths'),
        ({'arch': {'keep_ratio': 0}}, 'keep_ratio'),
        ({'arch': {'stem': 'deep'}}, 'stem'),
        ({'type': 'HAMSA', 'arch': 'tiny'}, 's, b, l'),
        ({'type': 'HAMSA', 'arch': {'widths': (8, 8)}}, 'widths'),
        ({'type': 'HAMSA', 'arch': {'heads': (7, 7, 7, 7)}, 'attention_stages': (0,)}, 'heads'),
        ({'type': 'HAMSA', 'arch': PYRAMID, 'attention_stages': (3, 4)}, 'attention_stages'),
        ({'type': 'HAMSA', 'arch': PYRAMID, 'img_size': (0, 224)}, 'img_size'),
        ({'type': 'PlainHAMSA', 'arch': {'layers': 0}}, 'layers'),
        ({'type': 'PlainHAMSA', 'arch': PLAIN, 'attention_layers': (4,)}, 'attention_layers'),
        ({'out_indices': ()}, 'out_indices'),
        ({'out_indices': (4,)}, 'out_indices'),
        ({'frozen_stages': 4}, 'frozen_stages'),
        ({'drop_path_rate': 1}, 'drop_path_rate'),
        ({'drop_path': 0.1}, 'drop_path'),
    ],
)
def test_a_wrong_option_is_named(options, named):
    with pytest.raises((ValueError, TypeError), match=named):
        MODELS.build(dict(type='GeoSemba', arch='tiny') | options)


def test_images_with_other_channels_are_refused(build):
    with pytest.raises(ValueError, match='in_channels = 3'):
        build()(torch.randn(1, 1, 32, 32))
