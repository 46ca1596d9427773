# The supplement's recipe of §2.1. It reads label maps from <data_root>/label_maps: the published ones, or those of
#   python tools/label_maps.py THIS_CONFIG TEACHER CHECKPOINT
_base_ = [
    '../_base_/models/hamsa_cls.py',
    '../_base_/datasets/imagenet.py',
    '../_base_/schedules/cls_adamw.py',
    '../_base_/cls_runtime.py',
]

model = dict(
    type='TokenLabelingClassifier', backbone=dict(drop_rate=0.2), head=dict(type='TokenLabelingHead', drop_rate=0.2)
)
train_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(type='WithLabelMap', data_root=_base_.data_root + '/label_maps', transforms=_base_.augments),
    dict(type='Cutout', shape=56, pad_val=[104, 116, 124], prob=0.5),
    dict(type='PackInputs', algorithm_keys=['token_labels']),
]
train_dataloader = dict(dataset=dict(pipeline=train_pipeline))
param_scheduler = [{**_base_.warm_up, 'end': 10}, _base_.cosine]
