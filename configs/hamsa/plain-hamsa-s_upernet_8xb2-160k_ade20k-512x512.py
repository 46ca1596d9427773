# The recipe starts from ImageNet weights. None are published, so as it stands this trains from scratch. Pass your own:
#   --cfg-options model.backbone.init_cfg.type=Pretrained model.backbone.init_cfg.checkpoint=FILE

_base_ = ['hamsa-s_upernet_8xb2-160k_ade20k-512x512.py']

# Four of the 19 layers, all at stride 16, which the neck resamples to strides 4, 8, 16 and 32.
model = dict(
    backbone=dict(type='PlainHAMSA', arch='s', out_indices=(4, 9, 13, 18)),
    neck=dict(type='MultiLevelNeck', in_channels=[384] * 4, out_channels=384, scales=[4, 2, 1, 0.5]),
    decode_head=dict(in_channels=[384] * 4),
    auxiliary_head=dict(in_channels=384),
)
