"""Shipped configs for the three hosts, shrunk, on data whose test cases do not divide by two."""

import json

import numpy as np
from PIL import Image

from mm_ssm.medical.phantoms import write_phantoms

COMMON = """
geosemba = dict(_delete_=True, width=4, depths=(1, 1, 0, 1), decoder_depths=(1, 0, 0, 0), states=2, groups=2, support=4)
hamsa = dict(
    _delete_=True, stem_width=4, widths=(4, 8, 16, 32), depths=(1, 0, 1, 1), heads=(1,) * 4, ffn_ratios=(1,) * 4)
train_cfg = dict(max_epochs=1, val_interval=1)
param_scheduler = None
"""
CONFIGS = dict(
    mmseg="""
_base_ = [__import__('mm_ssm').config('geosemba/geosemba-tiny_cpu_busi-96x96.py')]
{common}
model = dict(backbone=dict(arch=geosemba, with_cp=True), decode_head=dict(arch=geosemba))
optim_wrapper = dict(accumulative_counts=2)
train_dataloader = dict(batch_size=2, dataset=dict(data_root='{root}/scans', indices=12))
val_dataloader = dict(dataset=dict(data_root='{root}/scans', split='test', skip_empty=False, indices=3))
test_dataloader = dict(dataset=dict(data_root='{root}/scans', indices=3))
""",
    mmpretrain="""
_base_ = [__import__('mm_ssm').config('_base_/cls_runtime.py')]
{common}
train_cfg = dict(by_epoch=True, max_epochs=2)
data_preprocessor = dict(mean=[128] * 3, std=[64] * 3)
hamsa.pop('_delete_')
model = dict(
    type='ImageClassifier',
    backbone=dict(type='HAMSA', arch=hamsa, img_size=64, out_indices=-1, attention_stages=[3], frozen_stages=0),
    head=dict(type='HAMSAClsHead', num_classes=2, in_channels=32))
optim_wrapper = dict(optimizer=dict(type='AdamW', lr=1e-3))
custom_hooks = [dict(type='EMAHook', momentum=0.5)]
dataset = dict(
    type='CustomDataset', data_root='{root}/pictures',
    pipeline=[dict(type='LoadImageFromFile'), dict(type='PackInputs')])
loader = dict(dataset=dataset, persistent_workers=False)
train_dataloader = dict(loader, batch_size=2, sampler=dict(type='DefaultSampler'))
val_dataloader = test_dataloader = dict(loader, sampler=dict(type='DefaultSampler', shuffle=False))
val_evaluator = test_evaluator = dict(type='Accuracy')
""",
    mmdet="""
_base_ = [__import__('mm_ssm').config('geosemba/mask-rcnn_geosemba-base_fpn_1x_coco.py')]
{common}
model = dict(
    backbone=dict(arch=geosemba),
    neck=dict(in_channels=[4, 8, 16, 32], out_channels=8, norm_cfg=dict(type='SyncBN')),
    rpn_head=dict(in_channels=8, feat_channels=8),
    roi_head=dict(
        bbox_roi_extractor=dict(out_channels=8),
        mask_roi_extractor=dict(out_channels=8),
        bbox_head=dict(num_classes=1, in_channels=8, fc_out_channels=8),
        mask_head=dict(num_classes=1, in_channels=8, conv_out_channels=8, num_convs=1)),
    train_cfg=dict(rpn_proposal=dict(max_per_img=20)),
    test_cfg=dict(rpn=dict(max_per_img=20), rcnn=dict(score_thr=0.0)))
train_pipeline, test_pipeline = _base_.train_pipeline, _base_.test_pipeline
train_pipeline[2]['scale'] = test_pipeline[1]['scale'] = (64, 64)
dataset = dict(data_root='{root}', ann_file='boxes.json', data_prefix=dict(img=''), metainfo=dict(classes=('spot',)))
train_dataloader = dict(num_workers=0, dataset=dict(dataset, pipeline=train_pipeline))  # inherits persistent_workers
val_dataloader = test_dataloader = dict(
    num_workers=0, persistent_workers=False, dataset=dict(dataset, pipeline=test_pipeline))
val_evaluator = test_evaluator = dict(ann_file='{root}/boxes.json', metric='bbox')
""",
)
SCORES = dict(mmseg='Dice', mmpretrain='accuracy/top1', mmdet='coco/bbox_mAP')


def write_runs(root):
    """Write `<host>.py` for each host, and their data. Return one of the pictures."""
    write_phantoms(root / 'scans', 24, size=40)
    rng, images, boxes = np.random.default_rng(0), [], []
    for index in range(7):
        (file := root / f'pictures/{"ab"[index % 2]}/{index}.png').parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(40 + 30 * index, size=(64, 64, 3), dtype=np.uint8)).save(file)
        images.append(dict(id=index, file_name=str(file), width=64, height=64))
        side = 32 + 4 * index  # so large that an untrained detector scores
        outline = [4, 4, 4 + side, 4, 4 + side, 4 + side, 4, 4 + side]
        box = dict(bbox=[4, 4, side, side], area=side**2, segmentation=[outline], iscrowd=0)
        boxes.append(dict(box, id=index + 1, image_id=index, category_id=1))
    coco = dict(info={}, categories=[dict(id=1, name='spot')], images=images, annotations=boxes)
    (root / 'boxes.json').write_text(json.dumps(coco))
    for host, text in CONFIGS.items():
        (root / f'{host}.py').write_text(text.format(common=COMMON, root=root))
    return file
