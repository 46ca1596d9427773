# The supplement's recipe of §3.3. docs/classification.md says which settings are published and which are ours.
_base_ = [
    '../_base_/models/hamsa_cls.py',
    '../_base_/datasets/imagenet.py',
    '../_base_/schedules/cls_adamw.py',
    '../_base_/cls_runtime.py',
]

model = dict(train_cfg=dict(augments=[dict(type='Mixup', alpha=0.8), dict(type='CutMix', alpha=1.0)]))
data_preprocessor = dict(num_classes=1000)  # for their one-hot labels
