# The recipe starts from ImageNet weights. None are published, so as it stands this trains from scratch. Pass your own:
#   --cfg-options model.backbone.init_cfg.type=Pretrained model.backbone.init_cfg.checkpoint=FILE

# GeoSemba's encoder in HAMSA's recipe. Its authors report no COCO result.
_base_ = ['../hamsa/mask-rcnn_hamsa-s_fpn_1x_coco.py']

model = dict(
    backbone=dict(_delete_=True, type='GeoSemba', arch='base', drop_path_rate=0.2),
    neck=dict(in_channels=[96, 192, 384, 768]),
)
