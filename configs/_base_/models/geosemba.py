model = dict(
    type='EncoderDecoder',
    # One mean and deviation serve any number of channels; size_divisor=1 pads a batch only to its largest image.
    data_preprocessor=dict(type='MedicalDataPreProcessor', mean=[127.5], std=[64.0], bgr_to_rgb=True, size_divisor=1),
    backbone=dict(type='GeoSemba', arch='base', in_channels=3),
    decode_head=dict(
        type='GeoSembaHead',
        arch='base',
        num_classes=2,
        loss_decode=dict(type='DiceBCELoss', dice_weight=1.0, bce_weight=1.0),
    ),
    test_cfg=dict(mode='whole'),
)
