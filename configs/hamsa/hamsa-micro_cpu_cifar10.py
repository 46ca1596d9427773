# Trains from scratch on two CPU cores. The run has no validation, so the test set chooses nothing.
_base_ = ['../_base_/models/hamsa_cls.py', '../_base_/schedules/cls_adamw.py', '../_base_/cls_runtime.py']

model = dict(
    backbone=dict(
        type='PlainHAMSA',
        arch=dict(_delete_=True, width=64, layers=3, heads=2, ffn_ratio=2, patch_size=4),  # 8 x 8 tokens
        img_size=32,
    ),
    head=dict(num_classes=10, in_channels=64),
)

data_root = 'data/cifar10'
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='PadCropFlip', crop_size=32, padding=3),
    dict(type='PackInputs', meta_keys=()),  # training reads none of them
]
test_pipeline = [dict(type='LoadImageFromFile'), dict(type='Resize', scale=32), dict(type='PackInputs')]
train_dataloader = dict(
    batch_size=64,
    persistent_workers=False,
    dataset=dict(type='CIFAR10Images', data_root=data_root, split='train', pipeline=train_pipeline),
    sampler=dict(type='DefaultSampler', shuffle=True),
)
test_dataloader = dict(
    batch_size=100,
    persistent_workers=False,
    dataset=dict(type='CIFAR10Images', data_root=data_root, split='test', pipeline=test_pipeline),
    sampler=dict(type='DefaultSampler', shuffle=False),
)
test_evaluator = dict(type='Accuracy', topk=1)
val_cfg = None

optim_wrapper = dict(optimizer=dict(lr=3e-3))
param_scheduler = [{**_base_.warm_up, 'end': 2}, _base_.cosine]
train_cfg = dict(max_epochs=25)
auto_scale_lr = dict(base_batch_size=64)
