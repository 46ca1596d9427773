# The recipe starts from ImageNet weights. None are published, so as it stands this trains from scratch. Pass your own:
#   --cfg-options model.backbone.init_cfg.type=Pretrained model.backbone.init_cfg.checkpoint=FILE

# GeoSemba's encoder in HAMSA's recipe. Its authors report no ADE20K result.
_base_ = ['../hamsa/hamsa-s_upernet_8xb2-160k_ade20k-512x512.py']

model = dict(
    backbone=dict(_delete_=True, type='GeoSemba', arch='base', drop_path_rate=0.2),
    decode_head=dict(in_channels=[96, 192, 384, 768]),
    auxiliary_head=dict(in_channels=384),
)
