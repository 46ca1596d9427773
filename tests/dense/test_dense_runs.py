"""The shipped configs on real data, from the command line to the host's own metric."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import mmengine
import numpy as np
import pytest
from PIL import Image

import mm_ssm
from mm_ssm.doctor.parts import PARTS
from mm_ssm.engine import load_config
from tests.dense import small
from tests.dense.small import DETECTORS, UPERNET
from tests.isolation import forget_runs
from tests.scripts import TOOLS, script


def test_upernet_with_the_multi_scale_test(data_root, tmp_path):
    options = small.upernet(data_root)
    options |= {f'tta_pipeline.1.transforms.0.{index}.scale': (512, 32 + 16 * index) for index in range(6)}
    options['test_dataloader.dataset.indices'] = [2]
    metrics = small.train_and_test(UPERNET, options, tmp_path, '--tta', '--out', tmp_path / 'out')
    assert {'aAcc', 'mIoU', 'mAcc'} <= metrics.keys()
    assert np.shape(Image.open(tmp_path / 'out/ADE_val_00000003.png')) == (300, 400)


@pytest.mark.parametrize('name', DETECTORS)
def test_detector(name, data_root, tmp_path):
    options = small.detector(name, data_root, channels=64)  # GFL's 32 groups need two values each in a 1 x 1 map
    metrics = small.train_and_test(DETECTORS[name], options, tmp_path, '--out', tmp_path / 'out.pkl')
    assert 'coco/bbox_mAP' in metrics and ('coco/segm_mAP' in metrics) == ('mask' in name)
    assert [len(image['pred_instances']['bboxes']) for image in mmengine.load(tmp_path / 'out.pkl')] == [5] * 10


def test_upernet_on_busi_when_one_image_is_left_over(data_root, tmp_path):
    options = small.upernet_model(64) | {'data_root': data_root / 'busi', 'train_cfg.max_epochs': 1}
    options |= small.under('train_dataloader', batch_size=2, persistent_workers=False)
    options |= {'train_dataloader.dataset.indices': 5, 'train_dataloader.dataset.pipeline.2.size': (64, 64)}
    options |= small.under('test_dataloader.dataset', indices=3, **{'pipeline.1.scale': (64, 64)})
    config = mm_ssm.config('hamsa/hamsa-s_upernet_1xb8-120e_busi-512x512.py')
    assert 'lesion_Dice' in small.train_and_test(config, options, tmp_path)


def train_and_test_with_the_hosts_scripts(host, config, options, folder):
    """Training has a process of its own, where nothing but the config can have imported mm_ssm."""
    tools = Path(importlib.import_module(host).__file__).parent / '.mim/tools'
    load_config(config, options).dump(folder / 'small.py')
    train = [sys.executable, tools / 'train.py', folder / 'small.py', '--work-dir', folder / 'train']
    subprocess.run(train, check=True, env={**os.environ, 'PYTHONPATH': str(TOOLS.parent)})
    checkpoint = small.last_checkpoint(folder / 'train')
    assert script(tools / 'test.py', folder / 'small.py', checkpoint, '--work-dir', folder / 'test') == 0
    forget_runs()
    return str(folder / 'small.py'), checkpoint, small.logged_metrics(folder / 'test')


def test_mmsegs_own_scripts_and_inferencers(data_root, tmp_path):
    from mmseg.apis import MMSegInferencer, inference_model, init_model

    options = small.upernet(data_root) | {'test_pipeline.1.scale': (256, 64)}
    config, checkpoint, metrics = train_and_test_with_the_hosts_scripts('mmseg', UPERNET, options, tmp_path)
    assert 'mIoU' in metrics
    image = str(data_root / 'ade20k/ADEChallengeData2016/images/validation/ADE_val_00000003.jpg')
    labels = MMSegInferencer(config, checkpoint, device='cpu')(image)['predictions']
    result = inference_model(init_model(config, checkpoint, device='cpu'), image)
    assert labels.shape == (300, 400) and np.array_equal(labels, result.pred_sem_seg.data[0])


def test_mmdets_own_scripts_and_inferencers(data_root, tmp_path):
    from mmdet.apis import DetInferencer, inference_detector, init_detector

    options = small.detector('mask-rcnn', data_root)
    config, checkpoint, metrics = train_and_test_with_the_hosts_scripts(
        'mmdet', DETECTORS['mask-rcnn'], options, tmp_path
    )
    assert 'coco/segm_mAP' in metrics
    image = str(data_root / 'coco/val2017/000000037777.jpg')
    (found,) = DetInferencer(config, checkpoint, device='cpu')(image)['predictions']
    result = inference_detector(init_detector(config, checkpoint, device='cpu'), image).pred_instances
    assert result.masks.shape == (5, 230, 352) and np.allclose(found['bboxes'], result.bboxes, atol=1e-3)


def users_config(folder, base, model):
    (folder / 'mine.py').write_text(f"_base_ = [{base!r}]\ncustom_imports = dict(imports=['mm_ssm'])\n{model = }\n")
    return folder / 'mine.py'


@pytest.mark.skipif(
    'onedl-mmsegmentation' in PARTS['mmseg'].installed(), reason='onedl-mmengine looks for the stock package only'
)
def test_a_users_mmseg_base(data_root, tmp_path):
    backbone = dict(_delete_=True, type='PlainHAMSA', arch=dict(width=16, layers=4), out_indices=(0, 1, 2, 3))
    heads = dict(decode_head=dict(in_channels=[16] * 4), auxiliary_head=dict(in_channels=16))
    model = dict(pretrained=None, backbone=backbone, neck=dict(in_channels=[16] * 4, out_channels=16), **heads)
    config = users_config(tmp_path, 'mmseg::vit/vit_vit-b16_mln_upernet_8xb2-160k_ade20k-512x512.py', model)
    options = {
        key: value for key, value in small.upernet(data_root).items() if 'arch' not in key and 'in_ch' not in key
    }
    options |= {f'{split}_dataloader.persistent_workers': False for split in ('train', 'val', 'test')}
    assert 'mIoU' in small.train_and_test(config, options, tmp_path)


def test_a_users_mmdet_base(data_root, tmp_path):
    model = dict(backbone=dict(_delete_=True, type='HAMSA'))
    config = users_config(tmp_path, 'mmdet::mask_rcnn/mask-rcnn_r50_fpn_1x_coco.py', model)
    options = small.detector('mask-rcnn', data_root)
    del options['model.backbone.arch._delete_']
    options |= {f'{split}_dataloader.persistent_workers': False for split in ('train', 'val', 'test')}
    assert 'coco/segm_mAP' in small.train_and_test(config, options, tmp_path)
