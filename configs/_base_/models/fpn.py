# What the four detectors share: HAMSA-S under a five-level feature pyramid.
model = dict(
    data_preprocessor=dict(
        type='DetDataPreprocessor',
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
        pad_size_divisor=32,
    ),
    backbone=dict(type='HAMSA', arch='s', img_size=224, drop_path_rate=0.1),
    neck=dict(type='FPN', in_channels=[64, 128, 320, 448], out_channels=256, num_outs=5),
)
