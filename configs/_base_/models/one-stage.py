# What RetinaNet and GFL share: a dense head over strides 8 to 128.
_base_ = ['fpn.py']

model = dict(
    # Stride 4 is left out here and not by FPN's start_level: DDP stops if an unused output has weights of its own.
    backbone=dict(out_indices=(1, 2, 3)),
    neck=dict(in_channels=[128, 320, 448]),
    bbox_head=dict(
        num_classes=80,
        in_channels=256,
        feat_channels=256,
        stacked_convs=4,
        anchor_generator=dict(type='AnchorGenerator', strides=[8, 16, 32, 64, 128]),
    ),
    train_cfg=dict(allowed_border=-1, pos_weight=-1),
    test_cfg=dict(nms_pre=1000, min_bbox_size=0, score_thr=0.05, nms=dict(type='nms'), max_per_img=100),
)
