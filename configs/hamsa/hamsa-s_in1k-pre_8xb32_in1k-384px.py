# The recipe starts from ImageNet weights. None are published, so it stops unless you pass your own:
#   --cfg-options load_from=FILE

# A fine-tune of the 224 px classifier. The supplement names this size and gives no recipe, so this one is ours.
_base_ = [
    '../_base_/models/hamsa_cls.py',
    '../_base_/datasets/imagenet.py',
    '../_base_/schedules/cls_adamw.py',
    '../_base_/cls_runtime.py',
]

model = dict(backbone=dict(img_size=384))
default_hooks = dict(weights=dict(type='RequireWeightsHook'))

train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='RandomResizedCrop', scale=384, **_base_.bicubic),
    *_base_.augments[1:],
    dict(type='PackInputs'),
]
test_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='ResizeEdge', scale=384, edge='short', **_base_.bicubic),
    dict(type='CenterCrop', crop_size=384),
    dict(type='PackInputs'),
]
train_dataloader = dict(batch_size=32, dataset=dict(pipeline=train_pipeline))
val_dataloader = test_dataloader = dict(batch_size=32, dataset=dict(pipeline=test_pipeline))

optim_wrapper = dict(optimizer=dict(lr=1e-5, weight_decay=1e-8))
param_scheduler = [{**_base_.warm_up, 'end': 5}, _base_.cosine]
train_cfg = dict(max_epochs=30)
auto_scale_lr = dict(base_batch_size=256)
