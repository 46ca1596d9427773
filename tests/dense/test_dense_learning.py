"""Gradients, targets and metrics line up from end to end: small models learn a few real images by heart."""

import json

import pytest

from tests.dense import small

pytestmark = pytest.mark.slow
PICTURES = (391895, 522418, 224736, 483108)  # 14 objects of 9 classes, none too small to see at 128 px


def test_mask_rcnn_overfits_a_few_coco_images(data_root, tmp_path):
    truth = json.loads((data_root / 'coco/annotations/instances_train2017.json').read_text())
    truth['images'] = [image for image in truth['images'] if image['id'] in PICTURES]
    truth['annotations'] = [item for item in truth['annotations'] if item['image_id'] in PICTURES]
    (few := tmp_path / 'few.json').write_text(json.dumps(truth))

    options = small.detector('mask-rcnn', data_root, size=128)
    options |= {f'{split}_dataloader.dataset.ann_file': few for split in ('train', 'test')}
    options |= {'test_evaluator.ann_file': few, 'test_dataloader.dataset.data_prefix.img': 'train2017/'}
    options |= {'model.rpn_head.anchor_generator.scales': [4], 'model.backbone.drop_path_rate': 0.0}
    options |= small.under('model.test_cfg.rcnn', score_thr=0.05, max_per_img=20)
    options |= {'train_cfg.max_epochs': 200, 'default_hooks.checkpoint.interval': 200}
    options |= {'optim_wrapper.optimizer.lr': 2e-3, 'param_scheduler.0.end': 30, 'param_scheduler.1.milestones': [170]}
    metrics = small.train_and_test(small.DETECTORS['mask-rcnn'], options, tmp_path)
    print(metrics)
    assert metrics['coco/bbox_mAP_50'] > 0.5 and metrics['coco/segm_mAP_50'] > 0.5


def test_upernet_overfits_the_ade20k_images(data_root, tmp_path):
    options = small.upernet(data_root, size=96, channels=32)
    # Whole images at one scale: 96 x 128 or a little more, cropped to that.
    options |= small.under('train_dataloader.dataset.pipeline', **{'2.ratio_range': (1, 1), '3.crop_size': (96, 128)})
    options |= {'model.data_preprocessor.size': (96, 128), 'model.backbone.drop_path_rate': 0.0}
    options |= {'train_dataloader.batch_size': 3, 'train_cfg.max_iters': 300}
    options |= {'optim_wrapper.optimizer.lr': 4e-3, 'param_scheduler.0.end': 20}
    metrics = small.train_and_test(small.UPERNET, options, tmp_path)
    print(metrics)
    assert metrics['aAcc'] >= 90
