# For GPUs. It has not been run on one, and its settings are not tuned.
_base_ = ['../_base_/distillation.py']

model = dict(
    data_preprocessor=dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375]),  # as in HAMSA's configs
    backbone=dict(type='HAMSA', arch='s', img_size=224, drop_path_rate=0.1),
)
