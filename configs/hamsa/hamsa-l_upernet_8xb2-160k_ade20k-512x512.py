# The recipe starts from ImageNet weights. None are published, so as it stands this trains from scratch. Pass your own:
#   --cfg-options model.backbone.init_cfg.type=Pretrained model.backbone.init_cfg.checkpoint=FILE

_base_ = ['hamsa-s_upernet_8xb2-160k_ade20k-512x512.py']

model = dict(
    backbone=dict(arch='l', drop_path_rate=0.3),
    decode_head=dict(in_channels=[96, 192, 384, 512]),
    auxiliary_head=dict(in_channels=384),
)
