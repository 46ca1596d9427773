# The recipe starts from ImageNet weights. None are published, so it stops unless you pass your own:
#   --cfg-options load_from=FILE

_base_ = ['../_base_/cls_transfer.py']

model = dict(head=dict(num_classes=102))
data_root = 'data/flowers102'
train_dataloader = dict(dataset=dict(type='Flowers102', data_root=data_root, split='trainval'))
val_dataloader = test_dataloader = dict(dataset=dict(type='Flowers102', data_root=data_root))
