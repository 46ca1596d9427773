# For GPUs. It has not been run on one, and its settings are not tuned.
_base_ = ['../_base_/distillation.py']

model = dict(
    data_preprocessor=dict(mean=[127.5], std=[64.0]),  # as in GeoSemba's medical configs
    backbone=dict(type='GeoSemba', arch='base', drop_path_rate=0.1),
)
