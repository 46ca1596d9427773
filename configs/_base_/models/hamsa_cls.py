model = dict(
    type='ImageClassifier',
    backbone=dict(type='HAMSA', arch='s', img_size=224, out_indices=-1, drop_path_rate=0.1),
    head=dict(
        type='HAMSAClsHead',
        num_classes=1000,
        in_channels=448,
        loss=dict(type='LabelSmoothLoss', label_smooth_val=0.1, mode='original'),
    ),
)
data_preprocessor = dict(mean=[123.675, 116.28, 103.53], std=[58.395, 57.12, 57.375], to_rgb=True)
