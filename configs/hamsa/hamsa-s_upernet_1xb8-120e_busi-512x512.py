# The recipe starts from ImageNet weights. None are published, so as it stands this trains from scratch. Pass your own:
#   --cfg-options model.backbone.init_cfg.type=Pretrained model.backbone.init_cfg.checkpoint=FILE

# HAMSA on GeoSemba's data, loss and schedule. Its authors report no medical result.
_base_ = [
    '../_base_/models/upernet.py',
    '../_base_/datasets/busi.py',
    '../_base_/schedules/dense_adamw.py',
    '../_base_/seg_runtime.py',
]

model = dict(
    data_preprocessor=dict(type='MedicalDataPreProcessor'),
    decode_head=dict(num_classes=2, loss_decode=dict(type='DiceBCELoss')),
    auxiliary_head=dict(num_classes=2, loss_decode=dict(type='DiceBCELoss')),
)
# UperNet pools a map to one cell, where BatchNorm cannot train on a last batch of one image.
train_dataloader = dict(drop_last=True)

optim_wrapper = dict(optimizer=dict(weight_decay=1e-4))
# Without an end of its own, the schedule follows max_epochs.
param_scheduler = [dict(type='CosineAnnealingLR', eta_min=1e-6, by_epoch=True)]
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=120, val_interval=1)
auto_scale_lr = dict(enable=False, base_batch_size=8)
