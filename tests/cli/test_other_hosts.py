"""Users' own configs, with nothing of ours but the backbone."""

import json

import mmengine
import numpy as np
import pytest
from PIL import Image

from mm_ssm.cli import main
from tests.isolation import forget_runs

COMMON = """
custom_imports = dict(imports=['mm_ssm'])
backbone = dict(type='GeoSemba', arch='tiny', in_channels=channels)
widths = [24, 48, 96, 192]
train_dataloader = dict(batch_size=2, dataset=dataset, sampler=dict(type='DefaultSampler'))
test_dataloader = dict(batch_size=1, dataset=dataset, sampler=dict(type='DefaultSampler', shuffle=False))
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=1e-3))
train_cfg = dict(by_epoch=True, max_epochs=1)
test_cfg = dict()
"""
UPERNET = """
default_scope = 'mmseg'
dataset = dict(
    type='BaseSegDataset', img_suffix='.png', data_prefix=dict(img_path='images', seg_map_path='masks'),
    metainfo=dict(classes=('background', 'vessel')),
    pipeline=[
        dict(type='LoadImageFromFile', color_type='color' if channels == 3 else 'grayscale'),
        dict(type='LoadAnnotations'), dict(type='PackSegInputs')])
{common}
model = dict(
    type='EncoderDecoder', backbone=backbone, test_cfg=dict(mode='whole'),
    data_preprocessor=dict(type='SegDataPreProcessor', mean=[128], std=[64], size_divisor=1),
    decode_head=dict(type='UPerHead', in_channels=widths, in_index=[0, 1, 2, 3], channels=8, num_classes=2))
test_evaluator = dict(type='IoUMetric')
"""
CLASSIFIER = """
default_scope = 'mmpretrain'
dataset = dict(type='CustomDataset', data_root='.', pipeline=[dict(type='LoadImageFromFile'), dict(type='PackInputs')])
{common}
model = dict(
    type='ImageClassifier', backbone=backbone, neck=dict(type='GlobalAveragePooling'),
    head=dict(type='LinearClsHead', num_classes=2, in_channels=192))
test_evaluator = dict(type='Accuracy')
visualizer = dict(type='UniversalVisualizer')
"""
DETECTOR = """
_base_ = ['mmdet::_base_/models/retinanet_r50_fpn.py']
default_scope = 'mmdet'
dataset = dict(
    type='CocoDataset', ann_file='boxes.json', data_prefix=dict(img='images'), metainfo=dict(classes=('spot',)),
    pipeline=[
        dict(type='LoadImageFromFile'), dict(type='Resize', scale=(64, 64)), dict(type='LoadAnnotations'),
        dict(type='PackDetInputs')])
{common}
model = dict(
    backbone=dict(_delete_=True, **backbone), neck=dict(in_channels=widths, out_channels=8),
    bbox_head=dict(num_classes=1, in_channels=8, feat_channels=8), test_cfg=dict(score_thr=0.0))
test_evaluator = dict(type='CocoMetric', ann_file='boxes.json')
visualizer = dict(type='DetLocalVisualizer')
"""


@pytest.fixture
def train_and_test(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(template, size, *flags, channels=3):
        for folder, top in (('images', 256), ('masks', 2)):
            (tmp_path / folder).mkdir()
            for index in range(2):
                pixels = np.random.default_rng(index).integers(top, size=size, dtype=np.uint8)
                Image.fromarray(pixels).save(f'{folder}/{index}.png')
        (tmp_path / 'mine.py').write_text(
            template.format(common=COMMON).replace('\ndataset =', f'\n{channels = }\ndataset =')
        )
        assert main(['train', 'mine.py', '--traceback']) == 0
        forget_runs()
        assert main(['test', 'mine.py', 'work_dirs/mine/epoch_1.pth', '--traceback', *flags]) == 0

    return run


@pytest.mark.parametrize('channels', [1, 3])
def test_backbone_under_the_stock_upernet_at_drives_size(train_and_test, channels):
    train_and_test(UPERNET, (584, 565), '--out', 'out', channels=channels)
    assert np.shape(Image.open('out/0.png')) == (584, 565)


@pytest.mark.parametrize('tta', [[], ['--tta']])
def test_mmpretrain(train_and_test, tmp_path, tta):
    train_and_test(CLASSIFIER, (64, 64), '--out', 'out.pkl', *(tta or ['--show-dir', 'pictures']))
    assert [result['pred_score'].shape for result in mmengine.load('out.pkl')] == [(2,)] * 4
    assert tta or list(tmp_path.glob('pictures/*.png'))


@pytest.mark.parametrize('tta', [[], ['--tta']])
def test_mmdet_with_a_stock_base_config(train_and_test, tmp_path, tta):
    boxes = dict(
        info={},
        categories=[dict(id=1, name='spot')],
        images=[dict(id=n, file_name=f'{n}.png', width=64, height=64) for n in range(2)],
        annotations=[
            dict(id=n + 1, image_id=n, category_id=1, bbox=[8, 8, 32, 32], area=1024, iscrowd=0) for n in range(2)
        ],
    )
    (tmp_path / 'boxes.json').write_text(json.dumps(boxes))
    train_and_test(DETECTOR, (64, 64), '--out', 'out.pkl', *(tta or ['--show-dir', 'pictures']))
    assert [len(result['pred_instances']['bboxes']) > 0 for result in mmengine.load('out.pkl')] == [True, True]
    assert tta or list(tmp_path.glob('pictures/*.png'))
