# Trains from scratch in minutes on two CPU cores.
_base_ = ['../_base_/models/geosemba.py', '../_base_/datasets/busi.py', '../_base_/seg_runtime.py']

model = dict(backbone=dict(arch='tiny', drop_path_rate=0.1), decode_head=dict(arch='tiny', drop_path_rate=0.1))

size = (96, 96)
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='LoadAnnotations'),
    dict(type='RandomWarp', size=size, degrees=15, zoom=(0.8, 1.3), stretch=1.25, shift=0.1),
    # Never upside down: in ultrasound the probe is on top and shadows fall below.
    dict(type='RandomFlip', prob=0.5, direction='horizontal'),
    dict(type='RandomIntensity', gamma=1.3, contrast=1.25, brightness=0.08),
    dict(type='PackSegInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='Resize', scale=size, keep_ratio=False, interpolation='area'),
    dict(type='LoadAnnotations'),
    dict(type='PackSegInputs'),
]
tta_pipeline = [*test_pipeline[:2], _base_.tta_pipeline[-1]]  # noqa: F821
# The model needs all cores, so there are no loader workers, and each image is decoded once.
train_dataloader = dict(
    batch_size=8, num_workers=0, persistent_workers=False, dataset=dict(cache=True, pipeline=train_pipeline)
)
val_dataloader = dict(dataset=dict(cache=True, pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(pipeline=test_pipeline))

optim_wrapper = dict(
    type='OptimWrapper',
    constructor='MergedGroupsConstructor',
    optimizer=dict(type='AdamW', lr=2e-3, weight_decay=0.05),
    paramwise_cfg=dict(
        norm_decay_mult=0.0,
        bias_decay_mult=0.0,
        custom_keys={name: dict(decay_mult=0.0) for name in ('A_log', 'D_skip', 'delta_bias')},
    ),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.02, end=150, by_epoch=False),
    # Without an end of its own, it follows max_epochs.
    dict(type='CosineAnnealingLR', by_epoch=False),
]
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=120, val_interval=4)
default_hooks = dict(checkpoint=dict(interval=4))
