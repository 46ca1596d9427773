# Mask R-CNN (He et al. 2017).
_base_ = ['fpn.py']

model = dict(
    type='MaskRCNN',
    data_preprocessor=dict(pad_mask=True),
    rpn_head=dict(
        type='RPNHead',
        in_channels=256,
        feat_channels=256,
        anchor_generator=dict(type='AnchorGenerator', scales=[8], ratios=[0.5, 1.0, 2.0], strides=[4, 8, 16, 32, 64]),
        loss_bbox=dict(type='L1Loss'),
    ),
    roi_head=dict(
        type='StandardRoIHead',
        **{
            f'{branch}_roi_extractor': dict(
                type='SingleRoIExtractor',
                roi_layer=dict(type='RoIAlign', output_size=cells, sampling_ratio=0),
                out_channels=256,
                featmap_strides=[4, 8, 16, 32],
            )
            for branch, cells in (('bbox', 7), ('mask', 14))
        },
        bbox_head=dict(
            type='Shared2FCBBoxHead',
            num_classes=80,
            in_channels=256,
            fc_out_channels=1024,
            bbox_coder=dict(type='DeltaXYWHBBoxCoder', target_stds=[0.1, 0.1, 0.2, 0.2]),
            loss_bbox=dict(type='L1Loss'),
        ),
        mask_head=dict(type='FCNMaskHead', num_classes=80, in_channels=256, conv_out_channels=256, num_convs=4),
    ),
    train_cfg=dict(
        rpn=dict(
            assigner=dict(type='MaxIoUAssigner', pos_iou_thr=0.7, neg_iou_thr=0.3, min_pos_iou=0.3),
            sampler=dict(type='RandomSampler', num=256, pos_fraction=0.5, add_gt_as_proposals=False),
            allowed_border=-1,
            pos_weight=-1,
        ),
        rpn_proposal=dict(nms_pre=2000, min_bbox_size=0, nms=dict(type='nms', iou_threshold=0.7), max_per_img=1000),
        rcnn=dict(
            assigner=dict(type='MaxIoUAssigner', pos_iou_thr=0.5, neg_iou_thr=0.5, min_pos_iou=0.5),
            sampler=dict(type='RandomSampler', num=512, pos_fraction=0.25),
            mask_size=28,
            pos_weight=-1,
        ),
    ),
    test_cfg=dict(
        rpn=dict(nms_pre=1000, min_bbox_size=0, nms=dict(type='nms', iou_threshold=0.7), max_per_img=1000),
        rcnn=dict(score_thr=0.05, nms=dict(type='nms', iou_threshold=0.5), max_per_img=100, mask_thr_binary=0.5),
    ),
)
