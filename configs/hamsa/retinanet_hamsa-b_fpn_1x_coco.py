# The recipe starts from ImageNet weights. None are published, so as it stands this trains from scratch. Pass your own:
#   --cfg-options model.backbone.init_cfg.type=Pretrained model.backbone.init_cfg.checkpoint=FILE

_base_ = ['retinanet_hamsa-s_fpn_1x_coco.py']

model = dict(backbone=dict(arch='b', drop_path_rate=0.2), neck=dict(in_channels=[128, 320, 512]))
