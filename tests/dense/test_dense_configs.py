"""What the UperNet and detector configs promise, short of running them."""

import re
from pathlib import Path

import pytest
import torch
from mmdet.testing import demo_mm_inputs
from mmengine.config import Config
from mmengine.registry import MODELS, DefaultScope

from mm_ssm.engine import load_config
from tests.dense import small
from tests.dense.small import DETECTORS, UPERNET

ROOT = Path(__file__).parents[2]
CONFIGS = sorted([*ROOT.glob('configs/*/*_coco.py'), *ROOT.glob('configs/*/*_upernet_*.py')])


def build(model, scope):
    with DefaultScope.overwrite_default_scope(scope):
        return MODELS.build(model)


def advised_options(path, checkpoint):
    first, second = Path(path).read_text().splitlines()[:2]
    assert 'ImageNet weights. None are published' in first and 'from scratch' in first
    return {key: value.replace('FILE', str(checkpoint)) for key, value in re.findall(r'(\S+)=(\S+)', second)}


@pytest.mark.parametrize('path', CONFIGS, ids=lambda path: path.stem)
def test_no_config_seems_to_load_weights_and_each_says_how_to(path):
    assert 'init_cfg' not in load_config(path).pretty_text
    backbone = load_config(path, advised_options(path, 'mine.pth')).model.backbone
    assert backbone.init_cfg == dict(type='Pretrained', checkpoint='mine.pth')


@pytest.mark.parametrize('path', CONFIGS, ids=lambda path: path.stem)
def test_necks_and_heads_name_the_backbones_widths(path):
    model = load_config(path).model
    with torch.device('meta'):
        widths = build(model.backbone, 'mmengine').out_channels
    assert (model.get('neck') or model.decode_head).in_channels == widths
    assert 'auxiliary_head' not in model or model.auxiliary_head.in_channels == widths[2]


@pytest.mark.parametrize('name', ['upernet', 'retinanet'])
def test_the_advised_options_load_a_classifiers_weights(name, tmp_path):
    source = build(dict(type='HAMSA', arch=small.ARCH, img_size=64, out_indices=(3,)), 'mmengine').state_dict()
    torch.save(dict(state_dict={f'backbone.{key}': value for key, value in source.items()}), tmp_path / 'in1k.pth')
    path = DETECTORS.get(name, UPERNET)
    options = small.detector_model(name) if name in DETECTORS else small.upernet_model(64)
    cfg = load_config(path, options | advised_options(path, tmp_path / 'in1k.pth'))
    model = build(cfg.model, cfg.default_scope)
    model.init_weights()
    torch.testing.assert_close(model.backbone.state_dict(), source, rtol=0, atol=0)


@pytest.mark.parametrize('name', DETECTORS)
def test_a_detector_is_the_hosts_own_and_trains_every_weight(name, tmp_path):
    """Our bases lean on the host's defaults, so they are held to the losses and boxes of its stock configs."""
    folder = name.replace('cascade-mask', 'cascade').replace('-', '_')
    (tmp_path / 'stock.py').write_text(f"_base_ = ['mmdet::{folder}/{name}_r50_fpn_1x_coco.py']\n")
    options = {key: value for key, value in small.detector_model(name).items() if key.startswith('model.')}
    ours, stock = load_config(DETECTORS[name], options).model, Config.fromfile(tmp_path / 'stock.py')
    stock.merge_from_dict({key: value for key, value in options.items() if '.backbone.' not in key})
    stock.model.backbone = {**ours.backbone, 'out_indices': (0, 1, 2, 3)}
    stock.model.neck.in_channels = small.WIDTHS

    results = []
    for model in (stock.model, ours):
        with DefaultScope.overwrite_default_scope('mmdet'):
            torch.manual_seed(0)
            model = MODELS.build(model)
            model.init_weights()
            batch = demo_mm_inputs(2, [[3, 128, 160]] * 2, num_items=[3, 5], with_mask=True)
            batch = model.data_preprocessor(batch, training=True)
            total, losses = model.parse_losses(model(**batch, mode='loss'))
            with torch.no_grad():
                found = model.eval()(**batch, mode='predict')[0].pred_instances
        results.append((losses, found.bboxes, found.scores))
    torch.testing.assert_close(*results)
    total.backward()
    # DDP stops at a trainable parameter that gets no gradient.
    assert not [key for key, weight in model.named_parameters() if weight.requires_grad and weight.grad is None]


@pytest.mark.parametrize('name', DETECTORS)
def test_only_the_long_schedules_are_multi_scale_and_only_mask_heads_load_masks(name):
    cfg = load_config(DETECTORS[name])
    train, test = cfg.train_dataloader.dataset.pipeline, cfg.test_dataloader.dataset.pipeline
    assert (train[2].type == 'RandomResize') == (cfg.train_cfg.max_epochs == 36)
    assert train[1].get('with_mask', False) == test[2].get('with_mask', False) == ('mask' in name)
